"""Folders of images."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from qkdlib import load_data
from qkdlib.data.images import read_images


def fill(folder, colours, mode="RGB", size=(12, 8)):
    for name, colour in colours.items():
        (folder / name).mkdir(parents=True)
        for k, suffix in enumerate([".png", ".PNG", ".JPG", ".bmp", ".jpeg"]):
            Image.new(mode, size if k else (30, 31), colour).save(folder / name / f"{k}{suffix}")


def test_mixed_sizes_cases_and_strays(tmp_path):
    fill(tmp_path, {"rosé": "red", "train": "blue", ".cache": "green", "__MACOSX": "green"})
    (tmp_path / "notes").mkdir()
    for stray in "README.txt", "rosé/Thumbs.db", "rosé/._0.png", "notes/a.txt":
        (tmp_path / stray).write_text("not an image")
    data = load_data(tmp_path)
    assert data.class_names == ("rosé", "train") and data.x_train.shape == (8, 8, 12, 3)
    np.testing.assert_allclose(data.x_train.mean((1, 2)), np.eye(3)[2 * data.y_train], atol=0.02)
    assert load_data(tmp_path, image_size=(5, 6)).x_test.shape == (2, 5, 6, 3)


def test_given_parts_grey_images_and_large_ones(tmp_path):
    for part in "train", "Test", "valid":
        fill(tmp_path / part, {"10": 255, "9": 0}, "L", (256, 128))
    data = load_data(tmp_path)
    assert repr(data) == "Dataset(train=10, val=10, test=10, shape=(32, 64, 1), classes=2)"
    np.testing.assert_allclose(data.x_test.mean((1, 2, 3)), data.y_test, atol=0.02)


def test_pixels_are_read_as_a_viewer_shows_them(tmp_path):
    Image.fromarray(np.full((2, 2), 13_107, "uint16")).save(tmp_path / "deep.png")
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3  # upside down
    Image.fromarray(np.array([[255, 0], [0, 0]], "uint8")).save(tmp_path / "turned.png", exif=exif)
    images = read_images([tmp_path / f"{name}.png" for name in ("deep", "clear", "turned")], (2, 2, 1))
    np.testing.assert_allclose(images.reshape(3, 4), [[0.2] * 4, [1] * 4, [0, 0, 0, 1]], atol=1e-6)


def test_bad_folders(tmp_path):
    with pytest.raises(ValueError, match="no subfolders of images"):
        load_data(tmp_path)
    fill(tmp_path, {"a": "red"})
    with pytest.raises(ValueError, match="only one class"):
        load_data(tmp_path)
    with pytest.raises(ValueError, match="past the limit"):
        load_data(tmp_path, image_size=50_000)
    (tmp_path / "a" / "1.PNG").write_bytes((tmp_path / "a" / "0.png").read_bytes()[:60])
    with pytest.raises(ValueError, match=r"Cannot read .*1\.PNG as an image"):
        load_data(tmp_path)
