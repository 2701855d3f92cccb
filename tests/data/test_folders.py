"""Which of a folder's files are data, and the part and class of each."""

import shutil
import unicodedata
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from qkdlib import load_data

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fill(folders, each=5):
    """Distinct images in each folder. A * stands for both cat and dog."""
    for name in {folder.replace("*", pet) for folder in folders.split() for pet in ("cat", "dog")}:
        Path(name).mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        for k in range(each):
            Image.fromarray(rng.integers(256, size=(4, 4), dtype="uint8")).save(f"{name}/{k}.png")


def sizes(data):
    return len(data.y_train), len(data.y_val), len(data.y_test)


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("Training/* Test/*", (10, 0, 10)),
        ("train/* testing/* VALID/*", (10, 10, 10)),
        ("seg_train/seg_train/* seg_test/seg_test/*", (10, 0, 10)),
        ("training_set/* TestSet/* val2017/*", (10, 10, 10)),
        ("train/* validation/*", (8, 10, 2)),
        ("*/images", (8, 0, 2)),
        ("cat/tabby cat/manx dog/pug dog", (16, 0, 4)),
        ("train/*/indoors train/*/outdoors", (16, 0, 4)),
    ],
)
def test_layouts_that_load(folders, expected):
    fill(folders)
    data = load_data(".")
    assert data.class_names == ("cat", "dog") and sizes(data) == expected
    assert data.held_out == ("test" not in folders.lower())


@pytest.mark.parametrize("folders", ["car train", "test_tube/a train_station/b", "invalid valid"])
def test_classes_with_names_like_parts(folders):
    fill(folders)
    assert load_data(".").class_names == tuple(name.split("/")[0] for name in folders.split())


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("train/* holdout/*", "holdout holds images, but is no known part"),
        ("train/* test/* pred", "pred holds images"),
        ("train/* val/* valid/*", "could be the val part"),
        ("train/* train2/*", "could be the train part"),
        ("lernen/* pruefen/*", "look like parts"),
        ("*/train */test", "look like parts"),
        ("train test", "look like parts"),
        ("train test/*", "look like parts"),
        ("pets/*", "Give pets"),
        ("pets/train/* pets/test/*", "Give pets"),
        ("train/* val", "no subfolders of images"),
        ("train/* test/bird", "training set lacks"),
        ("cat dog nan", "missing labels"),
    ],
)
def test_layouts_that_are_refused(folders, message):
    fill(folders)
    with pytest.raises(ValueError, match=message) as error:
        load_data(".")
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("test", ["test", "test/test", "Test/unknown"])
def test_an_unlabelled_test_folder(test):
    fill(f"train/* {test}")
    with pytest.warns(UserWarning, match="no classes, so the test set is split off") as caught:
        data = load_data(".")
    assert len(caught) == 1 and sizes(data) == (8, 0, 2) and data.held_out


def test_one_warning_tells_of_all_that_is_passed_over():
    fill("* .", each=3)
    Path("bird").mkdir()
    for name in "cat/notes.txt", "cat/.DS_Store", "dog/desktop.ini":
        Path(name).touch()
    with pytest.warns(UserWarning, match=r"bird is empty.* 3 image\(s\) outside.* 1 other file") as caught:
        assert load_data(".").class_names == ("cat", "dog")
    assert len(caught) == 1
    Path("bird/robin.HEIC").touch()
    with pytest.raises(ValueError, match="can read nothing in bird"):
        load_data(".")


def test_a_copy_of_the_training_folder_is_no_test_set():
    fill("train/*")
    shutil.copytree("train", "test")
    with pytest.raises(ValueError, match="training samples too"):
        load_data(".")


def test_links_are_followed_but_not_in_circles():
    fill("data/cat elsewhere/dog elsewhere/more")
    Path("data/dog").symlink_to("../elsewhere/dog")
    Path("data/cat/more").symlink_to("../../elsewhere/more")
    assert np.bincount(load_data("data").y_train).tolist() == [8, 4]
    Path("data/cat/up").symlink_to("..")
    with pytest.raises(ValueError, match="Remove the link"):
        load_data("data")


def test_an_accent_is_the_same_however_it_is_encoded():
    fill(f"train/red test/rosé train/{unicodedata.normalize('NFD', 'rosé')}")
    assert load_data(".").class_names == ("red", "rosé")


@pytest.mark.parametrize("out", ["run", ".", "runs/first", "train", "train/cat", "train/cat/run", "test"])
@pytest.mark.parametrize("layout", ["train/*", "train dog"])
def test_the_results_of_runs_and_sweeps_are_not_data(layout, out):
    fill(layout)
    first = load_data(".")
    Path(out, "runs").mkdir(parents=True)
    Path(out, "settings.json").write_text('{"digest": "0"}')
    Image.new("RGB", (9, 9)).save(f"{out}/learning-curves.png")
    for name in "student.keras", "summary.csv", "results.csv", "histories.csv", "runs/0.json", ".lock":
        Path(out, name).touch()
    np.testing.assert_equal(vars(load_data(".")), vars(first))
