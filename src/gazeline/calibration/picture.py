"""A picture of the screen with each target, and where the gaze landed while that target was left out of the fit."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from gazeline.calibration.fit import CalibrationReport

_SIDE_PX = 2000  # drawn at twice the size, for smooth edges
_MARGIN_PX = 200
_INK, _PAPER, _SCREEN, _USED, _IGNORED = "#1c2330", "#ffffff", "#eef1f6", "#0072b2", "#d55e00"
_TITLE = "gazeline calibration errors"


def save_report(report: CalibrationReport, path: str | Path) -> None:
    """Write the picture as a PNG that `is_report` knows again."""
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", _TITLE)
    draw_report(report).save(path, "PNG", pnginfo=text)


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"tEXtTitle\0" + _TITLE.encode() in file.read(100)


def draw_report(report: CalibrationReport) -> Image.Image:
    screen = report.calibration.screen
    if screen is None:
        raise ValueError("a calibration without a screen has no picture")
    scale = screen.mm_per_px * _SIDE_PX / max(screen.size_mm)
    size_px = (scale * screen.size_px + 2 * _MARGIN_PX).round()
    image = Image.new("RGB", (int(size_px[0]), int(size_px[1])), _PAPER)
    pen, small = ImageDraw.Draw(image), ImageFont.load_default(30)
    pen.rounded_rectangle([_MARGIN_PX, _MARGIN_PX, *(size_px - _MARGIN_PX)], 12, _SCREEN, _INK, 3)
    for checks, colour in ((report.outliers, _IGNORED), (report.checks, _USED)):
        for samples, points_px, error in checks:
            x, y = (samples.target_px * scale + _MARGIN_PX).tolist()
            points = (points_px[np.isfinite(points_px[:, 0])] * scale + _MARGIN_PX).clip(12, size_px - 12)
            for point in points.tolist():
                pen.circle(point, 3, colour)
            middle = np.median(points, 0).tolist() if len(points) else [x, y]
            pen.line([x, y, *middle], colour, 4)
            pen.circle(middle, 11, colour)
            pen.circle((x, y), 17, outline=_INK, width=4)
            pen.text((x, y + (46 if middle[1] < y else -46)), f"{error.deg:.1f}°", _INK, small, "mm")
    title = f"Mean error on left-out targets: {report.calibration.error}"
    pen.text((_MARGIN_PX, 60), title, _INK, ImageFont.load_default(min(48, image.width // 32)))
    legend = "Ring: target.   Dot: estimate." + "   Orange: ignored as an outlier." * bool(report.outliers)
    pen.text((_MARGIN_PX, image.height - 80), legend, _INK, small)
    return image.reduce(2)
