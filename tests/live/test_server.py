import errno
import json
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pytest
from live.clients import BLANK, ask, documented, frame, get, page_socket, running_live, socket_to
from media.clips import read_csv
from rendered_sitter import looking_at
from websockets.exceptions import ConnectionClosed, InvalidStatus

import gazeline
from gazeline.calibration.stored import Calibration
from gazeline.errors import GazelineError, UsageError
from gazeline.live.guard import origin_of
from gazeline.live.messages import MAX_MESSAGE_BYTES
from gazeline.live.server import LiveServer
from gazeline.tables.schema import COLUMNS
from gazeline.tables.sinks import TableWriter

SITE = "https://lab.example"


@pytest.fixture
def server(serve):
    return serve(origins=[SITE])


@pytest.fixture
def page(server):
    with page_socket(server.url) as socket:
        yield socket


def test_a_slow_reader_gets_the_newest_rows_with_their_time_of_capture(server, page):
    with socket_to(server.url, "rows") as reader, socket_to(server.url, "rows?push") as logger:
        for number in range(20):
            ask(page, frame(time_s=100 + number))
            assert json.loads(logger.recv(30))[0]["frame"] == number
        ask(page, frame(looking_at((1200, 360)), time_s=123.456))
        (row,) = ask(reader, "next")
    assert tuple(row) == COLUMNS
    assert (row["frame"], row["time_s"], row["status"], row["screen_x_px"]) == (20, 123.456, "ok", None)
    assert row["yaw_deg"] > 10


def test_the_documented_reader_runs(server, page, capsys):
    code = documented("python", "import json").replace("8765/", server.url.split(":")[-1])
    reader = threading.Thread(target=exec, args=(code, {}), daemon=True)
    reader.start()
    while reader.is_alive():
        ask(page, frame(time_s=5))
    assert capsys.readouterr().out == "5.0 None None\n" * 10


def test_another_site_cannot_open_a_socket_and_is_named_once(server, said):
    others = ["http://lab.example", f"{SITE}:8443", f"{SITE}.test", "http://127.0.0.1:1", "null"]
    for path, origin in [(path, origin) for path in ("rows", "markers") for origin in others] + [("page", SITE)]:
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(server.url, path, origin=origin).__enter__()
    with page_socket(server.url):
        assert [line.split()[1].rstrip(":") for line in said] == [*others[:4], "a", SITE]


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        ("http://LOCALHOST:8000/task/index.html?id=3", "http://localhost:8000"),
        (" https://lab.example:443/ ", SITE),
        ("https://bücher.example", "https://xn--bcher-kva.example"),
        ("http://[::1]:8000", "http://[::1]:8000"),
    ],
)
def test_an_address_is_read_as_browsers_spell_its_site(typed, origin):
    assert origin_of(typed) == origin


@pytest.mark.parametrize("typed", ["*", "null", "lab.example", "https://*.example", "file:///a.html", "http://a:b", ""])
def test_what_is_not_one_site_cannot_be_allowed(typed):
    with pytest.raises(UsageError, match="one site"):
        origin_of(typed)


def test_no_other_site_can_fetch_or_frame_anything(server, page):
    name = ask(page, {"type": "record"})["recording"]["name"]
    ask(page, frame())
    ask(page, {"type": "stop"})
    table = server.url + f"download/{name}/gaze.csv"
    assert get(table).status_code == 200
    assert get(table.replace(name, "%2e%2e")).status_code == 404
    for headers in ({"Host": "example.com"}, {"Origin": SITE}, {"Sec-Fetch-Site": "same-site"}):
        assert get(table, **headers).status_code == 403
    assert "frame-ancestors 'none'" in get(server.url).headers["Content-Security-Policy"]
    assert get(server.url + "..%2fserver.py").status_code == 404


def test_malformed_messages_are_refused_and_the_server_goes_on(page):
    request = {"type": "calibrate", "screen_px": [800, 600], "screen_mm": [400, 300], "lens_px": [0, 0]}
    request |= {"targets": [], "fresh_targets": []}
    frames = [b"", b"short", frame()[:-1], frame(time_s=float("nan")), frame(BLANK[:2])]
    commands = ["{", "[" * 9000, " " * 20_000, "7", {"type": "dance"}, {"type": "calibrate"}, request]
    commands += [request | {"screen_px": [10**400, 1]}, request | {"targets": ["a"]}, request | {"screen_mm": None}]
    commands += [{"type": "choose", "name": "nobody's"}, {"type": "view", "inches": 0}, {"type": "stop", "now": 1}]
    assert {ask(page, message)["type"] for message in frames + commands} == {"error"}
    ask(page, {"type": "collect"})
    request["targets"] = [{"x_px": 1, "y_px": 1, "start_s": 0, "end_s": 1}]
    assert "no face" in ask(page, request)["message"]
    assert ask(page, frame())["row"]["status"] == "no_face"


def test_an_oversized_message_ends_only_its_connection(server, page):
    with pytest.raises(ConnectionClosed):
        ask(page, bytes(MAX_MESSAGE_BYTES + 1))
    with socket_to(server.url, "page") as again:
        again.recv(30)
        assert ask(again, frame())["type"] == "frame"


def test_a_new_tab_takes_over_and_the_recording_goes_on(server, page):
    ask(page, {"type": "record"})
    ask(page, frame())
    with socket_to(server.url, "page") as second:
        assert json.loads(second.recv(30))["recording"]["frames"] == 1
        assert ask(second, frame())["recording"]["frames"] == 2
    with pytest.raises(ConnectionClosed, match="4000"):
        page.recv(30)


@pytest.mark.parametrize(
    ("origin_mm", "light", "hint"),
    [
        ((0, -10, 520), 1, None),
        ((0, -10, 520), 0.18, "Too dark"),
        ((0, -10, 1300), 1, "Move closer"),
        ((230, -10, 780), 0, "Too dark"),
        ((0, -140, 560), 1, "Move to the middle"),
    ],
)
def test_hints(page, origin_mm, light, hint):
    shown = ask(page, frame((looking_at((640, 360), origin_mm) * light).astype(np.uint8)))["hint"]
    assert shown.startswith(hint) if hint else shown is None


def test_calibrations_of_the_first_release_and_from_a_look_at_the_lens_are_described(serve):
    released = Calibration.load(Path(__file__).parents[1] / "stored" / "0.2.0" / "calibration.json")
    for calibration in released, replace(released, screen=None, error=None):
        with page_socket(serve(calibration).url) as page:
            shown = ask(page, {"type": "record"})["calibration"]
            ask(page, frame(np.zeros((*calibration.setup.camera.size_wh[::-1], 3), np.uint8)))
            files = ask(page, {"type": "stop"})["recordings"][0]["files"]
        assert shown["conflict"] is None
        assert "calibration.json" in files
        assert {shown["can_check"], bool(shown["grade"]), "heat-map.png" in files} == {bool(calibration.screen)}


def test_a_port_in_use_is_named(server):
    with pytest.raises(GazelineError, match="--port"):
        LiveServer(None, httpx.URL(server.url).port)


def test_markers_are_checked_and_kept_only_during_a_recording(server, page, folder, said):
    now_s = time.time()
    with socket_to(server.url, "markers", origin=SITE) as markers:
        assert ask(markers, {"marker": "early"}) == {"recorded": False}
        assert "press Record" in said[0]
        name = ask(page, {"type": "record"})["recording"]["name"]
        wrong = ["cat", {"marker": " "}, {"marker": "a" * 1001}, {"marker": "a", "time_s": 1000 * now_s}, {"name": "a"}]
        assert all("error" in ask(markers, message) for message in wrong)
        assert ask(markers, {"marker": 7, "time_s": now_s - 1}) == {"recorded": True}
        # A page that is closing reads no answers.
        for number in range(10):
            markers.send(json.dumps({"marker": f"trial {number}"}))
    while ask(page, frame())["recording"]["markers"] < 11:
        assert time.time() < now_s + 60
    lines = [line.split(",") for line in (folder / name / "gaze.markers.csv").read_text().splitlines()]
    assert [name for name, _ in lines] == ["marker", "7", *(f"trial {number}" for number in range(10))]
    assert float(lines[1][1]) == pytest.approx(now_s - 1, abs=1e-5)
    assert now_s < float(lines[2][1]) <= float(lines[-1][1]) < time.time()


def test_markers_serve_as_the_trials_of_a_summary(server, page, folder, tmp_path):
    start_s = time.time()
    ask(page, {"type": "record"})
    with socket_to(server.url, "markers") as markers:
        for second, (name, x_px) in enumerate([("cat", 0), ("dog", 1280)]):
            ask(markers, {"marker": name, "time_s": start_s + second})
            picture = looking_at((x_px, 360))
            for number in range(10):
                ask(page, frame(picture, start_s + second + number / 10))
    ask(page, {"type": "stop"})
    # One that was stopped before its first frame is no obstacle.
    ask(page, {"type": "record"})
    ask(page, {"type": "stop"})
    gazeline.summarize([folder], tmp_path / "results", markers=True)
    cat, dog = read_csv(tmp_path / "results" / "trials.csv")
    assert [(trial["trial"], trial["first_look"]) for trial in (cat, dog)] == [("cat", "left"), ("dog", "right")]
    assert [float(cat["left_s"]), float(dog["right_s"])] == pytest.approx([1, 1], abs=0.2)


def test_time_without_frames_at_the_end_is_a_gap(page, monkeypatch):
    ask(page, {"type": "record"})
    ask(page, frame(looking_at((1200, 360))))
    monotonic = time.monotonic
    monkeypatch.setattr("gazeline.live.recording.time", type("Later", (), {"monotonic": lambda: monotonic() + 600}))
    [recording] = ask(page, {"type": "stop"})["recordings"]
    assert "the longest gap lasts 60" in recording["problems"][1]


def test_a_full_disk_ends_the_recording_and_rows_go_on(page, folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    ask(page, {"type": "record"})
    ask(page, frame())
    monkeypatch.setattr(TableWriter, "append", full)
    assert ask(page, frame())["recording"] is None
    state = ask(page, {"type": "cancel"})
    assert "No space left" in state["notices"][-1]["text"]
    assert (state["recordings"][0]["frames"], len(next(folder.glob("*/gaze.csv")).read_text().splitlines())) == (1, 2)


def test_a_renamed_recording_is_listed_and_a_damaged_one_passed_over(server, page, folder):
    for name in "Zoë #1", "damaged":
        made = ask(page, {"type": "record"})["recording"]["name"]
        ask(page, frame())
        ask(page, {"type": "stop"})
        (folder / made).rename(folder / name)
    (folder / "damaged" / "recording.json").write_text("{")
    assert [one["name"] for one in ask(page, {"type": "cancel"})["recordings"]] == ["Zoë #1"]
    assert get(server.url + "download/Zo%C3%AB%20%231/gaze.csv").text.startswith("source,")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_allows_a_site_and_finishes_a_recording_at_ctrl_c(tmp_path):
    with running_live(tmp_path, "--allow-origin", f"{SITE}/task.html") as (process, url):
        with page_socket(url) as page, socket_to(url, "markers", origin=SITE) as markers:
            ask(page, {"type": "record"})
            ask(page, frame())
            assert ask(markers, {"marker": "cat"})["recorded"]
        process.send_signal(signal.SIGINT)
        said = process.stdout.read()
        assert process.wait() == 0
    [kept] = (tmp_path / "gazeline-recordings").iterdir()
    assert f"saved {kept}; the participant's eyes were never seen" in said
    assert "no_face" in (kept / "gaze.csv").read_text()
    assert kept.stat().st_mode & 0o077 == 0
