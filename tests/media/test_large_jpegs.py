from dataclasses import replace

import numpy as np
import pytest
from face_scenes import eyes_at, scene
from PIL import ExifTags, Image, ImageOps

from gazeline import GazeEstimator, GazelineError, read_photo
from gazeline.media.jpegs import LargeJpeg

# No multiple of two, so that a reduced picture ends in a partial pixel.
SIZE_WH = (1803, 1305)


def saved(path, image, orientation=1, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(image).save(path, quality=95, exif=exif, **options)
    return path


@pytest.fixture
def decodings(monkeypatch):
    made, decode = [], LargeJpeg.decode
    monkeypatch.setattr(LargeJpeg, "decode", lambda jpeg, *how: (made.append(how[:2]), decode(jpeg, *how))[1])
    return made


@pytest.fixture(scope="module")
def estimator():
    return GazeEstimator()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_reduced_picture_knows_where_its_pixels_are(tmp_path, orientation):
    image = np.zeros(SIZE_WH[::-1], np.uint8)
    image[200:240, 400:480] = 255
    frame = read_photo(saved(tmp_path / "spot.jpg", image, orientation))
    with Image.open(tmp_path / "spot.jpg") as stored:
        upright = np.asarray(ImageOps.exif_transpose(stored))
    assert frame.size_wh == upright.shape[::-1] and np.array_equal(frame.pixels, upright)
    for mirrored in False, True:
        x, y = np.argwhere((upright[:, ::-1] if mirrored else upright) > 127).mean(0)[::-1]
        pixels, _, reduced_from_image = frame.jpeg.decode(8, False, mirrored)
        assert reduced_from_image[:2] @ (x, y, 1) == pytest.approx(np.argwhere(pixels > 127).mean(0)[::-1])


@pytest.mark.parametrize(("scale", "needed"), [(4, [(2, True)]), (1.2, [(2, True), (1, False)])])
def test_only_what_the_face_needs_is_decoded(tmp_path, estimator, decodings, scale, needed):
    path = saved(tmp_path / "face.jpg", scene((700, 500, scale), size_wh=SIZE_WH))
    gazes = estimator.photo(read_photo(path))
    assert decodings == needed
    whole, expected = estimator.photo(read_photo(path).rgb), eyes_at(700, 500, scale)
    gap_px = np.linalg.norm(expected[1] - expected[0])
    assert np.abs(gazes.eyes_px[0] - expected).max() < 0.05 * gap_px
    assert np.abs(gazes.eyes_px - whole.eyes_px).max() < 0.02 * gap_px
    assert np.degrees(np.arccos(gazes.direction_cam[0] @ whole.direction_cam[0])) < 3


def test_a_mirrored_progressive_photo_is_read_in_place(tmp_path):
    path = saved(tmp_path / "face.jpg", scene((500, 500, 2), size_wh=SIZE_WH), progressive=True)
    eyes_px = GazeEstimator(mirrored=True).photo(read_photo(path)).eyes_px[0]
    assert np.abs(eyes_px[eyes_px[:, 0].argsort()] - eyes_at(500, 500, 2)).max() < 4


def test_a_large_photo_that_is_cut_short_fails_at_once(tmp_path):
    path = saved(tmp_path / "face.jpg", scene((700, 500, 4), size_wh=SIZE_WH))
    path.write_bytes(path.read_bytes()[:30_000])
    with pytest.raises(GazelineError, match=r"face\.jpg: the photo is damaged"):
        read_photo(path)


def test_a_frame_outlives_its_file_and_can_be_copied(tmp_path):
    frame = read_photo(saved(tmp_path / "grey.jpg", np.full((*SIZE_WH, 3), 90, np.uint8)))
    (tmp_path / "grey.jpg").unlink()
    assert (frame.index, frame.time_s, frame.planes, frame.rgb[0, 0].tolist()) == (0, None, None, [90] * 3)
    assert replace(frame, pixels=frame.pixels[:10, :20]).size_wh == (20, 10)
