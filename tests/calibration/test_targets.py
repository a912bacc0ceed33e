import numpy as np
import pytest
from calibration.simulated import FIVE_PX, GRID_PX, SCREEN

from gazeline.calibration.targets import Target, gazes_per_target, read_targets
from gazeline.errors import GazelineError
from gazeline.media.inputs import Input

PHOTOS = ["day1/a.jpg", "day2/a.jpg", "day1/e\u0301.jpg", "day1/IMG_4.JPG", "day1/5.1.png", "day1/f.png"]
NAMES = ["day2\\a.jpg", "é.jpg", "img_4.jpg", "5.1", "f"]


def inputs(*names):
    return list(map(Input.named, names))


def table(folder, header, cells, points_px=FIVE_PX):
    lines = [f"{header},x_px,y_px", *(f"{cell},{x},{y}" for cell, (x, y) in zip(cells, points_px, strict=True))]
    (folder / "targets.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "targets.csv"


def test_photos_are_found_as_people_type_their_names(tmp_path):
    targets, _ = read_targets(table(tmp_path, "source", NAMES), SCREEN, inputs(*PHOTOS))
    assert [target.source for target in targets] == PHOTOS[1:]
    np.testing.assert_equal([target.point_px for target in targets], FIVE_PX)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.jpg", "line 2: 'a.jpg' could be"),
        ("Total", "line 2: .*no photo or video named"),
        ("f.png", "line 6: .*already has"),
    ],
)
def test_a_name_must_mean_one_photo(tmp_path, name, cause):
    with pytest.raises(GazelineError, match=cause):
        read_targets(table(tmp_path, "source", [name, *NAMES[1:]]), SCREEN, inputs(*PHOTOS))


@pytest.mark.parametrize(
    ("points_px", "cause"), [(FIVE_PX * 2, "line 3: 3600, 180 is not on a screen"), (FIVE_PX / 2000, "in pixels")]
)
def test_targets_in_other_units_are_refused(tmp_path, points_px, cause):
    with pytest.raises(GazelineError, match=cause):
        read_targets(table(tmp_path, "source", NAMES, points_px), SCREEN, inputs(*PHOTOS))


def test_timed_targets_are_sorted(tmp_path):
    targets, _ = read_targets(
        table(tmp_path, "start_s,end_s", ["8,9", "0,2", "2,4", "4,6", "6,8"]), SCREEN, inputs("a.mp4")
    )
    assert [(target.start_s, target.point_px) for target in targets[::4]] == [(0, (1800, 90)), (8, (120, 90))]


@pytest.mark.parametrize(
    ("first", "cause"), [("1,1", "line 2: end_s must be later"), ("0,3", "line 3: .*on line 2 ends")]
)
def test_impossible_times_are_refused(tmp_path, first, cause):
    with pytest.raises(GazelineError, match=cause):
        read_targets(table(tmp_path, "start_s,end_s", [first, "2,4", "4,6", "6,8", "8,9"]), SCREEN, inputs("a.mp4"))


def test_the_time_to_reach_a_target_is_skipped_and_reading_stops_after_the_last():
    targets = [Target("long", (0, 0), "", 0, 1.0), Target("short", (0, 0), "", 2, 2.5)]
    frames = ((step / 4, step / 4) for step in range(100))
    assert gazes_per_target(targets, frames) == [[0.5, 0.75], [2.25]]
    assert next(frames)[0] == 2.75


def test_each_target_may_have_a_clip_of_its_own_whole_or_in_part(tmp_path):
    clips, cells = inputs("c.webm", "l.webm", "r.webm"), ["l,,", "c,1,3", "r.webm,,2"]
    targets, _ = read_targets(table(tmp_path, "source,start_s,end_s", cells, GRID_PX[3:6]), SCREEN, clips)
    assert [target[2:] for target in targets] == [("l.webm", 0, np.inf), ("c.webm", 1, 3), ("r.webm", 0, 2)]


def test_a_table_may_bring_its_own_screen(tmp_path):
    header, photos = "source,screen_width_px,screen_height_px,screen_inches", inputs(*PHOTOS)
    path = table(tmp_path, header, [f"{name},2560,1440," for name in NAMES])
    assert read_targets(path, None, photos)[1].size_estimated
    screen = read_targets(path, SCREEN, photos)[1]
    assert (screen.size_px, screen.size_mm, screen.size_estimated) == ((2560, 1440), (480, 270), False)
    path = table(tmp_path, header, [f"{name},2560,1440,27" for name in NAMES])
    assert read_targets(path, SCREEN, photos)[1].diagonal_inches == pytest.approx(27, abs=0.01)
    with pytest.raises(GazelineError, match="give --screen-px"):
        read_targets(table(tmp_path, "source", NAMES), None, photos)
