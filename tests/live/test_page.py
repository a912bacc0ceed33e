"""The page in headless Chromium, with a rendered clip as its webcam. GAZELINE_SCREENSHOTS=DIR keeps pictures."""

import base64
import csv
import os
import re
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from rendered_sitter import SCREEN_MM, SCREEN_PX, looking_at

from gazeline.calibration.stored import Calibration
from gazeline.tables.schema import COLUMNS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH, so the live page is not tested")
expect.set_options(timeout=60_000)

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
RESTING_PX = (1000, 250)
BY_HAND = Path(__file__).with_name("by_hand.js").read_text()


def jpeg(target_px, head_yaw_deg=0):
    return cv2.imencode(".jpg", looking_at(target_px, head_yaw_deg=head_yaw_deg, seed=3)[..., ::-1])[1].tobytes()


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Someone staring at one point. Chromium loops it at 30 fps."""
    path = tmp_path_factory.mktemp("webcam") / "clip.mjpeg"
    path.write_bytes(jpeg(RESTING_PX) * 30)
    return path


@contextmanager
def opened(url, *flags, script=None):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, *flags])
        size = dict(zip(("width", "height"), SCREEN_PX, strict=True))
        page = browser.new_page(viewport=size, screen=size)
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        if script:
            page.add_init_script(script)
        page.goto(url)
        try:
            yield page
        finally:
            browser.close()
        assert faults == []


def webcam(clip):
    return (
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={clip}",
    )


def snapshot(page, name):
    if folder := os.environ.get("GAZELINE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path()


def centre_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def look_at(page, target_px, head_yaw_deg=0, frames=4):
    picture = base64.b64encode(jpeg(target_px, head_yaw_deg)).decode()
    page.evaluate("([picture, frames]) => lookLike(picture, frames)", [picture, frames])


def calibrate(page, at_each_target):
    page.emulate_media(reduced_motion="reduce")
    page.get_by_label("Screen diagonal").fill(f"{np.hypot(*SCREEN_MM) / 25.4:.2f}")
    page.get_by_role("button", name="Calibrate").click()
    expect(page.get_by_text("Follow the dot with your eyes")).to_be_visible()
    snapshot(page, "instructions")
    while (words := page.locator("#words-title").text_content()) != "One moment":
        if words:
            head_yaw_deg = 12 * (("right" in words) - ("left" in words))
        else:
            at_each_target(head_yaw_deg)
        page.evaluate("endPause()")


def read_table(page):
    with download(page, "Table").open(newline="") as file:
        return list(csv.DictReader(file))


def test_preview_recording_and_a_calibration_that_is_not_followed(server, clip):
    started_s = time.time()
    with opened(server.url, *webcam(clip), script=BY_HAND) as page:
        expect(page.locator("#hint")).to_have_text("Looking good")
        expect(page.locator("#rate")).to_have_text(re.compile(r"\d+ fps · \d+ ms"))
        assert page.evaluate("arrows.getContext('2d').getImageData(0, 0, 999, 999).data.includes(0xd0)")
        snapshot(page, "preview")
        page.locator("#record").click()
        expect(page.locator("#recorded")).to_have_text(re.compile(r"\d\d+ frames"))
        page.locator("#record").click()
        rows = read_table(page)

        calibrate(page, lambda _: page.evaluate("dwell(3)"))
        expect(page.locator("#calibration-note")).to_contain_text("does not follow the targets")
        expect(page.locator("#show")).to_be_disabled()
        snapshot(page, "refused")

    assert tuple(rows[0]) == COLUMNS
    assert {(row["status"], row["screen_x_px"]) for row in rows} == {("ok", "")}
    assert min(float(row["yaw_deg"]) for row in rows) > 5
    times_s = [float(row["time_s"]) for row in rows]
    assert started_s - 1 < times_s[0] < times_s[-1] < time.time() + 1
    assert times_s == sorted(set(times_s))


def test_calibration_gaze_dot_recording_and_downloads(server, clip):
    with opened(server.url, *webcam(clip), script=BY_HAND) as page:
        calibrate(page, lambda head_yaw_deg: look_at(page, centre_of(page.locator("#target")), head_yaw_deg))
        expect(page.locator("#toolbar")).to_be_visible()
        expect(page.locator("#toolbar")).to_contain_text("error on fresh targets")
        page.locator("#stage-record").click()
        look_at(page, RESTING_PX, frames=30)
        dot_px = centre_of(page.locator("#gaze"))
        snapshot(page, "gaze")
        page.locator("#stage-record").click()
        page.get_by_role("button", name="Done").click()
        expect(page.locator("#stage")).to_be_hidden()

        page.reload()
        expect(page.locator("#hint")).to_have_text("Looking good")
        rows = read_table(page)
        calibration = Calibration.load(download(page, "Calibration"))
        heat_map = cv2.imdecode(np.fromfile(download(page, "Heat map"), np.uint8), cv2.IMREAD_UNCHANGED)
        snapshot(page, "calibrated")

    assert calibration.screen.size_px == SCREEN_PX
    assert calibration.screen.size_mm == pytest.approx(SCREEN_MM, abs=1)
    assert calibration.error.deg < 4
    recorded_px = np.median([[float(row["screen_x_px"]), float(row["screen_y_px"])] for row in rows], 0)
    hottest_px = np.median(np.argwhere(heat_map[..., 3] > 200), 0)[::-1]
    np.testing.assert_allclose([recorded_px, dot_px, hottest_px], [RESTING_PX] * 3, atol=110)  # 4°


def test_a_hidden_tab_still_records_and_leaving_cancels_a_calibration(server, clip):
    hidden = "HTMLVideoElement.prototype.requestVideoFrameCallback = () => 0;"
    hidden += "Object.defineProperty(document, 'hidden', {value: true})"
    with opened(server.url, *webcam(clip), script=hidden) as page:
        page.get_by_role("button", name="Calibrate").click()
        expect(page.locator("#target")).to_be_visible()
        page.wait_for_function("() => document.fullscreenElement")
        page.evaluate("document.exitFullscreen()")
        page.locator("#record").click()
        expect(page.locator("#recorded")).to_have_text(re.compile(r"\d\d+ frames"))
        expect(page.locator("#result")).to_be_hidden()


def test_a_stopped_server_is_explained(server, clip):
    with opened(server.url, *webcam(clip)) as page:
        expect(page.locator("#rate")).to_be_visible()
        server.stop()
        expect(page.locator("#problem")).to_contain_text("gazeline has stopped")
        expect(page.locator("#calibrate")).to_be_disabled()


@pytest.mark.parametrize(
    ("flags", "explanation"),
    [
        (["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream=deny"], "The camera is blocked"),
        (
            ["--use-fake-device-for-media-stream=device-count=0", "--use-fake-ui-for-media-stream"],
            "No camera was found",
        ),
    ],
    ids=["denied", "missing"],
)
def test_a_camera_that_does_not_start_is_explained(server, flags, explanation):
    with opened(server.url, *flags) as page:
        expect(page.locator("#problem")).to_contain_text(explanation)
        expect(page.get_by_role("button", name="Try again")).to_be_visible()
        snapshot(page, "no-camera")
