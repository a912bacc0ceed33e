"""Takes the picture of the report for the README, from the example conversation. Needs Chromium on the PATH.

python scripts/make_report_picture.py
"""

import os
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import gazeline

ROOT = Path(__file__).parents[1]
VIDEOS = Path("examples/conversations")


def main() -> None:
    os.chdir(ROOT)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        tables, results = Path(folder, "tables"), Path(folder, "results")
        gazeline.run_study(VIDEOS, tables, workers=1)
        gazeline.summarize(tables, results, names=VIDEOS / "names.csv")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 1200}, device_scale_factor=1.5)
        page.goto((results / "report.html").as_uri())
        page.add_style_tag(content=".cards ~ * { display: none }")
        page.locator(".recording").screenshot(path="docs/images/report.png")


if __name__ == "__main__":
    main()
