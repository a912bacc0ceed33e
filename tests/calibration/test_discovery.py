"""Studies as people lay them out. Each case gives the files, and each participant's name with their videos."""

import pytest

from gazeline.calibration.discovery import find_participants
from gazeline.calibration.matching import CalibrationFolder
from gazeline.media.inputs import find_inputs

TIMED, CLIPS = "start_s,end_s,x_px,y_px\n0,1,5,5\n", "source,x_px,y_px\nleft,1,1\nright,9,1\n"


def participants(root, files, text=TIMED, targets=None):
    for name in files.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("trial,start_s\n1,0\n" if "trials" in name else text)
    return find_participants(
        find_inputs([root]), targets and (root / targets if (root / targets).exists() else targets)
    )


@pytest.mark.parametrize(
    ("files", "targets", "expected"),
    [
        ("p1.mp4 p1.csv p2.MP4 P2.CSV trials.csv", None, {"p1": "p1.mp4", "p2": "p2.MP4"}),
        ("p1.mp4 p1-targets.csv p10.mp4 p10.targets.tsv", None, {"p1": "p1.mp4", "p10": "p10.mp4"}),
        ("p1_cal.mp4 p1_task.mp4 p1_targets.csv p2_task.mp4", None, {"p1": "p1_cal.mp4"}),
        ("a_pre.mp4 a_pre.csv a_task.mp4 b_pre.mp4 b_pre.csv", None, {"a": "a_pre.mp4", "b": "b_pre.mp4"}),
        ("p1/dots.mp4 p1/task.mp4 p1/targets.csv", None, {"p1": "dots.mp4"}),
        ("p1/VID_1.mp4 p1/VID_1.csv p1/VID_2.mp4", None, {"p1": "VID_1.mp4"}),
        ("p1/a.mp4 p1/t.csv p1/other.csv p2/a.mp4 p2/t.csv", "t.csv", {"p1": "a.mp4", "p2": "a.mp4"}),
        (
            "x/p1.mp4 x/p1.csv x/p2.mp4 x/p2.csv y/p3.mp4 y/p3.csv",
            None,
            {"x/p1": "p1.mp4", "x/p2": "p2.mp4", "y/p3": "p3.mp4"},
        ),
        ("p1.mp4 p2.mp4 targets.csv", None, {"p1": "p1.mp4", "p2": "p2.mp4"}),
        ("p1/cal.mp4 p1/task.mp4 p2/cal.mp4 t.csv", "t.csv", {"p1": "cal.mp4", "p2": "cal.mp4"}),
        ("p1/cal.mp4 p1/task.mp4 p2/cal.mp4 targets.csv", None, {"p1": "cal.mp4", "p2": "cal.mp4"}),
    ],
)
def test_each_table_finds_its_video_and_the_name_finds_it_again(tmp_path, files, targets, expected):
    found = participants(tmp_path / "study", files, targets=targets)
    assert {one.name.as_posix(): one.inputs[0].relative.name for one in found} == expected
    for one in found:
        (tmp_path / "cal" / one.name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "cal" / f"{one.name}.json").touch()
    assert all(CalibrationFolder(tmp_path / "cal").owners(one.inputs[0].path) == [one.name] for one in found)


@pytest.mark.parametrize(("tables", "targets"), [("a/t.csv b/t.csv", None), ("t.csv", "t.csv"), ("t.csv", None)])
def test_a_clip_for_each_target(tmp_path, tables, targets):
    found = participants(tmp_path, f"a/left.webm a/right.webm b/left.webm b/right.webm {tables}", CLIPS, targets)
    assert [(str(one.name), len(one.inputs)) for one in found] == [("a", 2), ("b", 2)]


@pytest.mark.parametrize(
    ("files", "header", "lines"),
    [
        ("p1.mp4 p2.mp4", "source", ["p1.mp4", "p2.mp4"]),
        ("p1/l.mp4 p2/l.mp4", "source", ["p1/l.mp4", "p2\\l.mp4"]),
        ("x7.mp4 k2.mp4", "Participant,source", ["p1,x7.mp4", "../p2,k2.mp4"]),
    ],
)
def test_one_table_may_hold_everyone(tmp_path, files, header, lines):
    text = f"{header},x_px,y_px\n" + "".join(f"{line},5,5\n" for line in lines * 3)
    found = participants(tmp_path, f"{files} all.csv", text)
    assert [(str(one.name), one.rows) for one in found] == [("p1", (0, 2, 4)), ("p2", (1, 3, 5))]


def test_a_table_at_the_top_that_names_a_folder_is_that_folders_alone(tmp_path):
    found = participants(tmp_path, "a/left.webm a/right.webm b/left.webm b/right.webm a.csv", CLIPS)
    assert [(str(one.name), len(one.inputs)) for one in found] == [("a", 2)]


def test_a_participant_who_comes_alone_is_named_after_their_folder(tmp_path):
    assert [str(one.name) for one in participants(tmp_path / "p7", "dots.mp4 dots.csv task.mp4")] == ["p7"]


@pytest.mark.parametrize(
    ("files", "cause"), [("p1.csv p2.mp4", "no video"), ("a/x.mp4 a/y.mp4 a/targets.csv", "more than")]
)
def test_a_table_without_its_one_video_is_a_failure(tmp_path, files, cause):
    (found,) = participants(tmp_path, files)
    assert cause in found.problem
