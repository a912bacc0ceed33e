"""The stages from raw `Gazes` to calibrated ones. `calibrations` are by `person`; everyone else passes unchanged."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gazeline.calibration.correction import SeenAngles
from gazeline.calibration.stored import Calibration
from gazeline.estimation.result import EYES_HIDDEN, Gazes
from gazeline.estimation.verdict import MAX_ERROR_DEG


def correct(gazes: Gazes, calibrations: Mapping[int, Calibration]) -> Gazes:
    """Correct the gaze, and let `error_deg` describe the result."""
    for row, calibration in _calibrated(gazes, calibrations):
        raw_cam = gazes.direction_cam[row]
        seen = SeenAngles.of(gazes.origin_cam_mm[row], raw_cam, gazes.cam_from_head[row])
        left_out_deg = calibration.error.deg if calibration.error else None
        gazes = _with_row(
            gazes,
            row,
            direction_cam=calibration.correct_seen(seen, gazes.features[row] if gazes.features.size else None),
            uncorrected_cam=raw_cam,
            error_deg=calibration.coverage.error_deg(seen, gazes.error_deg[row], left_out_deg),
        )
        if (vague := gazes.error_deg > MAX_ERROR_DEG).any():
            gazes = gazes.without_gaze(vague, EYES_HIDDEN)
    return gazes


def onto_screen(gazes: Gazes, calibrations: Mapping[int, Calibration]) -> Gazes:
    """Fill `screen_px` and `on_screen` from a corrected gaze."""
    for row, calibration in _calibrated(gazes, calibrations):
        if calibration.screen:
            point_px = calibration.screen_px(gazes.origin_cam_mm[row], gazes.direction_cam[row])
            gazes = _with_row(gazes, row, screen_px=point_px, on_screen=calibration.screen.contains(point_px))
    return gazes


def _calibrated(gazes: Gazes, calibrations: Mapping[int, Calibration]) -> Iterator[tuple[slice, Calibration]]:
    for row, person in enumerate(gazes.person.tolist()):
        if person in calibrations and gazes.has_gaze[row]:
            yield slice(row, row + 1), calibrations[person]


def _with_row(gazes: Gazes, row: slice, **values: np.ndarray) -> Gazes:
    arrays = {name: getattr(gazes, name).copy() for name in values}
    for name, array in arrays.items():
        array[row] = values[name]
    return replace(gazes, **arrays)
