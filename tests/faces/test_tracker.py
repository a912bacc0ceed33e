from functools import cache

import numpy as np
import pytest
from face_scenes import eyes_at, scene, stranger

from gazeline.faces import FaceFinder, Picture
from gazeline.faces.appearance import Appearance
from gazeline.faces.follower import Follower
from gazeline.faces.litert import LiteNetwork
from gazeline.faces.tracker import FaceTracker

finder = cache(FaceFinder)
EMPTY = scene()


def track(frames, fps=30):
    """For each frame, the eyes of each id."""
    tracker = FaceTracker(finder())
    return [
        {face_id: motion.of_points(face.eyes_px) for face_id, face, motion, _ in tracker(Picture(frame), 1 / fps)}
        for frame in frames
    ]


def ids(frames, fps=30):
    return [list(faces) for faces in track(frames, fps)]


def test_the_follower_recovers_a_known_motion_in_other_light():
    first = Picture(scene((300, 150, 1.5)))
    (face,) = finder()(first)
    follower = Follower(first, face)
    assert follower.follow(Picture((scene((304.3, 147.4, 1.56, 3)) * 0.7 + 20).astype(np.uint8))) < 0.15
    np.testing.assert_allclose(
        follower.motion.of_points(eyes_at(300, 150, 1.5)), eyes_at(304.3, 147.4, 1.56, 3), atol=0.4
    )
    assert follower.follow(Picture(EMPTY)) == 1


def test_a_moving_face_is_followed_with_few_runs_of_the_networks(monkeypatch):
    places = [(200 + 3 * i, 150 + 20 * np.sin(i / 8), 1 + i / 200, 12 * np.sin(i / 10)) for i in range(90)]
    runs, run = [], LiteNetwork.__call__
    monkeypatch.setattr(LiteNetwork, "__call__", lambda self, image: runs.append(1) or run(self, image))
    seen = track(scene(place) for place in places)
    assert all(list(faces) == [0] for faces in seen)
    assert max(np.abs(faces[0] - eyes_at(*place)).max() for faces, place in zip(seen, places, strict=True)) < 2.5
    assert len(runs) < 0.5 * len(places)


def test_a_jerk_loses_no_frame():
    assert ids(scene((x, 150)) for x in (200, 200, 225, 260, 295, 295, 270)) == [[0]] * 7


@pytest.mark.parametrize(("fps", "start"), [(30, 1), (30, 5), (30, 9), (25, 4), (25, 8), (10, 1), (120, 19)])
def test_a_small_newcomer_is_picked_up_within_half_a_second(fps, start):
    alone, both = (scene((300, 300, 2), *more, size_wh=(1280, 720)) for more in ((), [(1100, 500, 0.55)]))
    assert ids([alone] * start + [both] * (fps // 2), fps)[-1] == [0, 1]


def test_an_id_survives_an_occlusion_and_nothing_is_reported_during_it():
    seen = ids([scene((300, 150))] * 5 + [EMPTY] * 15 + [scene((330, 160))] * 6)
    assert seen[:20] == [[0]] * 5 + [[]] * 15
    assert seen[-3:] == [[0]] * 3


def test_an_id_survives_a_board_that_slides_across():
    def covered(left):
        frame = scene((300, 150))
        frame[:, left : left + 150] = (40, 60, 90)
        return frame

    seen = ids(covered(left) for left in range(40, 480, 10))
    assert [] in seen and seen[-1] == [0]
    assert {face_id for faces in seen for face_id in faces} == {0}


@pytest.mark.parametrize("gap", [0, 8])
def test_another_person_in_the_same_place_gets_a_new_id(gap):
    seen = ids([scene((300, 150))] * 5 + [EMPTY] * gap + [scene(other=[(300, 150)])] * 15 + [scene((300, 150))] * 15)
    assert all(0 not in faces for faces in seen[5:-15])
    assert (seen[-16], seen[-1]) == ([1], [0])


def test_people_who_cross_keep_their_ids():
    xs = range(100, 545, 10)
    seen = track(scene((320, 150), other=[(x, 160, 1.2)]) for x in xs)
    sitter, walker = sorted(seen[0], key=lambda face_id: -seen[0][face_id][0, 0])
    assert set(seen[-1]) == {sitter, walker}
    for x, faces in zip(xs, seen, strict=True):
        assert abs(faces[walker][:, 0].mean() - x) < 10
        assert sitter not in faces or abs(faces[sitter][:, 0].mean() - 320) < 20


def test_look_alikes_who_vanish_together_get_new_ids():
    pair = scene((220, 150), (420, 150))
    assert ids([pair] * 3 + [EMPTY] * 40 + [scene((320, 150))] * 15)[-1] == [2]


def test_a_face_gone_for_long_gets_a_new_id():
    assert ids([scene((300, 150))] + [EMPTY] * 10 + [scene((300, 150))], fps=1)[-1] == [1]


def test_a_face_may_leave_by_the_edge_and_the_frame_may_change_size():
    seen = ids([*(scene((x, 150)) for x in range(500, 760, 10)), scene((150, 100), size_wh=(320, 240))])
    assert seen[:12] == [[0]] * 12 and seen[-2:] == [[], [1]]


def test_after_a_change_of_size_the_frames_read_as_a_video_of_their_own():
    later = [scene((150 + i, 100), size_wh=(320, 240)) for i in range(6)]
    joined, alone = track([scene((300, 150))] * 4 + later)[4:], track(later)
    np.testing.assert_array_equal([faces[1] for faces in joined], [faces[0] for faces in alone])


def test_a_face_that_jumps_about_as_in_a_time_lapse_is_found_in_every_frame():
    places = np.random.default_rng(0).uniform((90, 100, 0.6), (550, 250, 0.9), (12, 3))
    for faces, place in zip(track(scene(tuple(place)) for place in places), places, strict=True):
        np.testing.assert_allclose(list(faces.values()), [eyes_at(*place)], atol=4)


def test_a_cut_to_someone_of_the_same_colours_gives_a_new_id_at_once(monkeypatch):
    monkeypatch.setattr(Appearance, "distance", lambda self, other: 0.5)
    assert ids([scene((300, 150))] * 3 + [stranger((300, 150))] * 3) == [[0]] * 3 + [[1]] * 3


def track_with_hindsight(frames, fps=30):
    tracker = FaceTracker(finder(), hindsight=True)
    found, closed = [], []
    for frame in frames:
        found.append(tracker(Picture(frame), 1 / fps))
        closed += [list(faces) for faces in found[len(closed) : len(found) - tracker.open_frames]]
    tracker.look_back()
    assert [len(faces) for faces in found[: len(closed)]] == [len(faces) for faces in closed]
    return [{face_id: motion.of_points(face.eyes_px) for face_id, face, motion, _ in faces} for faces in found]


@pytest.mark.parametrize(
    ("fps", "start", "frames"), [(30, 1, 45), (30, 11, 45), (25, 17, 45), (10, 3, 15), (30, 8, 10)]
)
def test_a_small_newcomer_is_traced_back_to_their_first_frame(fps, start, frames):
    places = [(1100 - 2 * i, 500, 0.55) for i in range(frames)]
    scenes = (scene((300, 300, 2), *[place] * (i >= start), size_wh=(1280, 720)) for i, place in enumerate(places))
    seen = track_with_hindsight(scenes, fps)
    assert [list(faces) for faces in seen] == [[0]] * start + [[0, 1]] * (frames - start)
    for faces, place in list(zip(seen, places, strict=True))[start:]:
        np.testing.assert_allclose(faces[1], eyes_at(*place), atol=2.5)


def test_a_newcomer_is_not_traced_into_someone_who_had_their_place():
    seen = track_with_hindsight([scene((300, 150))] * 5 + [EMPTY] * 3 + [scene(other=[(300, 150)])] * 20)
    assert [list(faces) for faces in seen] == [[0]] * 5 + [[]] * 3 + [[1]] * 20


@pytest.mark.parametrize("after", [255 - EMPTY, EMPTY[:200]])
def test_whoever_comes_just_before_a_cut_is_found_and_stays_on_their_side_of_it(after):
    seen = track_with_hindsight([EMPTY] * 2 + [scene((300, 150))] * 2 + [after] * 3)
    assert [list(faces) for faces in seen] == [[]] * 2 + [[0]] * 2 + [[]] * 3


@pytest.mark.parametrize(("size_wh", "most"), [((640, 360), 28), ((1920, 1080), 13), ((3840, 2160), 0)])
def test_hindsight_holds_a_bounded_number_of_frames(size_wh, most):
    tracker, picture = FaceTracker(finder(), hindsight=True), Picture(np.zeros(size_wh[::-1], np.uint8))
    for _ in range(40):
        tracker(picture, 1 / 30)
    assert most - 1 <= tracker.open_frames <= most
