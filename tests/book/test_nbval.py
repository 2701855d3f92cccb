"""The notebook checks can fail: each test here spoils a small notebook, and expects to be told."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output
from nbval.plugin import get_sanitize_patterns

from qkdlib._support.progress import progress_bar

ROOT = Path(__file__).parents[2]
RULES = "tests/book/sanitize.cfg"


def masked(text):
    for pattern, replacement in get_sanitize_patterns((ROOT / RULES).read_text()):
        text = re.sub(pattern, replacement, text)
    return text


@pytest.mark.parametrize(
    ("stored", "new"),
    [
        ("accuracy ≈ 96.9%, then", "accuracy ≈ 100%, then"),
        ("error ≈ 1.2e-07.", "error ≈ 0."),
        ("gain ≈ +0.3", "gain ≈ -0.1"),
        ("≈ 41,000 samples", "≈ 900 samples"),
        ('<img src="data:image/png;base64,iVBO+/w=">', '<img src="data:image/png;base64,AAAA">'),
    ],
)
def test_the_sanitiser_masks(stored, new):
    assert masked(stored) == masked(new)


@pytest.mark.parametrize(
    ("stored", "new"),
    [
        ("accuracy 96.9%", "accuracy 96.8%"),
        ("≈ 96.9% of 10000", "≈ 96.9% of 2000"),
        ("loss ≈ 0.3", "loss ≈ nan"),
        ("≈ 3 s", "≈ 3 min"),
        (" 97% of the images are right, 3/10 left", " 12% of the images are right, 3/10 left"),
    ],
)
def test_the_sanitiser_compares(stored, new):
    assert masked(stored) != masked(new)


def test_the_sanitiser_keeps_only_the_count_of_the_real_progress_bar(monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.StringIO())
    stream.isatty = lambda: True
    with progress_bar(3, "epoch", show=True) as bar:
        bar.set_postfix_str("accuracy 96.9%")
        bar.update(3)
    assert masked(stream.getvalue().split("\r")[-1]) == "PROGRESS epoch 3/3\n"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from Linux's /proc")
def test_nbval_catches_a_changed_number_a_warning_and_too_much_memory(tmp_path):
    (tmp_path / RULES).parent.mkdir(parents=True)
    for name in "conftest.py", RULES:
        shutil.copy(ROOT / name, tmp_path / name)
    stored = {
        "print('≈ 2')": "≈ 1\n",
        "print(2)": "1\n",
        "import sys; print(1); print('careful', file=sys.stderr)": "1\n",
        "print(len(b'x' * 1_850_000_000))": "1850000000\n",  # freed at once: only the peak remembers it
    }
    cells = [
        new_code_cell(source, execution_count=1, outputs=[new_output("stream", text=text)])
        for source, text in stored.items()
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "spoilt.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "-v", "--color=no", "spoilt.ipynb"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"::(Cell \d|peak memory).* (PASSED|FAILED)", report) == [
        ("Cell 0", "PASSED"),
        ("Cell 1", "FAILED"),
        ("Cell 2", "FAILED"),
        ("Cell 3", "PASSED"),
        ("peak memory", "FAILED"),
    ]
