"""The areas table: rectangles of a calibrated screen, or ranges of `yaw_deg` and `pitch_deg`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from gazeline.errors import GazelineError
from gazeline.events.rules import AWAY, LENS, UNKNOWN
from gazeline.events.sources import one_spelling
from gazeline.spreadsheets import Sheet, read_sheet

# Each area gives trials.csv a column, AREA_s.
_TAKEN = (LENS, AWAY, UNKNOWN, "start", "end", "latency")
# What each side may be called, from the low x and y to the high x and y.
_SIDES = {
    "px": (
        ("left_px", "x_px", "x_min_px", "min_x_px"),
        ("top_px", "y_px", "y_min_px", "min_y_px"),
        ("right_px", "x_max_px", "max_x_px"),
        ("bottom_px", "y_max_px", "max_y_px"),
    ),
    "deg": tuple((f"{angle}_{end}_deg", f"{end}_{angle}_deg") for end in ("min", "max") for angle in ("yaw", "pitch")),
}
_EXPECTED = "left_px, top_px, right_px and bottom_px, or yaw_min_deg, yaw_max_deg, pitch_min_deg and pitch_max_deg"


class Area(NamedTuple):
    """`low` and `high` are (x, y) pixels, (yaw, pitch) degrees, or degrees from the line to the lens."""

    name: str
    unit: Literal["px", "deg", "lens_deg"]
    low: tuple[float, float]
    high: tuple[float, float]
    trial: str = ""  # empty for all the time

    def outside(self, points: np.ndarray) -> np.ndarray:
        """How far (N, 2) points lie from the edge; negative inside."""
        beyond = np.maximum(self.low - points, points - self.high)
        return np.hypot(*np.maximum(beyond, 0).T) + np.minimum(beyond.max(1), 0)

    @property
    def size(self) -> np.ndarray:
        return np.subtract(self.high, self.low)


# As the participant sees them. A large monitor at arm's length fits, and so does a tablet in the hands.
HALVES = (Area("left", "lens_deg", (-28, -32), (0, 2)), Area("right", "lens_deg", (0, -32), (28, 2)))


def read_areas(path: str | Path, trials: Iterable[str] | None) -> list[Area]:
    """Rows with one name make one area. `trials` are the names in the trials table, if there is one."""
    sheet = read_sheet(path, ("area",))
    sides = {unit: np.stack([_numbers(sheet, names) for names in side_names], 1) for unit, side_names in _SIDES.items()}
    size_px = np.stack([_numbers(sheet, ("width_px",)), _numbers(sheet, ("height_px",))], 1)
    sides["px"][:, 2:] = np.where(np.isnan(sides["px"][:, 2:]), sides["px"][:, :2] + size_px, sides["px"][:, 2:])
    if all(np.isnan(values).all() for values in sides.values()):
        raise GazelineError(f"{sheet.path}: an area needs the columns {_EXPECTED}")

    known = {trial.casefold(): trial for trial in trials or ()}
    typed = sheet.texts("trial", optional=True) if "trial" in sheet else [""] * len(sheet)
    areas = []
    for row, (name, trial) in enumerate(zip(one_spelling(sheet.texts("area")), typed, strict=True)):
        if name.casefold() in _TAKEN:
            raise sheet.error(row, f"an area cannot be called {name!r}, which the results use for something else")
        if trial and trial.casefold() not in known:
            cause = "there is no trials table" if trials is None else "the trials table has none of that name"
            raise sheet.error(row, f"this area is for trial {trial!r}, but {cause}")
        areas.append(_area(sheet, row, name, sides["px"][row], sides["deg"][row], known.get(trial.casefold(), "")))
    return areas


def _numbers(sheet: Sheet, names: Iterable[str]) -> np.ndarray:
    name = next((name for name in names if name in sheet), None)
    return sheet.numbers(name, optional=True) if name else np.full(len(sheet), np.nan)


def _area(sheet: Sheet, row: int, name: str, sides_px: np.ndarray, sides_deg: np.ndarray, trial: str) -> Area:
    in_px, in_deg = not np.isnan(sides_px).all(), not np.isnan(sides_deg).all()
    if in_deg:
        if (np.abs(sides_deg) > 180).any():
            raise sheet.error(row, "angles are degrees from -180 to 180")
        # An angle that is left out altogether may be anything.
        free = np.tile(np.isnan(sides_deg[:2]) & np.isnan(sides_deg[2:]), 2)
        sides_deg = np.where(free, (-180, -90, 180, 90), sides_deg)
    x_low, y_low, x_high, y_high = sides = (sides_px if in_px else sides_deg).tolist()
    if in_px == in_deg or np.isnan(sides).any():
        raise sheet.error(row, f"area {name!r} needs either {_EXPECTED}")
    if x_low >= x_high or y_low >= y_high:
        order = "left and top must be less than right and bottom" if in_px else "each min must be less than its max"
        raise sheet.error(row, f"area {name!r} is empty: {order}")
    return Area(name, "px" if in_px else "deg", (x_low, y_low), (x_high, y_high), trial)
