"""Which of the faces is the one person whom a recording is about."""

import numpy as np

from gazeline.calibration.stored import Calibration, seat_distance

# Without a calibration, whoever stays this long while the participant is gone takes over, wherever they sit.
_TAKE_OVER_S = 3.0


class Participant:
    """Stays on one face id. Anyone seen beside the participant is a bystander, and never takes their place."""

    def __init__(self) -> None:
        self._face_id: int | None = None
        self._seat_cam_mm: np.ndarray | None = None
        self._bystanders: set[int] = set()
        self._waiting_since_s: dict[int, float] = {}

    def choose(
        self, face_ids: list[int], origins_cam_mm: np.ndarray, now_s: float, calibration: Calibration | None
    ) -> int | None:
        """The participant's position among a frame's faces, or None if they are not in it."""
        if self._face_id in face_ids:
            chosen: int | None = face_ids.index(self._face_id)
        else:
            chosen = self._successor(face_ids, origins_cam_mm, now_s, calibration)
        if chosen is not None:
            self._face_id, self._seat_cam_mm = face_ids[chosen], origins_cam_mm[chosen]
            self._bystanders.update(face_ids[:chosen], face_ids[chosen + 1 :])
            self._waiting_since_s = {}
        return chosen

    def _successor(
        self, face_ids: list[int], origins_cam_mm: np.ndarray, now_s: float, calibration: Calibration | None
    ) -> int | None:
        self._waiting_since_s = {face_id: self._waiting_since_s.get(face_id, now_s) for face_id in face_ids}
        if not face_ids:
            return None
        if calibration:
            costs = calibration.seat_distance(origins_cam_mm)
            allowed = costs <= 1
        elif self._seat_cam_mm is None:
            # The nearest face, where being off to the side counts as being farther.
            return int(np.argmin(origins_cam_mm[:, 2] + np.hypot(*origins_cam_mm[:, :2].T)))
        else:
            costs = seat_distance(origins_cam_mm, self._seat_cam_mm)
            allowed = (costs <= 1) | (now_s - np.array(list(self._waiting_since_s.values())) >= _TAKE_OVER_S)
        allowed &= [face_id not in self._bystanders for face_id in face_ids]
        return int(np.argmin(np.where(allowed, costs, np.inf))) if allowed.any() else None
