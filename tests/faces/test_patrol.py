import pytest

from gazeline.faces.patrol import Patrol, slack_for
from gazeline.faces.picture import Square
from gazeline.faces.searches import plan_searches

SIZE_WH = (1280, 720)
PLAN = {search[:2] for search in plan_searches(*SIZE_WH)}


def searches_by_frame(known, frame_s, frames):
    patrol = Patrol(SIZE_WH)
    return [patrol.due(frame_s, index == 0, known) for index in range(frames)]


@pytest.mark.parametrize(("side_px", "within_s"), [(None, 0.44), (60, 0.44), (300, 0.88)])
@pytest.mark.parametrize("fps", [15, 30, 120])
def test_every_tile_is_searched_in_time_and_from_both_sides(side_px, within_s, fps):
    frames = searches_by_frame([Square(400, 300, side_px)] if side_px else [], 1 / fps, 5 * fps)
    window = round(within_s * fps) + 1
    for start in range(len(frames) - window):
        assert {search[:2] for due in frames[start : start + window] for search in due} >= PLAN
    assert len({search for due in frames for search in due if search[:2] in PLAN}) == 2 * len(PLAN)
    assert max(map(len, frames[1:])) == 1


def test_a_time_lapse_is_searched_whole_in_every_frame():
    assert all({search[:2] for search in due} == PLAN for due in searches_by_frame([Square(400, 300, 300)], 1.0, 5))


@pytest.mark.parametrize(("hindsight_s", "round_s"), [(0, 0.44), (0.1, 0.54), (0.9, 0.88)])
def test_hindsight_lengthens_a_round_by_no_more_than_it_gives_back(hindsight_s, round_s):
    patrol = Patrol(SIZE_WH)
    searches = sum(len(patrol.due(0.02, False, [], slack_for(hindsight_s))) for _ in range(round(10 * round_s / 0.02)))
    assert searches == 10 * len(PLAN)


def test_a_near_miss_gets_one_second_look_unless_a_face_is_known_there_by_then():
    patrol, here, there = Patrol(SIZE_WH), Square(100, 100, 80), Square(600, 100, 80)
    for square in here, here, there:
        patrol.suspect(square, 1.0)
    assert not patrol.second_looks(1.1, [])
    assert [search.square[:2] for search in patrol.second_looks(1.3, [there])] == [here[:2]]
    assert not patrol.second_looks(2.0, [])
