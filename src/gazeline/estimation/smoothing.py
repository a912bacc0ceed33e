"""Steadies gaze during a fixation without dragging behind a saccade."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from gazeline.estimation.result import Gazes
from gazeline.geometry.angles import unit

_WINDOW_S = 0.4
_SETTLE_S = 0.099
# One sample this far from the fixation is a saccade; so is the mean of the last _SETTLE_S beyond the smaller angle.
_COS_JUMP = math.cos(math.radians(5.0))
_COS_SHIFT = math.cos(math.radians(1.0))


class _Fixation:
    def __init__(self) -> None:
        self.samples: deque[tuple[float, np.ndarray]] = deque()
        self._start_s = -math.inf

    def add(self, time_s: float, direction: np.ndarray) -> np.ndarray:
        if self.samples and self._mean(-math.inf) @ direction < _COS_JUMP:
            self.samples.clear()
        self.samples.append((time_s, direction.copy()))
        recent_s = time_s - _SETTLE_S
        if self._start_s < recent_s and self._mean(-math.inf) @ self._mean(recent_s) < _COS_SHIFT:
            self._start_s = time_s
        # After a small saccade, the older samples leave one by one, since its exact time is unknown.
        while self.samples[0][0] < max(min(self._start_s, recent_s), time_s - _WINDOW_S):
            self.samples.popleft()
        return self._mean(-math.inf)

    def _mean(self, since_s: float) -> np.ndarray:
        return unit(sum(direction for time_s, direction in self.samples if time_s >= since_s))


class GazeSmoother:
    """Averages each face's gaze over its current fixation."""

    def __init__(self) -> None:
        self._fixations: dict[int, _Fixation] = {}

    def smooth(self, gazes: Gazes, time_s: float) -> Gazes:
        """The stage: a frame's gazes, each steadied."""
        faces = zip(gazes.face_id.tolist(), gazes.direction_cam, strict=True)
        directions = [self(face_id, time_s, direction) for face_id, direction in faces]
        return replace(gazes, direction_cam=np.reshape(directions, (-1, 3)))

    def __call__(self, face_id: int, time_s: float, direction: np.ndarray) -> np.ndarray:
        """The smoothed unit vector. NaN, as in a blink, comes back unchanged and leaves no trace."""
        if math.isnan(direction[0]):
            return direction
        self._fixations = {key: old for key, old in self._fixations.items() if time_s - old.samples[-1][0] < _WINDOW_S}
        return self._fixations.setdefault(face_id, _Fixation()).add(time_s, direction)
