import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from media.clips import corners, cut_short, noise, quadrants
from PIL import Image, ImageFile

from gazeline.errors import GazelineError
from gazeline.media.frame import Frame
from gazeline.media.inputs import Input, read_frames
from gazeline.media.overlays import open_overlay, overlay_suffixes
from gazeline.media.photos import count_pages, read_pages, read_photo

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


GREY = UPRIGHT[..., 0]
# What is stored, how it is tagged, and what it shows.
DEEP_TIFFS = {
    "white is zero": (255 - GREY, "miniswhite", GREY),
    "white is zero, 16 bits": ((255 - GREY).astype(">u2") * 257, "miniswhite", GREY),
    "white is zero, real": (1 - GREY.astype("f4") / 255, "miniswhite", GREY),
    "real, just past 1": (GREY.astype("f4") / 225, "minisblack", GREY * (255 / 230)),
    "real counts": (GREY.astype("f4"), "minisblack", GREY),
    "double": (GREY / 255, "minisblack", GREY),
    "real colour": (UPRIGHT.astype("f4") / 255, "rgb", UPRIGHT),
    "real with alpha": (np.dstack([UPRIGHT / 255, GREY * 0 + 1]).astype("f4"), "rgb", UPRIGHT),
    "signed bytes": ((GREY.astype(int) - 128).astype("i1"), "minisblack", GREY),
    "signed": ((GREY.astype(int) * 257 - 32768).astype("i2"), "minisblack", GREY),
    "32 bits": (GREY.astype("u4") * 0x1010101, "minisblack", GREY),
    "12 bits of colour in 16": (UPRIGHT.astype("u2") * 16, "rgb", UPRIGHT),
}


@pytest.mark.parametrize("layout", [{}, {"byteorder": ">", "compression": "zlib"}, {"bigtiff": True}])
@pytest.mark.parametrize("case", DEEP_TIFFS)
def test_tiffs_of_any_sample_type(tmp_path, case, layout):
    stored, photometric, shown = DEEP_TIFFS[case]
    turn = [(274, "H", 1, 6, True)]
    tifffile.imwrite(tmp_path / "a.tif", np.rot90(stored), photometric=photometric, extratags=turn, **layout)
    if stored.dtype == np.uint32 and cv2.__version__.startswith("4."):
        with pytest.raises(GazelineError, match="32-bit samples cannot be decoded"):
            read_photo(tmp_path / "a.tif")
        return
    np.testing.assert_allclose(read_photo(tmp_path / "a.tif").pixels, shown, atol=1.5)


def test_a_hot_pixel_does_not_darken_a_real_tiff(tmp_path):
    stored = GREY.astype("f4") / 255
    stored[0, :3] = 900, np.nan, -40
    tifffile.imwrite(tmp_path / "a.tif", stored)
    np.testing.assert_allclose(read_photo(tmp_path / "a.tif").pixels[1:], GREY[1:], atol=1)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_every_page_of_a_tiff_is_read_but_no_thumbnail(tmp_path, dtype):
    pages = [GREY, GREY.T, GREY[::-1]]
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        for page in pages:
            file.write(page.astype(dtype))
            file.write(page[::8, ::8].astype(dtype), subfiletype=1)
    frames = list(read_frames(path))
    assert [frame.index for frame in frames] == [0, 1, 2]
    assert all(np.array_equal(frame.pixels, page) for frame, page in zip(frames, pages, strict=True))
    with pytest.raises(GazelineError, match=r"a\.tif: it has several pages"):
        read_photo(path)

    assert overlay_suffixes(Input.named(path)) == [".tif", ".tiff"]
    with open_overlay(tmp_path / "b.tif", ".tif", Input.named(path)) as save:
        for frame in frames:
            save(frame.rgb, None)
    assert [frame.size_wh for frame in read_frames(tmp_path / "b.tif")] == [frame.size_wh for frame in frames]


@pytest.mark.parametrize(("name", "pages"), [("a.png", 2), ("a.webp", 2), ("a.mpo", 1)])
def test_an_animation_has_pages_and_a_phone_s_extra_picture_is_none(tmp_path, name, pages):
    Image.fromarray(UPRIGHT).save(tmp_path / name, save_all=True, append_images=[Image.fromarray(STORED[3])])
    assert len(list(read_pages(tmp_path / name))) == count_pages(tmp_path / name) == pages


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr", "HSV", "RGBA"])
def test_a_pil_image_keeps_its_colours(mode):
    image = Image.fromarray(UPRIGHT)
    image = image.quantize(4) if mode == "P" else image.convert(mode)
    assert np.abs(corners(Frame.from_array(image).rgb) - corners(UPRIGHT)).max() <= 4
