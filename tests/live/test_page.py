"""The page in headless Chromium, with a rendered person at its webcam. GAZELINE_SCREENSHOTS=DIR keeps pictures."""

import base64
import csv
import json
import os
import re
import shutil
import signal
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
from face_scenes import scene, stranger
from live.clients import ask, documented, frame, page_socket, running_live
from playwright.sync_api import expect, sync_playwright
from rendered_sitter import GRID_PX, SCREEN_MM, SCREEN_PX, SEAT_MM, looking_at

from gazeline.calibration.stored import Calibration, ScreenError
from gazeline.calibration.targets import Target
from gazeline.estimation.estimator import GazeEstimator
from gazeline.geometry.screen import Screen
from gazeline.live.recording import Recording
from gazeline.procedures.sampling import fit_to_gazes
from gazeline.tables.schema import COLUMNS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH, so the live page is not tested")
expect.set_options(timeout=60_000)

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET += [
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FAKE_WEBCAM = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
PUPPET = Path(__file__).with_name("puppet.js").read_text()
RESTING_PX = (1000, 250)
INCHES = f"{np.hypot(*SCREEN_MM) / 25.4:.1f}"


def jpeg(image_rgb):
    return cv2.imencode(".jpg", image_rgb[..., ::-1])[1].tobytes()


@cache
def sitter(target_px=RESTING_PX, head_yaw_deg=0, origin_mm=SEAT_MM):
    return looking_at(target_px, origin_mm, head_yaw_deg, seed=3)


NOBODY = scene(size_wh=(640, 480))
STRANGER = stranger((320, 225, 1.9), (640, 480))


@pytest.fixture(scope="module")
def calibration(model):
    """The sitter's, as a good one would be stored."""
    estimator, targets = GazeEstimator(model), [Target("", tuple(point)) for point in GRID_PX[::2]]
    groups = [[estimator.photo(sitter(target.point_px))] for target in targets]
    fitted = fit_to_gazes(targets, groups, Screen(SCREEN_PX, SCREEN_MM), estimator).calibration
    return replace(fitted, error=ScreenError(1.8, 17, 52))


@pytest.fixture(scope="module")
def launch():
    with sync_playwright() as playwright:
        yield lambda *flags: playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, *flags])


@pytest.fixture(scope="module")
def browser(launch, tmp_path_factory):
    """Its own webcam shows someone staring at one point, in few and small frames, which Playwright copies."""
    clip = tmp_path_factory.mktemp("webcam") / "clip.y4m"
    planes = cv2.cvtColor(cv2.resize(sitter(), (320, 240), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YUV_I420)
    clip.write_bytes(b"YUV4MPEG2 W320 H240 F3:1 Ip A1:1 C420jpeg\n" + (b"FRAME\n" + planes.tobytes()) * 3)
    return launch(*FAKE_WEBCAM, f"--use-file-for-fake-video-capture={clip}")


@contextmanager
def opened(browser, url, screen_px=SCREEN_PX, script=PUPPET):
    size = dict(zip(("width", "height"), screen_px, strict=True))
    with browser.new_context(viewport=size, screen=size, reduced_motion="reduce") as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        page.add_init_script(script)
        page.goto(url)
        yield page
    assert faults == []


def play(page, image_rgb, frames=3, step_s=0.4):
    expect(page.locator("#problem")).to_be_hidden()
    page.evaluate("(shown) => play(...shown)", [base64.b64encode(jpeg(image_rgb)).decode(), frames, step_s])


def snapshot(page, name):
    if folder := os.environ.get("GAZELINE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=page.locator("#stage").is_hidden())


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).first.click()
    return started.value.path()


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def centre_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def follow_targets(page, button="Calibrate", picture=lambda number, *look: sitter(*look)):
    """`picture` gets each target's number, its place on the sitter's screen and the turn of the head."""
    page.get_by_role("button", name=button).click()
    expect(page.get_by_text("Follow the dot with your eyes")).to_be_visible()
    snapshot(page, "instructions")
    number, progress = 0, []
    while (words := page.locator("#words-title").text_content()) != "One moment":
        progress.append(page.evaluate("progress.value"))
        if words:
            head_yaw_deg = 12 * (("right" in words) - ("left" in words))
        else:
            number += 1
            place = page.evaluate("[target.style.left, target.style.top].map(parseFloat)")
            page.evaluate("pass(1)")
            play(page, picture(number, tuple(np.multiply(place, SCREEN_PX) / 100), head_yaw_deg), 2, 0.25)
        page.evaluate("pass(0.1), endPause()")
    return [*progress, page.evaluate("progress.max")]


@contextmanager
def recording(page):
    page.locator("#record").click()
    expect(page.locator("#record")).to_contain_text("Stop")
    yield
    page.locator("#record").click()
    expect(page.locator("#record")).to_have_text("Record")


def dot_px(page, target_px=RESTING_PX):
    """Where the full screen shows the sitter's gaze. This leaves the full screen."""
    if page.locator("#stage").is_hidden():
        page.get_by_role("button", name="Show my gaze").click()
    expect(page.locator("#toolbar")).to_be_visible()
    play(page, sitter(target_px))
    expect(page.locator("#gaze")).to_have_css("opacity", "1")
    point_px = centre_of(page.locator("#gaze"))
    snapshot(page, "gaze")
    page.get_by_role("button", name="Done").click()
    expect(page.locator("#stage")).to_be_hidden()
    return point_px


def test_the_webcam_is_previewed_and_recorded_also_in_a_hidden_tab(browser, server):
    started_s = time.time()
    with opened(browser, server.url, script="") as page:
        expect(page.locator("#hint")).to_have_text("Looking good")
        expect(page.locator("#rate")).to_have_text(re.compile(r"\d+ fps · \d+ ms"))
        assert page.evaluate("arrows.getContext('2d').getImageData(0, 0, 999, 999).data.includes(0xd0)")
        snapshot(page, "preview")
        page.evaluate("HTMLVideoElement.prototype.requestVideoFrameCallback = () => 0")
        page.evaluate("Object.defineProperty(document, 'hidden', {value: true}) && 0")
        with recording(page):
            expect(page.locator("#recorded")).to_have_text(re.compile(r"([3-9]|\d\d) frames"))
        rows = read_rows(download(page, "Table"))

    assert tuple(rows[0]) == COLUMNS
    assert {(row["status"], row["screen_x_px"]) for row in rows} == {("ok", "")}
    assert min(float(row["yaw_deg"]) for row in rows) > 5
    times_s = [float(row["time_s"]) for row in rows]
    assert started_s - 1 < times_s[0] < times_s[-1] < time.time() + 1
    assert times_s == sorted(set(times_s))


def test_calibration_keeps_its_promise_numbers_its_targets_and_puts_the_dot_right(browser, server, folder):
    spy = """const pen = CanvasRenderingContext2D.prototype, { fillText } = pen, drawn = (window.drawn = new Set());
        pen.fillText = function (text, ...place) { drawn.add(text); fillText.call(this, text, ...place); };"""
    with opened(browser, server.url, script=PUPPET + spy) as page:
        promised_s = int(re.search(r"for (\d+) seconds", page.locator("#calibration-intro").text_content())[1])
        page.get_by_label("Screen diagonal").fill(INCHES)
        progress_ms = follow_targets(page, picture=lambda number, *look: NOBODY if number == 7 else sitter(*look))
        expect(page.locator("#toolbar")).to_contain_text(re.compile("(Good|Fair): .* error"))
        shown_px = dot_px(page)
        with recording(page):
            play(page, sitter(), 8)

        page.reload()
        play(page, sitter())
        expect(page.locator("#hint")).to_have_text("Looking good")
        expect(page.locator("#calibration-note")).to_contain_text("No open eyes were seen for target 7")
        snapshot(page, "calibrated")
        assert page.evaluate("[...window.drawn]") == list(range(1, 14))
        rows = read_rows(download(page, "Table"))
        calibration = Calibration.load(download(page, "Download"))
        heat_map = cv2.imdecode(np.fromfile(download(page, "Heat map"), np.uint8), cv2.IMREAD_UNCHANGED)

    assert set(np.diff(progress_ms)) == {1600, 2400}
    assert progress_ms[-1] / 1000 == pytest.approx(promised_s, abs=0.5)
    assert calibration.screen.size_px == SCREEN_PX
    assert calibration.screen.size_mm == pytest.approx(SCREEN_MM, abs=1)
    assert max(calibration.error.deg, calibration.fresh_error.deg) < 4
    assert [Calibration.load(path).to_dict() for path in folder.rglob("*/*.json") if path.stem != "recording"] == [
        calibration.to_dict()
    ] * 2
    recorded_px = np.median([[float(row["screen_x_px"]), float(row["screen_y_px"])] for row in rows], 0)
    hottest_px = np.median(np.argwhere(heat_map[..., 3] > 200), 0)[::-1]
    np.testing.assert_allclose([recorded_px, shown_px, hottest_px], [RESTING_PX] * 3, atol=110)  # 4°


def test_leaving_or_not_following_the_targets_keeps_the_earlier_calibration(browser, serve, calibration):
    with opened(browser, serve(calibration).url) as page:
        page.get_by_role("button", name="Calibrate again").click()
        page.wait_for_function("() => document.fullscreenElement && window.endPause")
        page.evaluate("document.exitFullscreen()")
        expect(page.locator("#stage")).to_be_hidden()
        follow_targets(page, picture=lambda *_: sitter())
        expect(page.locator("#calibration-note")).to_contain_text("does not follow the targets")
        expect(page.locator("#accuracy")).to_contain_text("Good: 1.8° error")
        np.testing.assert_allclose(dot_px(page), RESTING_PX, atol=110)


def test_a_failed_check_is_said_in_words_for_good_and_there_is_a_way_back(browser, serve, calibration, folder):
    with opened(browser, serve(calibration).url) as page:
        follow_targets(page, "Check", lambda *_: sitter())
        expect(page.locator("#accuracy")).to_contain_text("Poor: ")
        verdict = page.locator("#accuracy").text_content()
        page.reload()
        play(page, sitter())
        expect(page.locator("#accuracy")).to_have_text(verdict)
        expect(page.locator("#hint")).to_contain_text("The calibration is poor")
        with recording(page):
            play(page, sitter(), 1)
        expect(page.locator("#recordings")).to_contain_text("the calibration is poor")
        snapshot(page, "poor")
        page.get_by_label("Calibration in use").select_option("given.json")
        expect(page.locator("#accuracy")).to_contain_text("Good: 1.8° error")

        [saved] = folder.glob("calibrations/*.json")
        page.goto(serve(Calibration.load(saved)).url)
        expect(page.locator("#accuracy")).to_have_text(verdict)


def test_another_screen_is_named_and_a_check_carries_the_calibration_over(browser, serve, calibration):
    with opened(browser, serve(calibration).url, screen_px=(960, 540)) as page:
        play(page, sitter())
        expect(page.locator("#hint")).to_have_text("The calibration is for another screen")
        expect(page.locator("#calibration-note")).to_contain_text(f"1280×720 px and {INCHES} inches")
        expect(page.locator("#accuracy")).to_be_hidden()
        expect(page.locator("#show")).to_be_disabled()
        expect(page.get_by_label("Screen diagonal")).to_have_value(INCHES)
        expect(page.locator("#calibrations")).not_to_contain_text("1.8°")
        snapshot(page, "other-screen")

        follow_targets(page, "Check")
        np.testing.assert_allclose(dot_px(page), np.multiply(RESTING_PX, 0.75), atol=80)
        assert Calibration.load(download(page, "Download")).screen.size_px == (960, 540)

        page.get_by_label("Screen diagonal").fill("27")
        page.keyboard.press("Tab")
        expect(page.locator("#calibration-note")).to_contain_text("for another screen")


def test_another_size_of_picture_works_and_another_shape_is_named(browser, serve, calibration):
    with opened(browser, serve(calibration, camera_px=(480, 360)).url) as page:
        np.testing.assert_allclose(dot_px(page), RESTING_PX, atol=110)

        page.goto(serve(calibration, camera_px=(640, 360)).url)
        play(page, sitter())
        expect(page.locator("#hint")).to_contain_text("The calibration is not in use")
        expect(page.locator("#calibration-note")).to_contain_text("use --size 640x480, or calibrate again")
        expect(page.locator("#accuracy")).to_be_hidden()
        expect(page.locator("#check")).to_be_hidden()
        expect(page.locator("#calibrate")).to_be_enabled()


def test_other_mirroring_is_named_and_a_check_carries_the_calibration_over(browser, serve, calibration):
    with opened(browser, serve(calibration, mirrored=True).url) as page:
        expect(page.locator("#calibration-note")).to_contain_text("made without --mirrored")
        expect(page.locator("#show")).to_be_disabled()
        follow_targets(page, "Check", lambda _, *look: sitter(*look)[:, ::-1])
        expect(page.locator("#toolbar")).to_contain_text(re.compile("Good|Fair"))
        play(page, sitter()[:, ::-1])
        expect(page.locator("#gaze")).to_have_css("opacity", "1")
        np.testing.assert_allclose(centre_of(page.locator("#gaze")), RESTING_PX, atol=110)


def test_the_chosen_camera_is_remembered_and_a_calibration_knows_its_own(browser, serve, calibration):
    with opened(browser, serve(replace(calibration, webcam="USB")).url) as page:
        expect(page.locator("#cameras")).to_have_value("id of USB")
        expect(page.locator("#show")).to_be_enabled()
        page.locator("#cameras").select_option(label="Built-in")
        page.reload()
        expect(page.locator("#cameras")).to_have_value("id of Built-in")
        expect(page.locator("#calibration-note")).to_contain_text("made with the camera “USB”")
        expect(page.locator("#show")).to_be_disabled()


def test_someone_else_in_the_seat_is_not_the_participant_who_gets_the_dot_back(browser, serve, calibration):
    with opened(browser, serve(calibration, one_person=True).url) as page:
        play(page, sitter(origin_mm=(60, -10, 1150)))
        expect(page.locator("#hint")).to_have_text("Move back to where you calibrated")
        with recording(page):
            play(page, sitter(), 5)
            expect(page.locator("#participant")).to_be_visible()
            play(page, NOBODY, 2)
            play(page, STRANGER, 6, 1)
            expect(page.locator("#hint")).to_have_text("This is not the person who calibrated")
            expect(page.locator("#participant")).to_be_hidden()
            play(page, NOBODY, 2)
            play(page, sitter(), 5)
            expect(page.locator("#notices")).to_contain_text("was out of view and is back")
        rows = read_rows(download(page, "Table"))
        np.testing.assert_allclose(dot_px(page), RESTING_PX, atol=110)

    assert {row["status"] for row in rows[8:13]} == {"no_participant"}
    assert not any(row["screen_x_px"] for row in rows[5:15])
    assert rows[4]["screen_x_px"] and rows[-1]["screen_x_px"]


def test_a_change_of_participant_is_said_and_noted_in_the_recording(browser, server):
    with opened(browser, server.url) as page:
        with recording(page):
            play(page, sitter(), 4)
            play(page, NOBODY, 2)
            play(page, STRANGER, 4)
            expect(page.locator("#hint")).to_contain_text("This is not the participant")
            # A face that never moves is taken for a picture on the wall.
            for x_px in 350, 320:
                play(page, stranger((x_px, 225, 1.9), (640, 480)), 2, 12)
            expect(page.locator("#participant")).to_be_visible()
            expect(page.locator("#notices")).to_contain_text("The participant changed")
        expect(page.locator("#recordings")).to_contain_text("the participant changed")


def test_each_recording_is_kept_listed_and_judged_also_after_a_stop(browser, serve, calibration, folder, monkeypatch):
    # The puppet's clock is not the server's.
    monkeypatch.setattr(Recording, "_idle_s", lambda _: 0)
    with opened(browser, serve(calibration).url) as page:
        expect(page.locator("#folder")).to_have_text(str(folder))
        with recording(page):
            play(page, sitter())
        with recording(page):
            play(page, NOBODY)
        page.locator("#record").click()
        expect(page.locator("#record")).to_contain_text("Stop")
        play(page, sitter())
        page.evaluate("pass(5)")
        expect(page.locator("#hint")).to_have_text("The camera has stopped sending pictures")
        play(page, sitter(), 1)

        serve.stop()
        expect(page.locator("#problem")).to_contain_text("gazeline has stopped")
        expect(page.locator("#record")).to_have_text("Record")
        expect(page.locator("#recording-note")).to_contain_text("is kept in the folder")
        expect(page.locator("#calibrate")).to_be_disabled()
        snapshot(page, "stopped")

        page.goto(serve().url)
        verdicts = ["the longest gap lasts 5.4 s", "eyes were never seen", "Usable: the gaze is known for 100%"]
        expect(page.locator("#recordings li")).to_contain_text(verdicts)
        expect(page.get_by_role("link", name="Heat map")).to_have_count(3)

    assert [len(read_rows(one / "gaze.csv")) for one in sorted(folder.iterdir())] == [3, 3, 4]
    for one in folder.iterdir():
        assert Calibration.load(one / "calibration.json").to_dict() == calibration.to_dict()


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize("ending", ["SIGHUP", "SIGKILL"])
def test_a_closed_terminal_or_a_kill_loses_nothing(browser, serve, calibration, folder, ending):
    calibration.save(folder.parent / "mine.json")
    with running_live(folder.parent, "-o", folder.name, "--calibration", "mine.json") as (process, url):
        assert str(folder) in process.stdout.readline()
        process.stdout.close()
        with page_socket(url) as socket:
            ask(socket, {"type": "record"})
            for number in range(4):
                ask(socket, frame(sitter(), 1.8e9 + number / 3))
            process.send_signal(getattr(signal, ending))
            process.wait(60)

    with opened(browser, serve().url) as page:
        expect(page.locator("#recordings")).to_contain_text("4 frames")
        assert ("cut off" in page.locator("#recordings").text_content()) == (ending == "SIGKILL")
        assert all(row["screen_x_px"] for row in read_rows(download(page, "Table")))
        heat_map = cv2.imdecode(np.fromfile(download(page, "Heat map"), np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_allclose(np.median(np.argwhere(heat_map[..., 3] > 200), 0)[::-1], RESTING_PX, atol=110)


@pytest.mark.parametrize(("width_px", "text_px"), [(1280, 30), (420, 24)])
def test_large_text_stays_inside_its_buttons_and_the_window(browser, serve, calibration, width_px, text_px):
    overflowing = """[...document.querySelectorAll("button, a, input, .card, .chip, #toolbar")].filter((one) => {
        const { left, right, width } = one.getBoundingClientRect();
        const spills = one.scrollWidth > one.clientWidth || one.scrollHeight > one.clientHeight;
        return width && (spills || left < 0 || right > innerWidth);
    }).map((one) => one.outerHTML.slice(0, 80))"""
    with opened(browser, serve(calibration).url) as page:
        page.evaluate(f"document.documentElement.style.fontSize = '{text_px}px'")
        page.set_viewport_size({"width": width_px, "height": 720})
        with recording(page):
            play(page, sitter())
            assert page.evaluate(overflowing) == []
        snapshot(page, f"large-text-{width_px}")
        assert page.evaluate(overflowing) == []
        page.evaluate("stage.hidden = false; stage.classList.add('gazing')")
        assert page.evaluate(overflowing) == []


@contextmanager
def web_site(folder):
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}"
        finally:
            site.shutdown()


def test_the_allowed_site_reads_rows_and_sends_markers_and_another_is_named(
    browser, serve, calibration, said, tmp_path
):
    with web_site(tmp_path) as allowed, web_site(tmp_path) as other:
        server = serve(calibration, [allowed])
        script = documented("js", "const rows").replace("127.0.0.1:8765/", server.url.split("//")[1])
        (tmp_path / "index.html").write_text(f"<script>{script}</script>")
        with opened(browser, server.url) as page:
            experiment = page.context.new_page()
            with recording(page):
                experiment.goto(allowed)
                experiment.wait_for_function("rows.readyState === 1 && markers.readyState === 1")
                play(page, sitter())
                experiment.wait_for_function("gaze")
                point_px = experiment.evaluate("[gaze.screen_x_px, gaze.screen_y_px]")
                with experiment.expect_console_message() as answered:
                    experiment.evaluate("markers.onmessage = ({ data }) => console.log(data); mark('=cat, left')")
                sent_s = time.time()

                experiment.goto(other)
                experiment.wait_for_function("rows.readyState === 3 && markers.readyState === 3")
                play(page, sitter(), 1)
                expect(page.locator("#notices")).to_contain_text(f"Refused {other}")
                assert experiment.evaluate("gaze") is None
            [marker] = read_rows(download(page, "Markers"))

    np.testing.assert_allclose(point_px, RESTING_PX, atol=110)
    assert json.loads(answered.value.text) == {"recorded": True}
    assert marker["marker"] == "'=cat, left"
    assert sent_s - 10 < float(marker["time_s"]) <= sent_s
    assert sum(f"--allow-origin {other}" in line for line in said) == 1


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
def test_a_camera_that_does_not_start_is_explained(launch, server, flags, explanation):
    with launch(*flags) as browser, opened(browser, server.url, script="") as page:
        expect(page.locator("#problem")).to_contain_text(explanation)
        expect(page.get_by_role("button", name="Try again")).to_be_visible()
        snapshot(page, "no-camera")
