"""Frame rate and delay of the live page in headless Chromium, and the time that a calibration takes.

python benchmarks/live.py [--size 640x480] [--seconds 20] [--model NAME|FILE]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import httpx
import numpy as np
from skimage import data
from websockets.sync.client import connect

import gazeline
from gazeline.geometry.angles import unit
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

SCREEN = gazeline.Screen((1920, 1080), (480, 270))
SEAT_MM = np.array([0.0, 0, 560])
TARGETS_PX = [(x, y) for y in (90, 540, 990) for x in (120, 960, 1800)]

# Notes each result's arrival, its frame's time of capture, and whether it has a screen point.
LISTENER = """
window.results = [];
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.addEventListener("message", ({ data }) => {
      const { type, time_s, dot } = JSON.parse(data);
      if (type === "frame") results.push([(performance.timeOrigin + performance.now()) / 1000, time_s, +!!dot]);
    });
  }
};
"""


def time_calibration(images: list[np.ndarray], repeats: int, folder: Path, model: str | None) -> float:
    photos = folder / f"photos-{repeats}"
    photos.mkdir()
    lines = ["source,x_px,y_px"]
    for number, (image, (x, y)) in enumerate(list(zip(images, TARGETS_PX, strict=True)) * repeats):
        cv2.imwrite(str(photos / f"{number}.jpg"), image[..., ::-1])
        lines.append(f"{number}.jpg,{x},{y}")
    (folder / "targets.csv").write_text("\n".join(lines))
    calibrate, start_s = gazeline.calibrate, time.perf_counter()
    calibrate(photos, folder / "targets.csv", SCREEN, model=model).calibration.save(folder / "calibration.json")
    return time.perf_counter() - start_s


def write_clip(images: list[np.ndarray], path: Path) -> None:
    height, width, _ = images[0].shape
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{width} H{height} F30:1 Ip A1:1 C420jpeg\n".encode())
        for image in images:
            file.write((b"FRAME\n" + cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420).tobytes()) * 8)


@contextmanager
def chromium(clip: Path) -> Iterator[Callable[..., Any]]:
    """Yield a function that makes DevTools calls. Playwright would copy every frame that the page sends."""
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--window-size=1280,800", "--remote-debugging-port=0"]
    flags += ["--screen-info={{{}x{}}}".format(*SCREEN.size_px)]
    flags += ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    flags += [f"--use-file-for-fake-video-capture={clip}", f"--user-data-dir={clip.parent / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with subprocess.Popen(["chromium", *flags, "about:blank"], stderr=subprocess.PIPE, text=True) as browser:
        try:
            host = next(line for line in browser.stderr if "DevTools listening" in line).split("/")[2]
            tab = httpx.put(f"http://{host}/json/new", trust_env=False, timeout=60).json()
            with connect(tab["webSocketDebuggerUrl"], proxy=None) as socket:

                def call(method: str, **params: Any) -> Any:
                    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                    return next(reply["result"] for reply in map(json.loads, socket) if "id" in reply)

                yield call
        finally:
            browser.terminate()


def watch_page(url: str, clip: Path, seconds: float) -> dict[str, float]:
    """Calibrated, recording and showing the preview: the page's busiest state."""
    with chromium(clip) as call:

        def run(script: str) -> Any:
            answer = call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
            return answer["result"].get("value")

        call("Page.enable")
        call("Page.addScriptToEvaluateOnNewDocument", source=LISTENER)
        call("Page.navigate", url=url)
        deadline_s = time.monotonic() + 60
        while not run("window.results?.length > 30 && !record.disabled"):
            if time.monotonic() > deadline_s:
                sys.exit("the page got no results")
            time.sleep(0.5)
        run("record.click(); results.length = 0")
        time.sleep(seconds)
        arrived_s, captured_s, has_dot = np.array(run("results")).T
    median_ms, slow_ms = np.percentile(1000 * (arrived_s - captured_s), [50, 95])
    return {
        "frames_per_s": (len(arrived_s) - 1) / np.ptp(arrived_s),
        "capture_to_result_median_ms": median_ms,
        "capture_to_result_95th_percentile_ms": slow_ms,
        "share_with_screen_point": has_dot.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="640x480")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--model")
    args = parser.parse_args()

    head, camera = lift_portrait(data.astronaut()), gazeline.Camera.guess(*map(int, args.size.split("x")))
    gazes = unit(SCREEN.to_cam_mm(TARGETS_PX) - SEAT_MM)
    images = [render(head, Scene(HeadPose(np.eye(3), SEAT_MM), gaze, variety=0), camera).image_rgb for gaze in gazes]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        figures = {f"calibrate_{9 * n}_photos_s": time_calibration(images, n, folder, args.model) for n in (1, 10)}
        write_clip(images, folder / "clip.y4m")
        command = [sys.executable, "-c", "from gazeline.cli.app import main; main()", "live", "--no-browser"]
        command += ["--port", "0", "--calibration", str(folder / "calibration.json"), "-o", str(folder / "recordings")]
        command += ["--model", args.model] if args.model else []
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = next(word for word in server.stdout.readline().split() if word.startswith("http"))
                figures |= watch_page(url, folder / "clip.y4m", args.seconds)
            finally:
                server.terminate()
    print(json.dumps({name: round(float(value), 2) for name, value in figures.items()}, indent=2))


if __name__ == "__main__":
    main()
