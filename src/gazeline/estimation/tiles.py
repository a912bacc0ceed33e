"""Where the tiles of a video call's gallery are."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gazeline.errors import GazelineError, UsageError
from gazeline.media.frame import Frame

_MAX_TILES = 100
_MIN_TILE_PX = 32
_MARGIN_LEVEL = 64  # call programs fill their margins with black or dark grey
_MARGIN_SPREAD = 4
_MARGIN_SHARE = 0.95  # the rest may be a clock or a logo
_SAMPLE_EVERY_PX = 8


class Grid(NamedTuple):
    columns: int
    rows: int

    @classmethod
    def parse(cls, tiles: str | Sequence[int]) -> "Grid":
        """
        >>> Grid.parse("3X2"), str(Grid.parse((3, 2)))
        (Grid(columns=3, rows=2), '3x2')
        """
        text = tiles if isinstance(tiles, str) else "x".join(map(str, np.ravel(tiles)))
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×]\s*([0-9]{1,9})\s*", text)
        if not (match and 1 <= int(match[1]) * int(match[2]) <= _MAX_TILES):
            raise UsageError(f"--tiles takes columns and rows, such as 3x2, and 1 to {_MAX_TILES} tiles; not {text!r}")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.columns}x{self.rows}"


class Tile(NamedTuple):
    left_px: int
    top_px: int
    width_px: int
    height_px: int

    def cut(self, frame: Frame) -> Frame:
        def part(plane: np.ndarray, shrink: int = 1) -> np.ndarray:
            left, top, width, height = (length // shrink for length in self)
            return plane[top : top + height, left : left + width]

        chroma = frame.chroma and (part(frame.chroma[0], 2), part(frame.chroma[1], 2))
        convert = frame.convert and (lambda: part(frame.rgb))
        return replace(frame, pixels=part(frame.pixels), chroma=chroma, convert=convert)


def lay_out(frame: Frame, grid: Grid) -> list[Tile]:
    """Equal tiles along the rows, placed as call programs place them.

    They fill the picture, unless empty bars show that they have its shape. A last row that is not full may be centred.
    """
    size_wh, counts = np.array(frame.size_wh), np.array(grid)
    pitch_wh = size_wh / max(grid)
    margin_wh = (size_wh - counts * pitch_wh) / 2
    # Wide grids leave bars above and below, tall ones at the sides.
    across_bars = frame.pixels.swapaxes(0, 1) if grid.columns > grid.rows else frame.pixels
    if grid.columns == grid.rows or not _has_empty_sides(across_bars, margin_wh.max()):
        pitch_wh, margin_wh = size_wh / counts, np.zeros(2)
    # Even, since a video's colour has half the resolution.
    width, height = (2 * (pitch_wh // 2)).astype(int).tolist()
    if min(width, height) < _MIN_TILE_PX:
        raise GazelineError(f"{frame.source or 'the array'}: its tiles would have only {width}×{height} pixels")

    last_row = frame.pixels[int(margin_wh[1] + (grid.rows - 1) * pitch_wh[1]) :][:height]
    missing = 0
    while missing < grid.columns and _has_empty_sides(last_row, margin_wh[0] + (missing + 1) * pitch_wh[0] / 2):
        missing += 1
    shifted = missing % 2 if missing < grid.columns else 0
    places: list[tuple[float, int]] = [(column, row) for row in range(grid.rows - 1) for column in range(grid.columns)]
    places += [(column + shifted / 2, grid.rows - 1) for column in range(grid.columns - shifted)]
    corners_px = 2 * ((margin_wh + pitch_wh * places) // 2)
    return [Tile(left, top, width, height) for left, top in corners_px.astype(int).tolist()]


def _has_empty_sides(pixels: np.ndarray, width_px: float) -> bool:
    step, width = _SAMPLE_EVERY_PX, max(int(width_px), 1)
    sides = np.hstack([pixels[::step, :width:step], pixels[::step, : -width - 1 : -step]])
    level = int(np.median(sides))
    return level < _MARGIN_LEVEL and bool(np.mean(abs(sides.astype(int) - level) <= _MARGIN_SPREAD) > _MARGIN_SHARE)
