"""Frame rate and delay of the live page in headless Chromium, and the time that a calibration takes.

python benchmarks/live.py [--size 640x480] [--seconds 20] [--model NAME|FILE]
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import sync_playwright
from skimage import data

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


def watch_page(url: str, clip: Path, seconds: float) -> dict[str, float]:
    """Calibrated, recording and showing the preview: the page's busiest state."""
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    flags += ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    flags += [f"--use-file-for-fake-video-capture={clip}"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.add_init_script(LISTENER)
        page.goto(url)
        page.locator("#record").click()
        page.wait_for_timeout(2000)
        page.evaluate("results.length = 0")
        page.wait_for_timeout(1000 * seconds)
        arrived_s, captured_s, has_dot = np.array(page.evaluate("results")).T
        page.locator("#record").click()
        with page.expect_download():
            page.get_by_role("link", name="Table").click()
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
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        figures = {f"calibrate_{9 * n}_photos_s": time_calibration(images, n, folder, args.model) for n in (1, 10)}
        write_clip(images, folder / "clip.y4m")
        command = [sys.executable, "-c", "from gazeline.cli.app import main; main()", "live", "--no-browser"]
        command += ["--port", "0", "--calibration", str(folder / "calibration.json")]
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
