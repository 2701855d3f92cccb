"""The pins, the wheel, and `make repo`."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import qkdlib

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PROJECT = PYPROJECT["project"]
RANGES = [
    Requirement(text)
    for group in [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    for text in group
]


def pins(name):
    return dict(re.findall(r"^(\S+)==(\S+)", (ROOT / name).read_text(), re.MULTILINE))


def test_every_dependency_is_pinned_within_its_range():
    pinned = pins("requirements.txt")
    for name in "torch", "perceval-quandela":
        assert name not in pinned  # Binder installs that file
        pinned[name] = re.search(rf"{name}==(\S+)", (ROOT / "Makefile").read_text())[1]
    for wanted in RANGES + [Requirement(text) for text in PYPROJECT["dependency-groups"]["dev"]]:
        name = canonicalize_name(wanted.name)
        assert name in pinned and pinned[name] in wanted.specifier, f"{wanted}: run `make pins`"


def test_the_ranges_admit_what_colab_has():
    colab = pins("scripts/colab-versions.txt")
    assert [
        wanted for wanted in RANGES if wanted.name in colab and colab[wanted.name] not in wanted.specifier
    ] == []


def test_the_version_is_the_same_everywhere():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    assert qkdlib.__version__ == PROJECT["version"] == citation["version"]
    assert f"## {qkdlib.__version__}" in (ROOT / "CHANGELOG.md").read_text("utf-8")


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project that a test may change."""
    made = shutil.ignore_patterns(".*", "_build", "build", "runs", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=made)


def set_repository(checkout, url):
    command = [sys.executable, "scripts/set_repository.py", url]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True)


def texts(checkout):
    names = ["README.md", "CITATION.cff", "pyproject.toml", "_config.yml"]
    paths = [*(checkout / name for name in names), *checkout.glob("book/*.ipynb")]
    return {path.name: path.read_text("utf-8") for path in paths}


def test_make_repo_writes_the_address_and_replaces_it(checkout):
    assert set_repository(checkout, "https://github.com/old/place").returncode == 0
    assert set_repository(checkout, "https://github.com/owner/name.git").returncode == 0
    url, written = "https://github.com/owner/name", texts(checkout)
    assert not [name for name, text in written.items() if "old/place" in text or "owner/name" not in text]
    assert tomllib.loads(written["pyproject.toml"])["project"]["urls"] == {"Source": url}
    assert yaml.safe_load(written["CITATION.cff"])["repository-code"] == url
    config = yaml.safe_load(written["_config.yml"])
    assert config["repository"]["url"] == url and all(config["launch_buttons"].values())
    cells = nbformat.reads(written["quickstart.ipynb"], 4).cells
    assert f'REPOSITORY = "{url}"\n' in next(cell.source for cell in cells if cell.cell_type == "code")


def test_make_repo_gives_no_dead_buttons_off_github(checkout):
    for url in "https://github.com/owner/name", "file:///srv/book":
        assert set_repository(checkout, url).returncode == 0
    written = texts(checkout)
    assert "file:///srv/book" in written["quickstart.ipynb"]
    assert not re.findall(
        r"mybinder\.org|colab\.research|owner/name", written["README.md"] + written["_config.yml"]
    )


@pytest.mark.parametrize("url", ["", "owner/name", 'https://github.com/a b/"c"'])
def test_make_repo_refuses_what_is_no_address(checkout, url):
    before, result = texts(checkout), set_repository(checkout, url)
    assert result.returncode == 1 and "Expected a git address" in result.stderr
    assert texts(checkout) == before


@pytest.mark.slow
def test_the_wheel_is_complete_and_distils_outside_the_checkout(checkout, tmp_path):
    target, uv = tmp_path / "installed", [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run(
        [*uv, "build", "--python", sys.executable], cwd=checkout, check=True
    )  # by way of the sdist
    (wheel,) = checkout.glob("dist/*.whl")
    subprocess.run(
        [*uv, "pip", "install", "--python", sys.executable, "--no-deps", "--target", target, wheel],
        check=True,
    )

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    stored = {"stored" / path for path in files(checkout / "book/results")}
    assert files(target / "qkdlib") == files(checkout / "qkdlib") | stored
    assert {"LICENSE", "CREDITS.md"} <= {path.name for path in target.glob("*.dist-info/licenses/**/*")}

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}, "text": True}
    home = subprocess.check_output([sys.executable, "-c", "import qkdlib; print(qkdlib.__file__)"], **outside)
    assert home.startswith(str(target))
    arguments = ["distill", "--data", "mnist", "--n-train", "200", "--epochs", "1", "--out", "run"]
    subprocess.run([target / "bin/qkdlib", *arguments], check=True, **outside)
    assert {"student.keras", "history.csv"} <= {path.name for path in (tmp_path / "run").iterdir()}
