"""With real inlets and outlets. Everything is sent to 127.0.0.1, on ports and under a session id of the tests' own."""

import configparser
import os
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from live.clients import ask, documented, frame, page_socket, running_live
from media.clips import read_csv, write_video
from media.webcam import FakeWebcam
from predict import conftest
from rendered_sitter import looking_at

from gazeline.errors import GazelineError
from gazeline.live import lsl as link

run = conftest.run

CONFINED = {
    "ports": {"ipv6": "disable"},
    "multicast": {"resolvescope": "machine", "listenaddress": "127.0.0.1", "addressesoverride": "{127.0.0.1}"},
    "lab": {"knownpeers": "{127.0.0.1}"},
    "log": {"level": "-3"},
}


@pytest.fixture(scope="module", autouse=True)
def lsl(tmp_path_factory):
    assert "pylsl" not in sys.modules, "liblsl may have read another configuration already"
    # Strictly, and before any socket is opened: a line that liblsl cannot parse leaves it at its defaults.
    config = configparser.ConfigParser(delimiters="=", comment_prefixes=";")
    config.read_string(text := link.LOOPBACK_CONFIG.read_text())
    assert {name: dict(config[name]) for name in config.sections()} == CONFINED
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = min(spare.getsockname()[1], 65_000)
    text = text.replace("[ports]", f"[ports]\nMulticastPort = {port}\nBasePort = {port + 1}\nPortRange = 8")
    path = tmp_path_factory.mktemp("lsl") / "lsl_api.cfg"
    path.write_text(text.replace("[lab]", "[lab]\nSessionID = gazeline-tests"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LSLAPICFG", str(path))
        yield link.load_pylsl()


def gaze_inlet(lsl):
    [info] = lsl.resolve_byprop("type", "Gaze", timeout=120)
    assert info.session_id() == "gazeline-tests"
    inlet = lsl.StreamInlet(info, recover=False)
    inlet.open_stream(60)
    return inlet


def pull(lsl, inlet):
    """A sample by its channels' labels, with its stamp as Unix time."""
    values, stamp_s = inlet.pull_sample(60)
    unix_s = stamp_s + max(time.time() - lsl.local_clock() for _ in range(9))
    return dict(zip([name for name, *_ in link.CHANNELS], values, strict=True)) | {"time_s": unix_s}


def send_documented_marker():
    """Returns the outlet, which has sent "cat"."""
    exec(documented("python", "import pylsl").replace("(30)", "(120)"), names := {})
    return names["markers"]


def wait_for_lines(path, count):
    deadline_s = time.time() + 60
    while not (path.exists() and len(path.read_text().splitlines()) > count):
        assert time.time() < deadline_s
        time.sleep(0.02)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_live_publishes_gaze_stamped_at_capture_and_records_markers(lsl, tmp_path):
    with running_live(tmp_path, "--lsl") as (process, url), page_socket(url) as page:
        inlet = gaze_inlet(lsl)
        info = inlet.info(60)
        name = ask(page, {"type": "record"})["recording"]["name"]
        captured_s = time.time() - 5
        row = ask(page, frame(looking_at((1200, 360)), captured_s))["row"]
        ask(page, frame(time_s=captured_s + 1))
        seen, blank = pull(lsl, inlet), pull(lsl, inlet)

        outlet = send_documented_marker()
        outlet.push_sample(["end"], lsl.local_clock() + 100)
        sent_s = time.time()
        wait_for_lines(markers := tmp_path / "gazeline-recordings" / name / "gaze.markers.csv", 2)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0

    assert (info.name(), info.nominal_srate(), info.channel_format()) == ("gazeline", 0, lsl.cf_double64)
    assert info.get_channel_labels() == list(seen)[:-1]
    assert info.get_channel_types()[:3] == ["ScreenX", "ScreenY", "DirectionX"]
    assert seen["time_s"] == pytest.approx(captured_s, abs=0.005)
    assert seen["yaw_deg"] == row["yaw_deg"] > 10
    assert np.isnan([seen["screen_x_px"], blank["yaw_deg"]]).all()
    assert (seen["frame"], blank["frame"]) == (0, 1)
    cat, end = read_csv(markers)
    assert (cat["marker"], end["marker"]) == ("cat", "end")
    assert [float(cat["time_s"]), float(end["time_s"])] == pytest.approx([sent_s, sent_s + 100], abs=1)


def test_predict_publishes_a_camera_and_keeps_markers_beside_the_table(lsl, run, tmp_path, monkeypatch):
    webcam = FakeWebcam(looking_at((1200, 360)), driver_delay_s=0.3)
    grab, done = webcam.grab, threading.Event()
    monkeypatch.setattr(webcam, "grab", lambda: not done.wait(0.2) and grab())
    monkeypatch.setattr(cv2, "VideoCapture", webcam)
    (markers := tmp_path / "gaze.markers.csv").write_text("of an earlier run")

    def experiment():
        try:
            sample = pull(lsl, gaze_inlet(lsl))
            outlet = lsl.StreamOutlet(lsl.StreamInfo("codes", "Markers", 1, 0, "float32", "codes"))
            assert outlet.wait_for_consumers(120)
            outlet.push_sample([12])
            wait_for_lines(markers, 1)
            return sample
        finally:
            done.set()

    with ThreadPoolExecutor(1) as pool:
        sample = pool.submit(experiment)
        run("camera:0", "--lsl", "-o", "gaze.csv")
    sample, rows = sample.result(), read_csv(tmp_path / "gaze.csv")
    [row] = [row for row in rows if int(row["frame"]) == sample["frame"]]
    assert sample["time_s"] == pytest.approx(float(row["time_s"]), abs=0.005)
    assert sample["time_s"] < webcam.grabbed_at_s[int(row["frame"])] - 0.25
    assert sample["yaw_deg"] == float(row["yaw_deg"])
    [marker] = read_csv(markers)
    assert marker["marker"] == "12"
    assert float(marker["time_s"]) > sample["time_s"]
    assert (tmp_path / "gaze.markers.csv.earlier1").read_text() == "of an earlier run"


def test_a_video_is_played_at_its_own_pace_with_markers_on_its_clock(lsl, run, tmp_path, monkeypatch):
    write_video(tmp_path / "clip.mp4", [looking_at((1200, 360))] * 4, rate=5)
    monkeypatch.setattr("gazeline.live.relay._READER_WAIT_S", 120)

    def experiment():
        outlet = lsl.StreamOutlet(lsl.StreamInfo("task", "Markers", 1, 0, "string", "task"))
        assert outlet.wait_for_consumers(120)
        inlet = gaze_inlet(lsl)
        _, first_s = inlet.pull_sample(60)
        outlet.push_sample(["cat"], first_s + 0.3)
        return [inlet.pull_sample(60)[1] - first_s for _ in range(3)], lsl.local_clock() - first_s

    with ThreadPoolExecutor(1) as pool:
        heard = pool.submit(experiment)
        assert run("clip.mp4", "--lsl", "-o", "gaze.csv").status == 0
    stamps_s, elapsed_s = heard.result()
    assert stamps_s == pytest.approx([0.2, 0.4, 0.6], abs=0.005)
    assert elapsed_s > 0.59
    assert float(read_csv(tmp_path / "gaze.markers.csv")[0]["time_s"]) == pytest.approx(0.3, abs=0.005)


def test_photos_and_studies_are_refused(run):
    cv2.imwrite("a.png", np.zeros((64, 64, 3), np.uint8))
    assert run("a.png", "--lsl").status == 2
    assert run("a.png", "--lsl", "-o", "study/").status == 2


def test_without_the_users_own_configuration_streams_stay_on_this_computer(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "_OWN_CONFIGS", [tmp_path / "lsl_api.cfg"])
    monkeypatch.delenv("LSLAPICFG")
    link.load_pylsl()
    assert os.environ["LSLAPICFG"] == str(link.LOOPBACK_CONFIG)
    monkeypatch.setenv("LSLAPICFG", str(tmp_path / "mistyped.cfg"))
    with pytest.raises(GazelineError, match="no such file"):
        link.load_pylsl()
