import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from media.clips import corners, cut_short, noise, quadrants
from PIL import Image, ImageFile

from gazeline.errors import GazelineError
from gazeline.media.frame import Frame
from gazeline.media.photos import read_photo

UPRIGHT = quadrants()
# What a camera stores under each EXIF orientation.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: np.rot90(UPRIGHT, 2).swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}


def assert_upright(path):
    image = read_photo(path).rgb
    assert (image.shape, image.dtype) == (UPRIGHT.shape, np.uint8)
    assert np.abs(corners(image) - corners(UPRIGHT)).max() <= 8


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic", "avif"])
@pytest.mark.parametrize("orientation", STORED)
def test_orientation_is_applied_once(tmp_path, suffix, orientation):
    image, path = Image.fromarray(STORED[orientation]), tmp_path / f"photo.{suffix}"
    exif = Image.Exif()
    exif[0x0112] = orientation
    if suffix == "heic":
        pillow_heif.from_pillow(image).save(path, exif=exif.tobytes())
    else:
        image.save(path, exif=exif.tobytes())
    assert_upright(path)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("RGBA", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("RGB", "A.JPG"), ("RGB", "顔 é.bmp"), ("RGB", "a.jp2")],
)
def test_colour_modes_and_names(tmp_path, mode, name):
    Image.fromarray(UPRIGHT).convert(mode).save(tmp_path / name)
    assert_upright(tmp_path / name)


def test_a_malformed_tag_does_not_stop_the_turn(tmp_path):
    # Orientation 6, and an image width stored as text.
    entries = struct.pack("<HHI4sHHI4s", 0x0100, 2, 4, b"abc", 0x0112, 3, 1, b"\6")
    Image.fromarray(STORED[6]).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\10\0\0\0\2\0" + entries + bytes(4))
    assert_upright(tmp_path / "a.jpg")


def test_palette_under_a_wrong_name(tmp_path):
    Image.fromarray(UPRIGHT).quantize(4).save(tmp_path / "a.jpg", "PNG")
    assert_upright(tmp_path / "a.jpg")


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bit_colour(tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), UPRIGHT[..., ::-1].astype(np.uint16) * 257)
    assert_upright(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(
    ("dtype", "white", "suffix"),
    [(np.uint8, 255, "png"), (np.uint16, 65535, "png"), (np.uint16, 4095, "tif"), (np.float32, 1, "tif")],
)
def test_grey_of_any_depth(tmp_path, dtype, white, suffix):
    grey = UPRIGHT[..., 0]
    Image.fromarray((grey * (white / 255)).astype(dtype)).save(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read_photo(tmp_path / f"a.{suffix}").rgb, np.dstack([grey] * 3), atol=1)


def test_transparent_pixels_stay_hidden(tmp_path):
    Image.fromarray(np.dstack([UPRIGHT, np.zeros_like(UPRIGHT[..., 0])])).save(tmp_path / "a.png")
    assert (read_photo(tmp_path / "a.png").rgb == 128).all()


def png_claiming(path, width, height):
    Image.new("L", (1, 1)).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("height", [10_001, 100_000])
def test_above_200_megapixels_is_refused_before_decoding(tmp_path, monkeypatch, height):
    path = png_claiming(tmp_path / "huge.png", 20_000, height)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: pytest.fail("decoded"))
    with pytest.raises(GazelineError, match=r"huge\.png.*200 megapixels"):
        read_photo(path)


def test_exactly_200_megapixels_reaches_the_decoder(tmp_path):
    with pytest.raises(GazelineError, match="damaged"):
        read_photo(cut_short(png_claiming(tmp_path / "large.png", 20_000, 10_000), 0.66))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic", "avif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_broken_photo_is_one_line(tmp_path, capfd, suffix, share):
    path, image = tmp_path / f"broken.{suffix}", Image.fromarray(noise(1)[0])
    (pillow_heif.from_pillow(image) if suffix == "heic" else image).save(path)
    with pytest.raises(GazelineError, match=rf"^.*broken\.{suffix}: .+\Z"):
        read_photo(cut_short(path, share))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("array", [UPRIGHT / 255, UPRIGHT.transpose(2, 0, 1), UPRIGHT[:0], UPRIGHT[None], None])
def test_a_wrong_array_is_explained(array):
    with pytest.raises(GazelineError, match="uint8 array"):
        Frame.from_array(array)
