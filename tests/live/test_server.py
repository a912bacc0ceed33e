import json
import re
import signal
import struct
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import numpy as np
import pytest
from rendered_sitter import looking_at
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from gazeline.errors import GazelineError
from gazeline.live.messages import MAX_MESSAGE_BYTES
from gazeline.live.server import LiveServer
from gazeline.tables.schema import COLUMNS

BLANK = np.full((64, 64, 3), 128, np.uint8)


def frame(image_rgb=BLANK, time_s=1.8e9):
    height, width, _ = image_rgb.shape
    return struct.pack("<dII", time_s, width, height) + np.dstack([image_rgb, image_rgb[..., 0]]).tobytes()


def socket_to(url, path, **options):
    return connect(url.replace("http", "ws") + path, proxy=None, **options)


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False)


def ask(socket, message):
    socket.send(json.dumps(message) if isinstance(message, dict) else message)
    return json.loads(socket.recv(30))


@pytest.fixture
def page(server):
    with socket_to(server.url, "page") as socket:
        assert json.loads(socket.recv(30))["type"] == "state"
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
    docs = (Path(__file__).parents[2] / "docs" / "live.md").read_text("utf-8")
    code = re.search(r"```python\n(import json.*?)```", docs, re.S)[1].replace("8765/", server.url.split(":")[-1])
    reader = threading.Thread(target=exec, args=(code, {}), daemon=True)
    reader.start()
    while reader.is_alive():
        ask(page, frame(time_s=5))
    assert capsys.readouterr().out == "5.0 None None\n" * 10


@pytest.mark.parametrize("path", ["page", "rows"])
@pytest.mark.parametrize("origin", ["https://example.com", "http://127.0.0.1:1", "null"])
def test_another_site_cannot_open_a_socket(server, path, origin):
    with pytest.raises(InvalidStatus, match="403"):
        socket_to(server.url, path, origin=origin).__enter__()


def test_another_site_cannot_fetch_or_frame_anything(server, page):
    ask(page, {"type": "record"})
    ask(page, {"type": "stop"})
    table = server.url + "download/gaze.csv"
    assert get(table).status_code == 200
    for headers in ({"Host": "example.com"}, {"Origin": "https://example.com"}, {"Sec-Fetch-Site": "same-site"}):
        assert get(table, **headers).status_code == 403
    assert "frame-ancestors 'none'" in get(server.url).headers["Content-Security-Policy"]
    assert get(server.url + "..%2fserver.py").status_code == 404


def test_malformed_messages_are_refused_and_the_server_goes_on(page):
    request = {"type": "calibrate", "screen_px": [800, 600], "screen_mm": [400, 300], "lens_px": [0, 0]}
    request |= {"targets": [], "fresh_targets": []}
    frames = [b"", b"short", frame()[:-1], frame(time_s=float("nan")), frame(BLANK[:2])]
    commands = ["{", "[" * 9000, " " * 20_000, "7", {"type": "dance"}, {"type": "calibrate"}, request]
    commands += [request | {"screen_px": [10**400, 1]}, request | {"targets": ["a"]}, request | {"screen_mm": None}]
    assert {ask(page, message)["type"] for message in frames + commands} == {"error"}
    ask(page, {"type": "collect"})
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


def test_a_port_in_use_is_named(server, session):
    with pytest.raises(GazelineError, match="--port"):
        LiveServer(session, httpx.URL(server.url).port)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_serves_and_keeps_a_recording_that_was_not_downloaded():
    command = [sys.executable, "-c", "from gazeline.cli.app import main; main()", "live", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            with socket_to(url, "page") as page:
                page.recv(30)
                ask(page, {"type": "record"})
                ask(page, frame())
        finally:
            process.send_signal(signal.SIGINT)
        kept = Path(process.stdout.read().split("kept at ")[1].strip())
    assert process.returncode == 0
    assert "no_face" in kept.read_text()
    kept.unlink()
