import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from scripted_tables import DESK_SEAT, FLOOR, LENS, Actor, pair, typed, write_table

from gazeline import read_frames, summarize
from gazeline.media.stills import frames_at

SAMPLE = Path(__file__).parents[2] / "examples/sample.mp4"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAME = "<img src=x>{{7*7}}" + "W" * 60


def page_of(*tables, **options):
    folder = tables[0].parent / "out"
    summarize(tables, folder, **options)
    return (folder / "report.html").read_text("utf-8")


def test_faces_are_shown_unless_they_are_left_out(tmp_path):
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, [(2, LENS)]), source=str(SAMPLE))
    assert "data:image/jpeg" in page_of(table)
    assert "data:image/jpeg" not in page_of(table, faces=False)
    assert [path.name for path in tmp_path.glob("out/report*")] == ["report.html"]


def test_a_face_comes_from_the_frame_of_its_time():
    frames = list(read_frames(SAMPLE))
    late, early, absent = frames_at(SAMPLE, [frames[70].time_s, frames[3].time_s, 99])
    np.testing.assert_equal([late.rgb, early.rgb], [frames[70].rgb, frames[3].rgb])
    assert absent is None


def test_the_worst_recording_comes_first(tmp_path):
    tables = [
        write_table(tmp_path / f"{name}.csv", Actor(DESK_SEAT, [(good_s, LENS), (2, "eyes_hidden")]), source=name)
        for name, good_s in (("good", 2), ("bad", 0.5), ("fair", 1.5))
    ]
    quality = page_of(*tables).split('id="quality"')[1]
    assert re.findall(r'<a href="#r\d">(\w+)</a>', quality) == ["bad", "fair", "good"]
    assert "eyes hidden 75%" in quality


def test_a_long_recording_does_not_make_a_long_page(tmp_path):
    def size(looks):
        script = [((look + 1) / 2, FLOOR if look % 2 else LENS) for look in range(looks)]
        return len(page_of(write_table(tmp_path / "t.csv", Actor(DESK_SEAT, script), fps=6)))

    assert size(1200) < 1.05 * size(400)


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
def test_the_page_is_offline_fits_a_phone_and_keeps_names_as_text(tmp_path):
    tables = [write_table(tmp_path / f"{one}.csv", *pair(), source=f"{NAME}{one}.mp4", fps=5) for one in range(21)]
    tables[-1].write_text(tables[-1].read_text().replace(",ok,", ",eyes_hidden,", 20))
    names = typed(tmp_path, "n.csv", f"source,face_id,person\n{NAME}20,0,{NAME}")
    page_of(*tables, names=names, trials=typed(tmp_path, "trials.csv", f"trial,start_s,end_s\n{NAME},0,5"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "out/report.html").as_uri())
        assert not page.locator("#r21").is_visible()
        page.click('a[href="#r21"]')
        assert page.locator("#r21 .who b").first.inner_text() == NAME
        for width_px in 1280, 360:
            page.set_viewport_size({"width": width_px, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width_px
        assert [url for url in requests if not url.startswith("data:")] == [page.url.split("#")[0]]
        browser.close()
