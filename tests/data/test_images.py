"""Image files."""

import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from qkdlib import load_data
from qkdlib.data.images import MAX_PIXELS, common_shape, is_image, read_images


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
    with pytest.warns(UserWarning, match="Passed over 2 other file") as caught:
        data = load_data(tmp_path)
        assert len(caught) == 1
        assert load_data(tmp_path, image_size=(5, 6)).x_test.shape == (2, 5, 6, 3)
    assert data.class_names == ("rosé", "train") and data.x_train.shape == (8, 8, 12, 3)
    np.testing.assert_allclose(data.x_train.mean((1, 2)), np.eye(3)[2 * data.y_train], atol=0.02)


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
    images, _ = read_images([tmp_path / f"{name}.png" for name in ("deep", "clear", "turned")], (2, 2, 1))
    assert images.reshape(3, 4).tolist() == [[13_107] * 4, [255] * 4, [0, 0, 0, 255]]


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


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["uint8", "uint16"])
@pytest.mark.parametrize(
    ("suffix", "options"), [("png", {}), ("tif", {}), ("tif", {"compression": "tiff_lzw"})]
)
def test_every_orientation(tmp_path, orientation, kind, suffix, options):
    image, path = Image.fromarray(np.arange(15, dtype=kind).reshape(3, 5)), tmp_path / f"a.{suffix}"
    image.getexif()[ExifTags.Base.Orientation] = orientation
    image.save(path, exif=image.getexif(), **options)
    upright = np.asarray(ImageOps.exif_transpose(image))[..., None]
    assert np.array_equal(read_images([path], common_shape([path], None))[0][0], upright)


def png(shape, depth, colour, rows=b""):
    """Pillow cannot write 16-bit colour."""
    header = struct.pack(">2I5B", shape[1], shape[0], depth, colour, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    parts = [struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def tiff(pixels, deflate):
    data = zlib.compress(pixels.astype("<u2").tobytes()) if deflate else pixels.astype("<u2").tobytes()
    tags = {256: pixels.shape[1], 257: len(pixels), 258: 16, 259: 8 if deflate else 1, 262: 2, 273: 110}
    entries = [struct.pack("<2H2I", tag, 3, 1, n) for tag, n in (tags | {277: 3, 279: len(data)}).items()]
    return b"II*\0" + struct.pack("<IH", 8, len(entries)) + b"".join(entries) + bytes(4) + data


@pytest.mark.parametrize("scale", [255, 4095, 65_535])
@pytest.mark.parametrize("kind", ["grey", "float", "RGB", "RGBA", "TIFF", "deflated TIFF"])
def test_deep_files_share_one_scale_and_keep_every_level(tmp_path, scale, kind):
    pixels = np.random.default_rng(0).integers(scale + 1, size=(8, 4, 5, 3), dtype="uint16")
    pixels[4:] %= 100  # a dark test set
    pixels = pixels[..., :1] if kind in ("grey", "float") else pixels
    for k, image in enumerate(pixels):
        path = tmp_path / ["train", "test"][k // 4] / str(k % 4) / "image"
        path.parent.mkdir(parents=True)
        if kind in ("grey", "float"):
            Image.fromarray(image[..., 0].astype("f" if kind == "float" else "uint16")).save(path, "TIFF")
        elif "TIFF" in kind:
            path.write_bytes(tiff(image, "deflated" in kind))
        else:
            image = np.dstack([image, np.full((4, 5), 65_535)])[..., : len(kind)].astype(">u2")
            rows = b"".join(b"\0" + row.tobytes() for row in image)
            path.write_bytes(png(image.shape, 16, 2 if kind == "RGB" else 6, rows))
    data = load_data(tmp_path)
    assert data.pixel_scale == scale
    assert np.array_equal(np.rint(data.x_train * scale), pixels[data.y_train])
    assert np.array_equal(np.rint(data.x_test * scale), pixels[4 + data.y_test])


def test_what_counts_as_an_image(tmp_path):
    image = Image.new("RGB", (16, 16), "red")
    files = {"a.jfif": "JPEG", "b": "PNG", "c.dat": "BMP", "d.tga": "TGA", "e.jp2": "JPEG2000"}
    for name, kind in (files | {"f.eps": "EPS", "g.png": "EPS"}).items():
        image.save(tmp_path / name, kind)
    (tmp_path / "h.txt").write_text("P1 is the first patient")
    assert all(is_image(tmp_path / name) for name in files)
    assert not is_image(tmp_path / "f.eps") and not is_image(tmp_path / "h.txt")
    with pytest.raises(ValueError, match="a format that is not read"):
        read_images([tmp_path / "g.png"], (4, 4, 3))


def test_several_frames_are_refused_but_a_photo_may_have_a_preview(tmp_path):
    for name in "a.gif", "a.tif", "a.mpo":
        frames = [Image.new("RGB", (8, 8), colour) for colour in ("white", "black")]
        frames[0].save(tmp_path / name, save_all=True, append_images=frames[1:])
    for name in "a.gif", "a.tif":
        with pytest.raises(ValueError, match="several frames"):
            read_images([tmp_path / name], (8, 8, 1))
    assert read_images([tmp_path / "a.mpo"], (8, 8, 1))[0].min() == 255


@pytest.mark.filterwarnings("error")
def test_a_huge_photo_loads_up_to_a_limit(tmp_path):
    before = Image.MAX_IMAGE_PIXELS
    Image.new("L", (12_000, 9000), 51).save(tmp_path / "photo.jpg")
    paths = [tmp_path / "photo.jpg"]
    assert np.array_equal(read_images(paths, common_shape(paths, None))[0], np.full((1, 48, 64, 1), 51))
    for side in 16_000, 60_000:
        (tmp_path / "vast").write_bytes(png((side, side), 8, 0))
        assert is_image(tmp_path / "vast")
        with pytest.raises(ValueError, match=f"limit of {MAX_PIXELS:,} pixels"):
            read_images([tmp_path / "vast"], (8, 8, 1))
    assert before == Image.MAX_IMAGE_PIXELS
