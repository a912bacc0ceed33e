"""Talking to the live server as its page and other programs do."""

import json
import re
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from websockets.sync.client import connect

BLANK = np.full((64, 64, 3), 128, np.uint8)
GAZELINE = [sys.executable, "-c", "from gazeline.cli.app import main; main()"]


def documented(language, start):
    """The block of docs/live.md that starts with these words."""
    docs = (Path(__file__).parents[2] / "docs" / "live.md").read_text("utf-8")
    return re.search(rf"```{language}\n({re.escape(start)}.*?)```", docs, re.S)[1]


def frame(image_rgb=BLANK, time_s=1.8e9):
    height, width, _ = image_rgb.shape
    return struct.pack("<dII", time_s, width, height) + np.dstack([image_rgb, image_rgb[..., 0]]).tobytes()


def socket_to(url, path, **options):
    return connect(url.replace("http", "ws") + path, proxy=None, **options)


@contextmanager
def page_socket(url):
    with socket_to(url, "page") as socket:
        assert json.loads(socket.recv(60))["type"] == "state"
        yield socket


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False)


def ask(socket, message):
    """The answer; for a frame, not the news that may come before it."""
    socket.send(json.dumps(message) if isinstance(message, dict) else message)
    answer = json.loads(socket.recv(60))
    is_frame = isinstance(message, bytes) and message
    return json.loads(socket.recv(60)) if is_frame and answer["type"] == "state" else answer


@contextmanager
def running_live(folder, *options):
    """The command, and its address."""
    command = [*GAZELINE, "live", "--port", "0", "--no-browser", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        finally:
            process.kill()
