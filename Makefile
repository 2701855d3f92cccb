# Every target installs what it needs into .venv on first use. `make` alone lists them.

PYTHON = python3 python3.13 python3.12 python3.11
NOTEBOOKS = $(sort $(wildcard book/*.ipynb))
BIN = .venv/bin
INSTALL = $(BIN)/uv pip install --python $(BIN)/python
READY = .venv/installed
TORCH = torch==2.13.0
PERCEVAL = perceval-quandela==1.3.2
MERLIN = merlinquantum==0.4.2
PEERS = tensorcircuit-ng==1.11.0 deepquantum==4.5.0

# Without cached bytecode, each import of TensorFlow takes four times as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install demo lab book test check lint notebooks teachers results bench repo colab binder pins
.DELETE_ON_ERROR:

help:
	@sed -n 's/^\([a-z]*\):.*## /\1:/p' Makefile | awk -F: '{ printf "make %-10s %s\n", $$1, $$2 }'

demo: $(READY) ## Distil the teacher into the photonic student, on 10,000 digits
	$(BIN)/qkdlib distill --data mnist --n-train 10000 --out runs/demo --overwrite

lab: $(READY) ## Open the book in JupyterLab
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter-lab book

book: $(READY) ## Build the site in _build/html, with warnings as errors
	$(BIN)/python scripts/settings_table.py
	$(BIN)/jupyter-book build . --all --warningiserror --keep-going --quiet

test: $(READY) .venv/has-torch .venv/has-perceval ## Run the tests, the doctests and every notebook (or NOTEBOOKS=book/light.ipynb)
	$(BIN)/pytest --nbval tests qkdlib $(NOTEBOOKS)

check: lint ## Lint, check types and run the quick tests
	$(BIN)/pytest -m "not slow"

lint: $(READY) ## Lint and check types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

notebooks: $(READY) .venv/has-perceval ## Execute the notebooks (or NOTEBOOKS=...) again, in place
	$(BIN)/python scripts/execute_notebooks.py $(NOTEBOOKS)

teachers: $(READY) ## Train the shipped teachers again, which makes the results that use them stale
	$(BIN)/python scripts/results.py shipped-teachers

results: $(READY) ## Run the stored experiments that are missing or stale
	$(BIN)/python scripts/results.py

bench: $(READY) .venv/has-torch .venv/has-perceval ## Time the simulators beside their peers, and each interface
	$(INSTALL) $(PEERS)
	$(INSTALL) --no-deps $(MERLIN)
	$(BIN)/python benchmarks/photonic.py
	$(BIN)/python benchmarks/qubit.py
	$(BIN)/python benchmarks/linear_optics.py
	$(BIN)/python benchmarks/pytorch.py
	$(BIN)/python benchmarks/interfaces.py

repo: $(READY) ## Write the repository's address (URL=...) wherever it is needed
	$(BIN)/python scripts/set_repository.py "$(URL)"

colab: $(READY) ## Run the committed notebooks (or NOTEBOOKS=...) alone, on Colab's versions
	$(BIN)/python scripts/simulate.py colab $(NOTEBOOKS)

binder: $(READY) ## Follow Binder's build steps, then validate the committed notebooks (or NOTEBOOKS=...)
	$(BIN)/python scripts/simulate.py binder $(NOTEBOOKS)

pins: | $(BIN)/uv ## Update requirements.txt from pyproject.toml (UPGRADE=1 for the newest versions)
	echo '-e .[book,dask,bench]' | $(BIN)/uv pip compile - --group dev $(if $(UPGRADE),--upgrade) \
		--universal --python $(BIN)/python --python-version 3.11 \
		--quiet --no-annotate --custom-compile-command "make pins" --output-file requirements.txt

install: $(READY) ## Only install

$(READY): requirements.txt | $(BIN)/uv
	$(INSTALL) -r requirements.txt
	@touch $@

# Only the tests and a benchmark need PyTorch, so it stays out of requirements.txt, which Binder installs.
.venv/has-torch: $(READY)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(TORCH)
	@touch $@

# Perceval is optional too: its engine is a binary that is not free for commercial use.
.venv/has-perceval: $(READY)
	$(INSTALL) $(PERCEVAL)
	@touch $@

$(BIN)/uv:
	@for python in $(PYTHON); do \
		$$python -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null || continue; \
		echo "$$python -m venv .venv"; exec $$python -m venv .venv; \
	done; \
	echo "qkdlib needs Python 3.11, 3.12 or 3.13 (tried: $(PYTHON)). Name one with PYTHON=path." >&2; exit 1
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $$(grep '^uv==' requirements.txt)
