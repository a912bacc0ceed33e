"""Calibrating and tracking from a user's own loop."""

import queue
import runpy
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from calibration.sittings import FIVE_PX, FOUR_DEGREES_PX, seen_at
from rendered_sitter import GRID_PX, SCREEN_MM, SCREEN_PX

import gazeline
from gazeline.errors import GazelineError
from gazeline.procedures import camera_tracker
from gazeline.spreadsheets import read_sheet

SCREEN = gazeline.Screen(SCREEN_PX, SCREEN_MM)
EXAMPLE = Path(__file__).parents[2] / "examples" / "pygame_gaze.py"


class Webcam:
    """Gives the pictures that it is handed. `show` returns when the tracker has dealt with them."""

    def __init__(self):
        self._pictures = queue.Queue()

    def __iter__(self):
        while (picture := self._pictures.get()) is not None:
            yield picture
            self._pictures.task_done()

    def show(self, *pictures):
        for picture in pictures:
            self._pictures.put(picture)
        with self._pictures.all_tasks_done:
            assert self._pictures.all_tasks_done.wait_for(lambda: not self._pictures.unfinished_tasks, 120)

    def close(self):
        self._pictures.put(None)


@pytest.mark.parametrize("timed", [False, True], ids=["photos", "video"])
def test_frames_and_targets_give_a_calibration(timed):
    calibrator = gazeline.Calibrator()
    for second, target in enumerate(FIVE_PX):
        if timed:
            for late_s in 0, 0.1, 0.2:
                calibrator.add(seen_at(*FIVE_PX[second - 1]), target, second + late_s)
        calibrator.add(seen_at(*target), target, second + 0.8 if timed else None)
    estimator = gazeline.GazeEstimator(calibration=calibrator.fit(SCREEN).calibration)
    assert estimator(seen_at(*GRID_PX[3])).screen_px[0] == pytest.approx(GRID_PX[3], abs=FOUR_DEGREES_PX)
    with pytest.raises(GazelineError, match="1200, 40 is not on a screen"):
        calibrator.fit(gazeline.Screen.guess((800, 600)))


def test_the_latest_gaze_never_waits_for_the_camera_and_goes_stale(tmp_path):
    webcam, table = Webcam(), tmp_path / "gaze.csv"
    table.write_text("yesterday's sitting")
    with gazeline.CameraTracker(webcam, table) as tracker, closing(webcam):
        assert tracker.latest() is None
        webcam.show(seen_at(*FIVE_PX[0]))
        sample = tracker.latest(np.inf)
        assert (sample.status, sample.point_px, tracker.latest(0)) == ("ok", None, None)
        webcam.show(np.zeros((480, 640, 3), np.uint8))
        assert read_sheet(table, ["status"]).texts("status") == ["ok", "no_face"]
        with pytest.raises(GazelineError, match="no frames were collected"):
            tracker.calibrate(SCREEN)
    assert not tracker.running and (tmp_path / "gaze.csv.earlier1").read_text() == "yesterday's sitting"


def test_a_failure_on_the_thread_reaches_the_program(tmp_path):
    with pytest.raises(GazelineError, match="uint8"), gazeline.CameraTracker([np.zeros((9, 9))]) as tracker:
        tracker.wait()
    with pytest.raises(GazelineError, match="uint8"):
        tracker.latest()
    with pytest.raises(GazelineError, match=r"gone\.mp4"), gazeline.CameraTracker(tmp_path / "gone.mp4") as tracker:
        tracker.wait()


def test_the_pygame_example_calibrates_draws_and_records(tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame = pytest.importorskip("pygame")
    webcam, opened, rings = Webcam(), threading.Event(), []

    def read_frames(source):
        while not opened.wait(0.05):
            yield gazeline.Frame(seen_at(*GRID_PX[0]), source, 0, time.time())
        for index, picture in enumerate(webcam, 1):
            yield gazeline.Frame(picture, source, index, time.time())

    def where(colour):
        pixels = np.argwhere((pygame.surfarray.array3d(pygame.display.get_surface())[::2, ::2] == colour).all(2))
        return 2 * pixels.mean(0) if len(pixels) else None

    def flip():
        """The sitter looks at the dot that is drawn, and without one to the right."""
        opened.set()
        dot_px = where((0x1C, 0x23, 0x30))
        rings.append(where((0, 0x72, 0xB2)))
        target = GRID_PX[5] if dot_px is None else GRID_PX[np.linalg.norm(GRID_PX - dot_px, axis=1).argmin()]
        webcam.show(*[seen_at(*target)] * 2)

    set_mode, close = pygame.display.set_mode, gazeline.CameraTracker.close
    monkeypatch.setattr(pygame.display, "set_mode", lambda *_: set_mode(SCREEN_PX))
    monkeypatch.setattr(pygame.display, "flip", flip)
    monkeypatch.setattr(camera_tracker, "read_frames", read_frames)
    monkeypatch.setattr(gazeline.CameraTracker, "close", lambda self: (webcam.close(), close(self)))
    monkeypatch.setattr(gazeline.CameraTracker.latest, "__defaults__", (np.inf,))  # however busy the machine is
    options = "--inches", "18.8", "--dot-s", "0", "--trial-s", "0", "--record", str(tmp_path / "gaze.csv")
    monkeypatch.setattr(sys, "argv", ["example", *options])
    runpy.run_path(str(EXAMPLE), run_name="__main__")

    assert rings[-1] == pytest.approx(GRID_PX[5], abs=FOUR_DEGREES_PX)
    markers, rows = read_sheet(tmp_path / "gaze.markers.csv", ["marker"]), read_sheet(tmp_path / "gaze.csv", ["time_s"])
    assert markers.texts("marker") == ["trial 1", "end", "trial 2", "end"]
    in_trials = rows.numbers("time_s") > markers.numbers("time_s")[0]
    assert np.isfinite(rows.numbers("screen_x_px", optional=True)).tolist() == in_trials.tolist()
    assert in_trials.sum() == 4
