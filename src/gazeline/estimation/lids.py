"""Blinks that no single frame shows: many close only half way, or fall between two frames."""

from collections import deque

import numpy as np

from gazeline.estimation.result import EYES_CLOSED, OK, Gazes

_FALL_S = 0.17
# Of their recent openness: the eye that closes more, and the other, which a wink leaves open. A look down is slower.
_CLOSING_SHARES = (0.75, 0.85)
_LEAST_FALL = 0.25


class LidWatcher:
    """Takes the gaze from faces whose lids have just dropped, since the eyes then seem to look elsewhere."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, int, list[float]]] = deque()

    def __call__(self, gazes: Gazes, time_s: float) -> Gazes:
        while self._recent and self._recent[0][0] < time_s - _FALL_S:
            self._recent.popleft()
        faces = list(zip(gazes.face_id.tolist(), gazes.eyes_open.tolist(), strict=True))
        closing = (gazes.status == OK) & [self._is_closing(*face) for face in faces]
        self._recent.extend((time_s, *face) for face in faces)
        if not closing.any():
            return gazes
        return gazes.without_gaze(closing, EYES_CLOSED)

    def _is_closing(self, face_id: int, eyes_open: list[float]) -> bool:
        if not min(eyes_open) <= 1 - _LEAST_FALL:
            return False
        before = np.fmax.reduce([eyes_open, *(eyes for _, other, eyes in self._recent if other == face_id)])
        shares = np.sort(eyes_open / before.clip(1e-3))
        return bool((shares < _CLOSING_SHARES).all() and (before - eyes_open).max() >= _LEAST_FALL)
