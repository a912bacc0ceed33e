"""Which squares of a picture the detectors search."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gazeline.faces.detector import Kind
from gazeline.faces.picture import Square

# Tiles are halved until they are at most this wide; the far detector finds faces from a fifteenth of that.
_VIDEO_TILE_PX = 1200
_PHOTO_TILE_PX = 640
_UNTILED_PX = 800
_UNTILED_ASPECT = 1.4
_TILE_OVERLAP = 0.15
_MAX_HALVINGS = 2
_MAX_TILES_ALONG = 16
_CLOSE_UP = {"near": 2.2, "far": 5.0}  # the sides searched around a face, where each detector is at its best


class Search(NamedTuple):
    kind: Kind
    square: Square
    mirrored: bool = False


@lru_cache(maxsize=16)
def plan_searches(width_px: int, height_px: int, tile_px: int = _VIDEO_TILE_PX) -> tuple[Search, ...]:
    """Searches that together find every face from about a fifteenth of the shorter side, or less in large pictures."""
    whole = Square.around(width_px, height_px)
    side = max(min(width_px, height_px), whole.side_px / _MAX_TILES_ALONG)
    if whole.side_px < max(_UNTILED_ASPECT * side, _UNTILED_PX):
        side = whole.side_px
    searches = [Search("near", whole)]
    for _ in range(_MAX_HALVINGS + 1):
        columns, rows = _tile_centres(width_px, side), _tile_centres(height_px, side)
        searches += [Search("far", Square(x, y, side)) for y in rows for x in columns]
        if side <= tile_px or whole.side_px < _UNTILED_PX:
            break
        side /= 1.99 - _TILE_OVERLAP  # so that two overlapping tiles just span it
    return tuple(searches)


@lru_cache(maxsize=16)
def plan_photo(width_px: int, height_px: int) -> tuple[tuple[Search, ...], tuple[Search, ...]]:
    """A photo's survey, and the rest of its searches.

    The rest is the finest tiles, about three quarters of the work. With tiles of one size only, it is the near
    detector's search, since that detector cannot even hint at a small face.
    """
    plan = plan_searches(width_px, height_px, _PHOTO_TILE_PX)
    finest = sum(search.kind == "far" and search.square.side_px == plan[-1].square.side_px for search in plan)
    return (plan[1:], plan[:1]) if finest == len(plan) - 1 else (plan[:-finest], plan[-finest:])


def close_up(square: Square, kind: Kind) -> Search:
    """The search that gives a second opinion on a face."""
    # Half the tilt: a profile's is unreliable, and the detectors cope with the rest.
    angle_rad = square.level_rad + math.remainder(square.angle_rad - square.level_rad, math.tau) / 2
    return Search(kind, square.scaled(_CLOSE_UP[kind])._replace(angle_rad=angle_rad), mirrored=True)


def _tile_centres(length_px: int, side_px: float) -> list[float]:
    count = math.ceil(max(length_px - side_px, 0) / (side_px * (1 - _TILE_OVERLAP))) + 1
    reach = max(length_px - side_px, 0) / 2
    return ((length_px - 1) / 2 + np.linspace(-reach, reach, count)).tolist()
