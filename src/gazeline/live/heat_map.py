"""Where on the screen a recording's gaze fell."""

import cv2
import numpy as np

from gazeline.geometry.screen import Screen

_HEAT_CELLS = 240  # along the screen's longer side
_MAX_HEAT_MAP_PX = 3840


class HeatMap:
    """Counts frames by place on the screen."""

    def __init__(self, screen: Screen, error_px: float) -> None:
        self._size_px = np.array(screen.size_px)
        self._cells_wh = np.ceil(self._size_px * _HEAT_CELLS / self._size_px.max()).astype(int)
        self._counts = np.zeros(self._cells_wh[::-1], np.float32)
        # The mean distance of a 2D Gaussian from its centre is 1.25 deviations.
        self._blur_cells = float(np.clip(error_px / 1.25 / self._size_px.max(), 0.01, 0.04) * _HEAT_CELLS)

    def add(self, points_px: np.ndarray) -> None:
        """(N, 2) points on the screen."""
        columns, rows = np.clip(points_px / self._size_px * self._cells_wh, 0, self._cells_wh - 1).astype(int).T
        np.add.at(self._counts, (rows, columns), 1)

    def png(self) -> bytes:
        """In the screen's size, and transparent where the person never looked, to lay over a screenshot."""
        size_wh = np.ceil(self._size_px * min(1, _MAX_HEAT_MAP_PX / self._size_px.max())).astype(int).tolist()
        density = cv2.resize(cv2.GaussianBlur(self._counts, (0, 0), self._blur_cells), size_wh)
        heat = density / max(float(density.max()), 1e-9)
        colour_bgr = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_TURBO)
        opacity = (215 * np.minimum(4 * heat, 1)).astype(np.uint8)
        return cv2.imencode(".png", np.dstack([colour_bgr, opacity]))[1].tobytes()
