"""New inputs are read as the training data were."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import qkdlib as qkd
from qkdlib import classify as module
from qkdlib.backend import keras
from qkdlib.classify import classify
from qkdlib.inference import Prediction
from qkdlib.parts import Head


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def seen(monkeypatch):
    """What a model of some pixel scale is given, for samples in a .npy file or in image files."""
    inputs = []

    def predict(model, x):
        inputs.append(x)
        return Prediction(np.ones((len(x), 2)), np.ones(len(x)))

    def read(samples, scale, files=False):
        model = keras.Sequential([keras.Input(samples.shape[1:]), Head("ab", pixel_scale=scale)])
        paths = [Path(f"{k}.tif") for k in range(len(samples))] if files else [Path("x.npy")]
        np.save("x.npy", samples)
        for path, sample in zip(paths, samples) if files else ():
            Image.fromarray(sample[..., 0]).save(path)
        classify(model, paths)
        return inputs.pop()

    monkeypatch.setattr(module, "predict", predict)
    return read


def images(peaks, kind):
    return (np.eye(2) * np.reshape(peaks, (-1, 1, 1))).astype(kind)[..., None]


@pytest.mark.parametrize("files", [False, True])
@pytest.mark.parametrize(
    ("scale", "kind", "peaks", "white"),
    [
        (255, "uint8", [0, 1, 200], 255),
        (255, "uint16", [1, 200], 255),
        (255, "float32", [0, 3, 200], 255),
        (255, "float32", [0.5, 1], 1),
        (4095, "uint16", [1, 200, 4000], 4095),
        (4095, "float32", [0.5, 1], 1),
        (65_535, "uint16", [1, 200, 4000, 60_000], 65_535),
        (65_535, "uint8", [1, 200], 255),
        (1, "uint8", [3, 200], 255),
        (1, "int32", [0, 1], 1),
        (None, "uint8", [1, 200], 255),
        (None, "uint16", [1, 200], 255),
        (None, "uint16", [300, 60_000], 65_535),
        (None, "float32", [0.5, 1], 1),
    ],
)
def test_an_image_is_on_the_models_scale_alone_or_in_company(seen, files, scale, kind, peaks, white):
    x = images(peaks, kind)
    together = seen(x, scale, files)
    np.testing.assert_allclose(together, x / white, rtol=1e-6)
    assert np.array_equal(together, [seen(image[None], scale, files)[0] for image in x])


@pytest.mark.parametrize(
    ("scale", "kind", "peaks"),
    [
        (255, "uint16", [200, 256]),
        (4095, "uint16", [5000]),
        (1, "uint16", [5000]),
        (255, "float32", [1.5]),
        (255, "float32", [-1]),
        (255, "float32", [0.5, 200]),
        (None, "uint16", [200, 60_000]),
    ],
)
def test_images_off_the_scale_are_refused(seen, scale, kind, peaks):
    with pytest.raises(ValueError, match="Rescale"):
        seen(images(peaks, kind), scale)


def test_a_table_keeps_its_precision(seen):
    times = 1_700_000_000 + np.arange(6).reshape(3, 2)
    assert seen(times, None).tolist() == times.tolist()


def test_the_shipped_student_reads_sixteen_bit_digits():
    digits = (255 * qkd.load_data("mnist", 1).x_test[:3, ..., 0]).round().astype("uint16")
    np.save("digits.npy", digits)
    Path("new").mkdir()
    Path("new/notes.txt").touch()
    for k, digit in enumerate(digits):
        Image.fromarray(digit).save(f"new/{k}.png")
    with pytest.warns(UserWarning, match="Passed over 1 other file"):
        table = classify(qkd.load_student("mnist"), [Path("digits.npy"), Path("new")])
    assert table["class"].tolist() == list("721721")
