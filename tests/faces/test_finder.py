import subprocess
import sys

import cv2
import numpy as np
import pytest
from face_scenes import HEAD_FACE_WIDTH_PX, eyes_at, head, scene
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from gazeline.faces import Face, FaceDetector, FaceFinder, Picture, find_faces
from gazeline.faces.corners import QuickEyeLocator
from gazeline.faces.detector import Detection
from gazeline.faces.eyes import corners_of, gap_of, shift_between
from gazeline.faces.searches import plan_searches
from gazeline.geometry.head_pose import mirror_twins


def assert_eyes_at(face, *place, within=0.05):
    expected = eyes_at(*place)
    assert np.linalg.norm(face.eyes_px - expected, axis=1).max() < within * np.linalg.norm(expected[1] - expected[0])


@pytest.mark.parametrize("place", [(320, 150), (200, 160, 1.3, 35), (450, 150, 0.6, -25), (320, 130, 3.5)])
def test_eyes_are_where_they_were_put(place):
    (face,) = find_faces(scene(place))
    assert_eyes_at(face, *place)
    assert face.landmarks_px.shape == (468, 3) and face.score > 0.9
    assert face.square.angle_rad == pytest.approx(np.radians([*place, 0, 0][3] + 3), abs=0.08)


@pytest.mark.parametrize("kind", ["near", "far"])
@pytest.mark.parametrize("mirrored", [False, True])
def test_each_detector_names_the_eyes_in_order(kind, mirrored):
    (detection,) = FaceDetector(kind)(Picture(scene((250, 150, 1.4))), mirrored=mirrored)
    assert_eyes_at(detection, 250, 150, 1.4, within=0.25)


def test_near_and_far_faces_come_largest_first():
    places = [(300, 300, 3), (900, 200, 1), (1150, 600, 0.45)]
    faces = find_faces(scene(*places, size_wh=(1280, 720)))
    assert [face.box_px[2] for face in faces] == pytest.approx([HEAD_FACE_WIDTH_PX * p[2] for p in places], rel=0.1)


def test_a_small_face_in_a_large_photo_is_found():
    (face,) = find_faces(scene((2900, 400, 0.9), size_wh=(4000, 3000)))
    assert_eyes_at(face, 2900, 400, 0.9)


@pytest.mark.parametrize(
    ("size_wh", "large", "small"),
    [((640, 480), (220, 240, 2), (530, 110, 0.5)), ((1280, 720), (400, 360, 3), (1100, 150, 0.36))],
)
def test_a_small_face_beside_a_plain_one_is_found(size_wh, large, small):
    _, face = find_faces(scene(large, small, size_wh=size_wh))
    assert_eyes_at(face, *small, within=0.12)


def test_a_plain_face_alone_is_searched_for_once():
    finder, searches = FaceFinder(quick=True), []
    scan = finder.scan
    finder.scan = lambda picture, search: (searches.append(search), scan(picture, search))[1]
    (face,) = finder(Picture(scene((320, 220, 2), size_wh=(640, 480))))
    assert_eyes_at(face, 320, 220, 2)
    assert [search.kind for search in searches] == ["far"]


def test_small_faces_beside_a_plain_one_are_found_anywhere_in_a_webcams_frame():
    finder = FaceFinder(quick=True)
    for x_px, y_px in np.random.default_rng(0).uniform((420, 60), (590, 400), (12, 2)):
        assert len(finder(Picture(scene((200, 240, 2), (x_px, y_px, 0.6), size_wh=(640, 480))))) == 2


@pytest.mark.parametrize("place", [(320, 150, 1.2), (300, 170, 2, 20)])
@pytest.mark.parametrize("nudge", [0.04, -0.04j, -0.03 + 0.03j])
def test_the_quick_locator_brings_nudged_corners_back_to_the_iris_networks(place, nudge):
    picture, finder = Picture(scene(place)), FaceFinder()
    corners = corners_of(finder(picture)[0])
    taught = finder.eye_locator(picture, corners)
    located = QuickEyeLocator()(picture, taught + nudge * gap_of(corners))
    assert shift_between(taught, located).max() < 0.025
    assert np.abs(located - taught).max() < 0.05 * abs(gap_of(corners))


@pytest.mark.parametrize("roll_deg", [180, 160, -155])
@pytest.mark.parametrize("scale", [1, 2])
def test_an_upside_down_face_is_never_read_as_upright(scale, roll_deg):
    for face in find_faces(scene((320, 200, scale, roll_deg))):
        assert_eyes_at(face, 320, 200, scale, roll_deg, within=0.1)


@pytest.mark.parametrize("heads_at", [(0, 2), (0,)])
def test_no_face_is_made_of_the_eyes_of_two_heads(monkeypatch, heads_at):
    finder, picture = FaceFinder(), Picture(scene((230, 180, 2)))
    (real,) = finder(picture)
    # The mesh seldom falls for this, so its answers are given: real heads, and a doubtful face one eye further on.
    step_px = np.array([0.46 * real.square.side_px, 0, 0])
    answers = [Face(real.landmarks_px + at * step_px, 12.0 if at in heads_at else 9.0, 0.9) for at in (1, *heads_at)]
    by_square = {face.square: face for face in answers}
    monkeypatch.setattr(finder, "_prove", lambda _, detection, thorough: by_square[detection.square])
    monkeypatch.setattr(finder, "_right_way_up", lambda _, face: face)
    detections = [Detection(face.square, face.eyes_px, 0.8, "near") for face in answers]
    assert finder.confirm(picture, detections, []).faces == answers[1:]


def test_two_heads_cheek_to_cheek_are_both_kept():
    image = scene((230, 180, 2))
    image[:, 320:] = image[:, 319::-1]
    assert len(find_faces(image)) == 2


def test_a_face_that_fills_the_photo_is_found():
    assert len(find_faces(head()[60:165, 50:150])) == 1


def test_a_grey_band_of_eyes_is_enough():
    grey = cv2.cvtColor(scene((320, 300, 3), size_wh=(640, 640)), cv2.COLOR_RGB2GRAY)
    band = np.full_like(grey, 128)
    band[235:370, 180:460] = grey[235:370, 180:460]
    (face,) = find_faces(band)
    assert_eyes_at(face, 320, 300, 3)


def test_a_face_in_the_dark_is_found():
    (face,) = find_faces(scene((320, 150, 1.5)) // 16)
    assert_eyes_at(face, 320, 150, 1.5)


def test_a_mirror_image_has_mirrored_landmarks():
    image = scene((250, 150, 1.5, 10))
    (plain,), (mirrored,) = find_faces(image), find_faces(image[:, ::-1])
    back = mirrored.landmarks_px[mirror_twins(), :2] * (-1, 1) + (639, 0)
    assert np.abs(back - plain.landmarks_px[:, :2]).mean() < 0.6


@pytest.mark.parametrize("name", ["coffee", "chelsea", "coins", "rocket", "brick", "moon", "page", "clock", "cell"])
def test_no_face_is_invented(name):
    assert find_faces(getattr(data, name)()) == []


@pytest.mark.parametrize("shape", [(1, 1), (2, 40000), (40000, 2, 3), (480, 640, 3)])
def test_noise_of_any_shape_has_no_faces(shape):
    assert find_faces(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)) == []


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(1, 14000), st.integers(1, 14000), st.floats(0, 1), st.floats(0, 1))
def test_the_finest_tiles_leave_no_gap(width, height, across, down):
    squares = [search.square for search in plan_searches(width, height) if search.kind == "far"]
    finest = [square for square in squares if square.side_px == squares[-1].side_px]
    x, y = across * (width - 1), down * (height - 1)
    assert any(max(abs(x - square.x_px), abs(y - square.y_px)) <= square.side_px / 2 for square in finest)
    assert len(squares) < 400


def test_the_networks_load_silently():
    program = "import numpy, gazeline.faces as f, sys; f.find_faces(numpy.zeros((9, 9), 'u1')); sys.exit('only this')"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr == "only this\n"


def test_the_networks_load_in_a_program_without_a_console():
    program = (
        "import os, sys, numpy, gazeline.faces as f; os.closerange(0, 3); sys.stderr = sys.__stderr__ = None; "
        "os._exit(7 + len(f.find_faces(numpy.zeros((9, 9), 'u1'))))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 7
