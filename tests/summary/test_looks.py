import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted_tables import DESK_SEAT, FLOOR, LEFT_SEAT, LENS, RIGHT_SEAT, Actor, events, pair, write_table

from gazeline import GazelineError, summarize
from gazeline.events.spans import intersection, time_within_s

PAIR_LOOKS = [("lens", 0, 1), ("1", 1, 4), ("away", 4, 5), ("1", 5, 5.3), ("away", 5.3, 8)]


@pytest.fixture
def code(tmp_path):
    return lambda *actors, **options: summarize(write_table(tmp_path / "t.csv", *actors, **options))


def test_a_clean_conversation_is_told_exactly(code):
    summary = code(*pair())
    assert events(summary) == PAIR_LOOKS
    assert events(summary, person="1") == [("away", 0, 2), ("0", 2, 6), ("lens", 6, 8)]
    assert events(summary, "mutual_gaze") == [("1", 2, 4), ("1", 5, 5.3)]
    assert events(summary, "blink") == [("", 3, 3.2)]
    expected = {"seen_s": 8, "usable_share": 7.8 / 8, "median_error_deg": 7, "blinks": 1, "blinks_per_min": 7.5}
    expected |= {"lens_share": 1 / 8, "people_share": 3.3 / 8, "away_share": 3.7 / 8, "mutual_gaze_s": 2.3}
    assert {name: summary.people[0][name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert summary.people[1]["mutual_gaze_s"] == 2.3


@pytest.mark.parametrize("fps", [15, 25, 30, 60])
@pytest.mark.parametrize("error_deg", [5, 10, 15])
def test_noise_does_not_flicker_and_a_glance_survives(code, fps, error_deg):
    # All of the stated error is noise: four in five are within 1.8 deviations.
    summary = code(*pair(error_deg=error_deg, noise_deg=error_deg / 1.8), fps=fps, seed=fps)
    found = [look for look in events(summary) if look[0] != "lens"]
    assert [look[0] for look in found] == [look[0] for look in PAIR_LOOKS[1:]]
    np.testing.assert_allclose([look[1] for look in found], [1, 4, 5, 5.3], atol=0.15)
    np.testing.assert_allclose([look[1] for look in events(summary, "mutual_gaze")], [2, 5], atol=0.15)


def test_a_gaze_that_rests_just_beyond_the_lens_s_reach_does_not_flicker(code):
    beyond = (DESK_SEAT[2] * np.tan(np.radians(11)), 0, 0)
    [look] = events(code(Actor(DESK_SEAT, [(2, LENS), (20, beyond)], error_deg=8, noise_deg=2)))
    assert look[:2] == ("lens", 0)
    assert 2 <= look[2] < 6


def test_a_glance_from_just_beyond_the_lens_s_reach_survives(code):
    beyond = (DESK_SEAT[2] * np.tan(np.radians(12)), 0, 0)
    summary = code(Actor(DESK_SEAT, [(2, beyond), (2.3, LENS), (4, beyond)], error_deg=8, noise_deg=1))
    assert events(summary) == [("lens", 2, 2.3)]


def test_one_wild_frame_is_no_look(code):
    assert events(code(Actor(DESK_SEAT, [(1, LENS), (1.07, FLOOR), (2, LENS)]))) == [("lens", 0, 2)]


@pytest.mark.parametrize("gap", ["eyes_hidden", "turned_away", None])
def test_time_without_a_gaze_has_no_look_but_a_moment_is_bridged(code, gap):
    summary = code(Actor(DESK_SEAT, [(1, LENS), (1.1, gap), (2, LENS), (3, gap), (4, LENS)]))
    assert events(summary) == [("lens", 0, 2), ("lens", 3, 4)]


@pytest.mark.parametrize(("off_deg", "error_deg", "told"), [(4, 7, "lens"), (14, 11, ""), (13, 4, "away"), (0, 20, "")])
def test_the_error_decides_what_can_be_told(code, off_deg, error_deg, told):
    seat = (0, 0, 600)
    summary = code(Actor(seat, [(1, (600 * np.tan(np.radians(off_deg)), 0, 0))], error_deg=error_deg))
    assert "".join(look[0] for look in events(summary)) == told


def test_eye_contact_at_the_edge_of_the_picture_is_the_lens(code):
    assert events(code(Actor((600, -300, 1200), [(1, LENS)]))) == [("lens", 0, 1)]


def test_two_people_in_one_line_of_sight_cannot_be_told_apart(code):
    behind = tuple(2 * np.array(RIGHT_SEAT) - LEFT_SEAT)
    others = Actor(RIGHT_SEAT, [(4, LENS)], face_id=1), Actor(behind, [(2, LENS)], face_id=2)
    [(target, start_s, _)] = events(code(Actor(LEFT_SEAT, [(4, RIGHT_SEAT)]), *others))
    assert (target, start_s >= 2) == ("1", True)


def test_a_look_past_someone_in_depth_is_not_at_them(code):
    # In the picture, this arrow goes straight through the other's face.
    nearer = tuple(0.4 * np.array(RIGHT_SEAT))
    summary = code(Actor(LEFT_SEAT, [(1, nearer)]), Actor(RIGHT_SEAT, [(1, LENS)], face_id=1))
    assert events(summary) == [("away", 0, 1)]


def test_where_a_face_was_just_lost_is_unknown_and_later_away(code):
    summary = code(Actor(LEFT_SEAT, [(8, RIGHT_SEAT)]), Actor(RIGHT_SEAT, [(1, LENS)], face_id=1))
    assert [look[0] for look in events(summary)] == ["1", "away"]
    np.testing.assert_allclose([look[1:] for look in events(summary)], [(0, 1.5), (4, 8)], atol=0.04)


def test_someone_whose_eyes_cannot_be_seen_can_still_be_looked_at(code):
    summary = code(Actor(LEFT_SEAT, [(1, RIGHT_SEAT)]), Actor(RIGHT_SEAT, [(1, "turned_away")], face_id=1))
    assert [(row["person"], row["target"]) for row in summary.events] == [("0", "1")]


def test_nobody_looks_at_a_neighbouring_tile(code):
    first, second = pair()
    first.cells, second.cells = {"tile": 0}, {"tile": 1}
    summary = code(first, second)
    assert events(summary) == [("lens", 0, 1), ("away", 1, 8)]
    assert not events(summary, "mutual_gaze")
    second.cells = {"tile": 0}
    assert events(code(first, second)) == PAIR_LOOKS


@pytest.mark.parametrize(
    ("options", "lids", "blinks", "closed"),
    [
        ({}, [(1, 1.2, 0)], [1], []),
        ({}, [(1, 2, 0)], [], [1]),
        ({}, [(1, 1.1, 0), (1.1, 1.13, 0.6), (1.13, 1.3, 0)], [1], []),
        ({}, [(1, 1.1, 0.55)], [1], []),  # a blink that no frame shows shut
        ({}, [(1, 1.5, 0.5)], [], []),  # lids that follow a glance down
        ({}, [(0, 0.2, 0)], [], []),  # of unknown length
        ({"openness": 0.45}, [(1, 1.2, 0.05)], [1], []),
        ({"openness": 0.45}, [(1, 1.1, 0.31)], [], []),
        ({"openness": 0.35}, [(1, 1.1, 0.25), (2, 2.1, 0.28)], [], []),  # low lids that waver about the threshold
        ({"cells": {"left_eye_open": ""}}, [(1, 1.1, 0.5)], [1], []),  # one eye is covered
        ({"cells": {"left_eye_open": 1}, "shut_below": 0}, [(1, 1.1, 0)], [], []),  # a wink
        ({"cells": {"left_eye_open": "", "right_eye_open": ""}}, [(1, 1.2, 0)], [1], []),
    ],
)
def test_blinks(code, options, lids, blinks, closed):
    summary = code(Actor(DESK_SEAT, [(3, LENS)], lids, **options))
    assert [[start for _, start, _ in events(summary, kind)] for kind in ("blink", "eyes_closed")] == [blinks, closed]
    assert len(events(summary)) == 1 + len(closed)


@pytest.mark.parametrize(("after", "lid", "blinks"), [(LENS, 0.55, 1), ((0, 230, 0), 0.55, 0), ((0, 230, 0), 0.1, 1)])
def test_lids_that_fall_half_way_with_a_glance_down_are_no_blink(code, after, lid, blinks):
    summary = code(Actor(DESK_SEAT, [(1, LENS), (2, after)], [(1, 1.07, lid)], shut_below=0.6))
    assert len(events(summary, "blink")) == blinks


def test_a_blink_whose_rows_are_eyes_hidden(tmp_path):
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, [(3, LENS)], [(1, 1.2, 0.2)]))
    table.write_text(table.read_text().replace("eyes_closed", "eyes_hidden"))
    assert events(summarize(table), "blink") == [("", 1, 1.2)]


def test_the_longest_blink_does_not_split_a_look(code):
    assert events(code(Actor(DESK_SEAT, [(3, LENS)], [(1, 1.5, 0)]))) == [("lens", 0, 3)]


def test_no_blink_rate_is_claimed_at_five_frames_a_second(code):
    assert code(Actor(DESK_SEAT, [(3, LENS)]), fps=5).people[0]["blinks_per_min"] is None


def test_quality_gives_the_reasons(code):
    looks = [(4, LENS), (6, "eyes_hidden"), (7, "turned_away"), (8, LENS), (10, None)]
    summary = code(Actor(DESK_SEAT, looks, [(1, 2, 0)]), empty="no_participant")
    expected = {"seen_s": 8, "unseen_s": 2, "usable_share": 0.5, "eyes_closed_share": 0.125, "eyes_hidden_share": 0.25}
    expected |= {"turned_away_share": 0.125, "unknown_share": 0.5, "face_width_px": 120, "frame_rate_hz": 30}
    assert {name: summary.people[0][name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert (summary.recordings[0]["usable_share"], summary.recordings[0]["no_participant_share"]) == (0.4, 0.2)


def test_an_ok_row_with_a_huge_error_is_not_usable(code):
    summary = code(Actor(DESK_SEAT, [(1, FLOOR)], error_deg=30))
    assert (summary.events, summary.people[0]["too_uncertain_share"]) == ([], 1)


def test_thresholds_can_be_changed(tmp_path):
    table = write_table(tmp_path / "t.csv", *pair())
    assert len(events(summarize(table, min_look_s=0.5), "mutual_gaze")) == 1
    assert events(summarize(table, max_blink_s=0.1), "eyes_closed") == [("", 3, 3.2)]
    assert not events(summarize(table, max_error_deg=5))
    with pytest.raises(GazelineError, match="min_look_s must be above 0"):
        summarize(table, min_look_s=float("nan"))


def test_the_order_of_rows_and_the_clock_s_start_do_not_matter(tmp_path):
    table = write_table(tmp_path / "t.csv", *pair(), clock_s=1.8e9)
    header, *rows = table.read_text().splitlines(True)
    table.write_text(header + "".join(np.random.default_rng(0).permutation(rows)))
    found = [
        (target, round(start - 1.8e9, 2), round(end - 1.8e9, 2)) for target, start, end in events(summarize(table))
    ]
    assert found == PAIR_LOOKS


def test_a_hole_in_the_recording_is_unknown(tmp_path):
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, [(4, LENS)]))
    lines = table.read_text().splitlines(True)
    table.write_text("".join(lines[:31] + lines[91:]))
    summary = summarize(table)
    assert (events(summary), summary.recordings[0]["usable_share"]) == ([("lens", 0, 1), ("lens", 3, 4)], 0.5)


SPANS = st.sets(st.integers(0, 30)).map(lambda edges: np.reshape(sorted(edges)[: len(edges) // 2 * 2], (-1, 2)))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(SPANS, SPANS)
def test_spans_behave_as_sets_of_moments(first, second):
    def moments(spans):
        return {moment for start, end in spans for moment in range(start, end)}

    assert moments(intersection(first, second)) == moments(first) & moments(second)
    assert time_within_s(first, *second.T).sum() == pytest.approx(len(moments(first) & moments(second)))
