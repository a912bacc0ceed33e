import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest
from media.clips import quadrants
from media.webcam import FakeWebcam

from gazeline.errors import GazelineError
from gazeline.media.inputs import read_frames


def test_a_slow_reader_gets_the_newest_frame(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", webcam := FakeWebcam())
    frames = read_frames("camera:0")
    first = next(frames)
    webcam.wait_for_frames(20)
    second = next(frames)
    assert second.index >= first.index + 19
    assert (second.rgb == quadrants()).all()
    assert webcam.grabbed_at_s[second.index - 1] < second.time_s < webcam.grabbed_at_s[second.index] + 60
    frames.close()
    assert webcam.released.wait(30)


def test_the_driver_gives_the_time_of_capture(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", webcam := FakeWebcam(frames=1, driver_delay_s=0.3))
    assert next(read_frames("camera:0")).time_s == pytest.approx(webcam.grabbed_at_s[0] - 0.3, abs=0.1)


def test_an_unplugged_camera_ends_with_an_error(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", FakeWebcam(frames=3))
    frames = []
    with pytest.raises(GazelineError, match="camera:2: the camera stopped"):
        frames.extend(read_frames("camera:2"))
    assert frames[-1].index == 2


def test_the_camera_is_opened_on_the_main_thread_whichever_reads_it(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", webcam := FakeWebcam(frames=1))
    with ThreadPoolExecutor(1) as reader:
        assert reader.submit(next, read_frames("camera:0")).result().index == 0
    assert webcam.opened_on is threading.main_thread()
