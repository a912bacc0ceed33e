"""Steadies gaze during a fixation without dragging behind a saccade."""

import math
from collections import deque

import numpy as np

from gazeline.geometry.angles import unit

_WINDOW_S = 0.4
_SETTLE_S = 0.099
# One sample this far from the fixation is a saccade; so is the mean of the last _SETTLE_S beyond the smaller angle.
_COS_JUMP = math.cos(math.radians(5.0))
_COS_SHIFT = math.cos(math.radians(1.0))


class GazeSmoother:
    """Averages each face's gaze over its current fixation."""

    def __init__(self) -> None:
        self._fixations: dict[int, deque[tuple[float, np.ndarray]]] = {}

    def __call__(self, face_id: int, time_s: float, direction: np.ndarray) -> np.ndarray:
        """The smoothed unit vector. NaN, as in a blink, comes back unchanged and leaves no trace."""
        if math.isnan(direction[0]):
            return direction
        self._fixations = {key: past for key, past in self._fixations.items() if 0 <= time_s - past[-1][0] < _WINDOW_S}
        fixation = self._fixations.setdefault(face_id, deque())
        if fixation and _mean(fixation, time_s - _WINDOW_S) @ direction < _COS_JUMP:
            fixation.clear()
        fixation.append((time_s, direction.copy()))
        shifted = _mean(fixation, time_s - _WINDOW_S) @ _mean(fixation, time_s - _SETTLE_S) < _COS_SHIFT
        start_s = time_s - (_SETTLE_S if shifted else _WINDOW_S)
        while fixation[0][0] < start_s:
            fixation.popleft()
        return _mean(fixation, start_s)


def _mean(fixation: deque[tuple[float, np.ndarray]], start_s: float) -> np.ndarray:
    return unit(sum(direction for time_s, direction in fixation if time_s >= start_s))
