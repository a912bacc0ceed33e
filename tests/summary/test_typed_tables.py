"""Trials, markers, areas and names."""

import re

import pytest
from scripted_tables import DESK_SEAT, FLOOR, LEFT_SEAT, LENS, Actor, events, on_screen, pair, typed, write_table

from gazeline import GazelineError, summarize
from gazeline.tables.markers import append_marker, markers_beside

LEFT, MIDDLE, RIGHT, CEILING = on_screen(300, 500), on_screen(960, 500), on_screen(1600, 500), (0, -600, 0)
LOOKS = [(0.5, MIDDLE), (2, LEFT), (3, RIGHT), (4, CEILING), (5, "turned_away"), (6, "eyes_hidden"), (7, None)]
TRIALS = "trial,start_s,end_s\ncat,0,2.5\ndog,2.5,7\n"
PX_AREAS = "area,left_px,top_px,right_px,bottom_px\n"
TIMES = ("left_s", "right_s", "away_s", "unknown_s", "first_look", "latency_s")


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "t.csv", Actor(DESK_SEAT, LOOKS, calibrated=True), source="rec/p01/Task.mp4")


def cells(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_left_right_and_away_need_no_calibration(tmp_path):
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, LOOKS))
    trials = summarize(table, trials=typed(tmp_path, "trials.csv", TRIALS)).trials
    assert cells(trials, *TIMES) == [(1.5, 0.5, 0, 0.5, "left", 0.5), (0, 0.5, 2, 2, "right", 0)]


def test_left_is_the_participant_s_own_wherever_they_sit(tmp_path):
    # They face the camera, so their left is image-right.
    table = write_table(tmp_path / "t.csv", Actor((200, 0, 600), [(1, (130, 100, 0)), (2.5, (-130, 100, 0))]))
    summary = summarize(table, trials=typed(tmp_path, "trials.csv", "trial,start_s,end_s\na,0,2"))
    assert events(summary) == [("left", 0, 1), ("right", 1, 2.5)]


def test_a_small_bias_does_not_make_the_middle_a_first_look(tmp_path):
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, [(1, on_screen(1075, 500)), (2, LEFT)], error_deg=5))
    trials = summarize(table, trials=typed(tmp_path, "trials.csv", "trial,start_s,end_s\na,0,2")).trials
    assert cells(trials, *TIMES) == [(1, 0, 0, 1, "left", 1)]


def test_a_trial_with_nobody_in_view_is_unknown(tmp_path, table):
    trials = summarize(table, trials=typed(tmp_path, "trials.csv", "trial,start_s,end_s\nlate,6,7")).trials
    assert cells(trials, "person", *TIMES) == [("0", 0, 0, 0, 1, "", None)]


@pytest.mark.parametrize(("clock_s", "noted"), [(0, False), (0.067, False), (1.4, True), (1.8e9, False)])
def test_a_clock_that_is_not_a_player_s_is_pointed_out(tmp_path, clock_s, noted):
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, LOOKS), clock_s=clock_s)
    trials = typed(tmp_path, "trials.csv", f"trial,start_s,end_s\na,{clock_s + 1},{clock_s + 2}")
    assert ["starts at 1.40 s" in note for note in summarize(table, trials=trials).notes] == [True] * noted


def test_areas_in_pixels_may_change_with_the_trial(tmp_path, table):
    areas = "area,x_px,y_px,width_px,height_px,trial\nball,0,200,600,600,cat\nball,1300,200,600,600,DOG\n"
    areas += "cup,0,200,600,600,dog\n"
    summary = summarize(table, trials=typed(tmp_path, "trials.csv", TRIALS), areas=typed(tmp_path, "a.csv", areas))
    assert cells(summary.trials, "ball_s", "cup_s", "first_look") == [(1.5, None, "ball"), (0.5, 0, "ball")]


def test_the_smaller_of_two_overlapping_areas_has_the_look(tmp_path):
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, LOOKS[:3], calibrated=True, error_deg=3))
    areas = typed(tmp_path, "a.csv", PX_AREAS + "picture,0,0,1920,1080\nface,100,300,500,700")
    assert events(summarize(table, areas=areas)) == [("picture", 0, 0.5), ("face", 0.5, 2), ("picture", 2, 3)]


def test_areas_in_angles_stand_beside_the_lens(tmp_path):
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, [(1, LENS), (2, (0, 500, 0)), (3, CEILING)]))
    areas = typed(tmp_path, "a.csv", "area,pitch_min_deg,pitch_max_deg\ntable,-60,-25")
    assert events(summarize(table, areas=areas)) == [("lens", 0, 1), ("table", 1, 2), ("away", 2, 3)]


def test_pixels_need_a_screen(tmp_path):
    with pytest.raises(GazelineError, match="no points on a screen"):
        summarize(write_table(tmp_path / "t.csv", *pair()), areas=typed(tmp_path, "a.csv", PX_AREAS + "a,0,0,9,9"))


@pytest.mark.parametrize("noise_deg", [0, 0.5, 1.5])
def test_fixations_on_a_screen(tmp_path, noise_deg):
    looks = [(1, LEFT), (1.3, MIDDLE), (2, RIGHT), (3, CEILING)]
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, looks, calibrated=True, noise_deg=noise_deg))
    found = [row for row in summarize(table).events if row["event"] == "fixation"]
    assert [row["start_s"] for row in found] == pytest.approx([0, 1, 1.3], abs=0.04)
    assert [row["screen_x_px"] for row in found] == pytest.approx([300, 960, 1600], abs=45)
    assert not events(summarize(write_table(tmp_path / "t.csv", Actor(DESK_SEAT, looks))), "fixation")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy study;;\r\n\r\nTrial;Start (s);End (s)\r\ncat;0;2,5\r\n;;\r\ndog;2,5;7\r\n",
        "end_s\tnotes\ttrial\tstart_s\tsource\n2.5\tfussy\tcat \t0\ttask\n7\t\tdog\t2.50\tP01\\Task.MP4\n",
    ],
)
def test_trials_as_spreadsheets_save_them(tmp_path, table, text):
    clean = summarize(table, trials=typed(tmp_path, "clean.csv", TRIALS))
    assert summarize(table, trials=typed(tmp_path, "saved.csv", text)).trials == clean.trials


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("trials", TRIALS + "late,70,80", "line 4: trial 'late' (70 to 80 s) is outside rec/p01/Task.mp4"),
        ("trials", TRIALS + "back,3,2", "line 4: trial 'back' must end after it starts"),
        ("trials", TRIALS + "odd,0:03,4", "line 4: start_s is '0:03'"),
        ("trials", "trial,start_s,end_s,source\na,0,1,p02", "line 2: no table has the source 'p02'"),
        ("trials", "marker,time_s\ngo,1800000000", "line 2: marker 'go' at 1800000000.00 s is outside"),
        ("areas", PX_AREAS + "away,0,0,9,9", "line 2: an area cannot be called 'away'"),
        ("areas", PX_AREAS + "a,9,0,0,9", "line 2: area 'a' is empty"),
        ("areas", PX_AREAS + "a,0,0,9,9\nb,0,0,9,", "line 3: area 'b' needs either"),
        ("areas", "trial," + PX_AREAS + "cat,a,0,0,9,9", "line 2: this area is for trial 'cat'"),
        ("names", "source,face_id,person\ntask,4,Ann", "line 2: rec/p01/Task.mp4 has no face 4; its ids are 0"),
        ("names", "source,face_id,person\nother,0,Ann", "line 2: no table has the source 'other'"),
        ("names", "source,face_id,person\ntask,0,Ann\ntask,0,Bo", "line 3: face 0 is 'Ann' on line 2"),
        ("names", "source,face_id,person\ntask,0,Lens", "line 2: 'Lens' is the name of something to look at"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_nothing_is_written(tmp_path, table, option, text, message):
    with pytest.raises(GazelineError, match=re.escape(f"typed.csv, {message}")):
        summarize(table, tmp_path / "out", **{option: typed(tmp_path, "typed.csv", text)})
    assert not list(tmp_path.glob("out/[!.]*"))


def test_a_session_that_ended_early_keeps_its_trials_as_unknown(tmp_path, table):
    short = write_table(tmp_path / "short.csv", Actor(DESK_SEAT, [(2, LEFT)]), source="rec/p02/Task.mp4")
    summary = summarize([table, short], trials=typed(tmp_path, "trials.csv", TRIALS))
    assert cells(summary.trials[2:], "left_s", "unknown_s") == [(2, 0.5), (0, 4.5)]
    assert "line 2: trial 'cat' reaches outside rec/p02/Task.mp4" in summary.notes[0]
    with pytest.raises(GazelineError, match="line 2: 'task' could be"):
        summarize([table, short], trials=typed(tmp_path, "trials.csv", "trial,start_s,end_s,source\na,0,1,task"))


def test_markers_serve_as_trials(tmp_path):
    tables = []
    for name, clock_s in ("a.csv", 1.8e9), ("b.csv", 1.8e9 + 600):
        tables.append(write_table(tmp_path / name, Actor(DESK_SEAT, LOOKS), source="live", clock_s=clock_s))
        for marker, time_s in ("dog", 2.5), ("=cat", 0), ("end", 2), ("bye", 9):
            append_marker(markers_beside(tables[-1]), marker, clock_s + time_s)
    expected = [("=cat", 1.5, 0, 0, 0.5, "left", 0.5), ("dog", 0, 0.5, 2, 2, "right", 0)]
    summary = summarize(tables[0], trials=markers_beside(tables[0]))
    assert cells(summary.trials, "trial", *TIMES) == expected
    assert "line 5: marker 'bye'" in summary.notes[0]
    assert cells(summarize(tmp_path, markers=True).trials, "trial", *TIMES) == expected * 2
    assert cells(summarize(tmp_path, trials=markers_beside(tables[0])).trials, "trial", *TIMES) == expected


def test_names_merge_ids_into_people(tmp_path):
    first, second = pair()
    first.looks = first.looks[:2]
    again = Actor(LEFT_SEAT, [(4, None), *pair()[0].looks[2:]], face_id=5)
    table = write_table(tmp_path / "t.csv", first, second, again)
    names = typed(tmp_path, "n.csv", "Source;Face ID;Person\ntalk;0;Zoë\ntalk.mp4;5;zoë\ntalk;1;\n")
    summary = summarize(table, names=names)
    assert cells(summary.people, "person", "face_ids", "seen_s") == [("Zoë", "0 5", 8), ("1", "1", 8)]
    assert events(summary, person="1")[1] == ("Zoë", 2, 6)
    assert events(summary, "mutual_gaze", "Zoë") == [("1", 2, 4), ("1", 5, 5.3)]


def test_two_faces_that_are_seen_together_are_not_one_person(tmp_path):
    table = write_table(tmp_path / "t.csv", Actor(LEFT_SEAT, [(1, FLOOR)]), Actor(DESK_SEAT, [(1, LENS)], face_id=1))
    with pytest.raises(GazelineError, match=r"line 3: faces 0 and 1 of talk\.mp4 are in view together"):
        summarize(table, names=typed(tmp_path, "n.csv", "source,face_id,person\ntalk,0,Ann\ntalk,1,Ann"))
