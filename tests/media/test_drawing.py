import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline.estimation.annotation import draw_frame, draw_gazes
from gazeline.estimation.result import Gazes
from gazeline.geometry.angles import angle_between_deg, vector_from_angles
from gazeline.media.colours import rgb_from_yuv
from gazeline.media.drawing import arrow_offset, draw_arrow
from gazeline.media.frame import Frame

angles = st.floats(-1.2, 1.2)
places_mm = st.floats(-500, 500)


@settings(derandomize=True, deadline=None)
@given(angles, angles, places_mm, places_mm)
def test_an_arrow_is_as_long_as_the_sine_of_the_lens_angle(pitch, yaw, x, y):
    gaze, origin = vector_from_angles(pitch, yaw), np.array([x, y, 600])
    expected = np.sin(np.radians(angle_between_deg(gaze, -origin)))
    assert np.hypot(*arrow_offset(gaze, origin)) == pytest.approx(expected, abs=1e-9)


def ink_extent(image):
    rows, columns = np.nonzero(image.any(2))
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()]) - 100


@pytest.mark.parametrize(
    ("gaze", "origin", "extent"),
    [
        (vector_from_angles(0, np.radians(30)), (0, 0, 600), (-40, 0, 0, 0)),
        (vector_from_angles(np.radians(30), 0), (0, 0, 600), (0, -40, 0, 0)),
        ((-300, 200, -600), (300, -200, 600), (0, 0, 0, 0)),
        ((0, 0, -1), (346, 0, 600), (0, 0, 40, 0)),
    ],
    ids=["image-left", "up", "eye contact from a corner", "straight ahead from the right"],
)
def test_where_the_ink_goes(gaze, origin, extent):
    image = np.zeros((200, 200, 3), np.uint8)
    draw_arrow(image, (100, 100), gaze, 80, origin_cam_mm=origin)
    np.testing.assert_allclose(ink_extent(image), extent, atol=5)


@pytest.mark.parametrize(("mirrored", "column"), [(False, 80), (True, 120)])
def test_an_overlay_follows_the_picture_and_leaves_it_alone(mirrored, column):
    image = np.zeros((200, 200, 3), np.uint8)
    gazes = Gazes.of(
        mirrored=mirrored,
        status=["ok", "eyes_closed"],
        direction_cam=[vector_from_angles(0, 0.5), [np.nan] * 3],
        origin_cam_mm=[[0, 0, 600]] * 2,
        box_px=[[50, 50, 100, 100], [0, 0, 20, 20]],
        eyes_px=[[[99, 100], [101, 100]], [[5, 5], [15, 5]]],
    )
    drawn = draw_gazes(image, gazes)
    assert drawn[100, column].any()
    assert not drawn[100, 200 - column].any()
    assert not image.any()


@pytest.mark.parametrize("bt709", [False, True])
def test_drawing_on_a_frames_planes_looks_as_on_its_rgb_and_leaves_the_decoders_alone(bt709):
    def rgb(y, u, v):
        chroma = [plane.repeat(2, 0).repeat(2, 1) for plane in (u, v)]
        return cv2.transform(cv2.merge([y, *chroma]), rgb_from_yuv(False, bt709))

    y, u, v = np.full((400, 800), 90, np.uint8), np.full((200, 400), 110, np.uint8), np.full((200, 400), 140, np.uint8)
    gazes = Gazes.of(
        status=["ok", "eyes_closed", "ok"],
        direction_cam=vector_from_angles([0.1, np.nan, -0.3], [0.5, np.nan, -0.6]),
        origin_cam_mm=[[0, 0, 600]] * 3,
        error_deg=[5, np.nan, 20],
        box_px=[[150, 60, 260, 280], [440, 0, 150, 150], [600, 200, 199, 199]],
        eyes_px=[[[230, 150], [330, 150]], [[480, 50], [550, 50]], [[660, 270], [740, 270]]],
    )
    drawn = rgb(*draw_frame(Frame(y, chroma=(u, v), full_range=False, bt709=bt709), gazes).yuv)
    plain, expected = rgb(y, u, v), draw_gazes(rgb(y, u, v), gazes)
    assert (plain == plain[0, 0]).all()
    # Colour has half the detail, so both are blurred.
    error, ink = (np.abs(cv2.blur(image.astype(float) - expected, (7, 7))).sum() for image in (drawn, plain))
    assert error < 0.25 * ink
