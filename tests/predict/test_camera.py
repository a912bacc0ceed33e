import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import pytest
from media.clips import read_csv
from media.webcam import FakeWebcam
from predict.footage import limit_file_size, portrait, wait_until

import gazeline

WITH_FAKE_WEBCAM = (
    "import cv2; from media.webcam import FakeWebcam; from predict.footage import portrait; "
    "cv2.VideoCapture = FakeWebcam(portrait()); from gazeline.cli.app import main; main()"
)


@pytest.fixture
def start():
    processes = []

    def start(*arguments, **options):
        paths = [str(Path(__file__).parents[1]), *sys.path]
        command = [sys.executable, "-c", WITH_FAKE_WEBCAM, "predict", "camera:0", *arguments]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen(command, 0, env=environment, **pipes, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_a_missing_camera_is_one_line(run):
    result = run("camera:999", "-o", "a.csv")
    assert result.status == 1
    assert result.errors == ["gazeline: camera:999: no such camera, or it is in use, or access to it is denied"]
    assert not list(Path().iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can shrink a pipe")
def test_a_slow_reader_of_standard_output_gets_fresh_rows(start):
    process = start()
    first = json.loads(process.stdout.readline())
    assert (first["source"], first["status"]) == ("camera:0", "ok")
    time.sleep(1)
    woke_s = time.time()
    rows = [json.loads(process.stdout.readline()) for _ in range(3)]
    # One row waited in the pipe. Without dropping, hundreds would.
    assert rows[0]["time_s"] < woke_s <= rows[2]["time_s"] + 0.5
    assert rows[2]["frame"] > first["frame"] + 10
    process.stdout.close()
    process.wait(60)
    assert process.stderr.read() == b""
    process.stdout = None


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_recording_saves_it(start, tmp_path, stop):
    process = start("-o", tmp_path / "a.csv", "--overlay", tmp_path / "a.mp4", "--smooth")
    wait_until(lambda: any(path.read_bytes().count(b"\n") > 5 for path in tmp_path.glob(".a.csv*")))
    process.send_signal(stop)
    assert process.wait(60) == 0
    times_s = [float(row["time_s"]) for row in read_csv(tmp_path / "a.csv")]
    drawn_s = [frame.time_s for frame in gazeline.read_frames(tmp_path / "a.mp4")]
    assert len(times_s) >= 5
    assert drawn_s == pytest.approx([time_s - times_s[0] for time_s in times_s], abs=1e-4)


def test_a_full_disk_keeps_the_recording_so_far(start, tmp_path):
    process = start("-o", tmp_path / "a.csv", preexec_fn=limit_file_size)
    assert b"the rows so far are in a.csv.unfinished1" in process.communicate(timeout=180)[1]
    assert process.returncode == 1
    assert len(read_csv(tmp_path / "a.csv.unfinished1")) > 20
    assert not (tmp_path / "a.csv").exists()


def test_an_unplugged_camera_keeps_its_rows(run, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", FakeWebcam(portrait(), frames=3))
    assert run("camera:0", "-o", "a.csv").status == 1
    assert read_csv(Path("a.csv"))[-1]["frame"] == "2"
