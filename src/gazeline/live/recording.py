"""A recording: its table, written to a private temporary file as it grows, and its heat map."""

import os
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gazeline.calibration.stored import Calibration
from gazeline.estimation.result import Gazes
from gazeline.tables.sinks import TableWriter

SOURCE = "live"
_HEAT_CELLS = 240  # along the screen's longer side
_MAX_HEAT_MAP_PX = 3840


class Recording:
    """Starts at once. Its memory does not grow with its length."""

    def __init__(self, calibration: Calibration | None) -> None:
        descriptor, name = tempfile.mkstemp(".csv", "gazeline-live-")
        self._file = os.fdopen(descriptor, "w", encoding="utf-8", newline="")
        self._table = TableWriter(self._file, "csv")
        self._first_s = self._last_s = 0.0
        self.path = Path(name)
        self.heat_map = HeatMap(calibration) if calibration else None
        self.frames = 0
        self.downloaded = False

    @property
    def running(self) -> bool:
        return not self._file.closed

    def add(self, frame: int, time_s: float, gazes: Gazes) -> None:
        self._table.write(SOURCE, frame, time_s, gazes)
        self._first_s, self._last_s = self._first_s if self.frames else time_s, time_s
        self.frames += 1
        if self.heat_map:
            self.heat_map.add(gazes.screen_px[gazes.on_screen])

    def stop(self) -> None:
        self._file.close()

    def discard(self) -> None:
        self.stop()
        self.path.unlink(missing_ok=True)

    def describe(self) -> dict[str, Any]:
        return {
            "running": self.running,
            "frames": self.frames,
            "duration_s": self._last_s - self._first_s,
            "downloaded": self.downloaded,
            "has_heat_map": self.heat_map is not None,
        }


class HeatMap:
    """Counts frames by place on the screen."""

    def __init__(self, calibration: Calibration) -> None:
        self._size_px = np.array(calibration.screen.size_px)
        self._cells_wh = np.ceil(self._size_px * _HEAT_CELLS / self._size_px.max()).astype(int)
        self._counts = np.zeros(self._cells_wh[::-1], np.float32)
        # The mean distance of a 2D Gaussian from its centre is 1.25 deviations.
        self._blur_cells = float(np.clip(calibration.error.px / 1.25 / self._size_px.max(), 0.01, 0.04) * _HEAT_CELLS)

    def add(self, points_px: np.ndarray) -> None:
        for column, row in np.minimum(points_px / self._size_px * self._cells_wh, self._cells_wh - 1).astype(int):
            self._counts[row, column] += 1

    def png(self) -> bytes:
        """In the screen's size, and transparent where the person never looked, to lay over a screenshot."""
        size_wh = np.ceil(self._size_px * min(1, _MAX_HEAT_MAP_PX / self._size_px.max())).astype(int).tolist()
        density = cv2.resize(cv2.GaussianBlur(self._counts, (0, 0), self._blur_cells), size_wh)
        heat = density / max(float(density.max()), 1e-9)
        colour_bgr = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_TURBO)
        opacity = (215 * np.minimum(4 * heat, 1)).astype(np.uint8)
        return cv2.imencode(".png", np.dstack([colour_bgr, opacity]))[1].tobytes()
