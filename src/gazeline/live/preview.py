"""What the page draws for a frame: the faces with their arrows, and the gaze dot."""

import numpy as np

from gazeline.calibration.uncertainty import RADIUS_80_PER_MEAN
from gazeline.estimation.result import Gazes
from gazeline.estimation.smoothing import GazeSmoother
from gazeline.live.fitting import Fit
from gazeline.live.messages import Message
from gazeline.media.drawing import arrow_offset


def describe_faces(gazes: Gazes) -> list[Message]:
    return [
        {
            "box_px": gazes.box_px[face].tolist(),
            "eyes_px": gazes.eyes_px[face].tolist(),
            "arrow": _arrow(gazes, face) if gazes.has_gaze[face] else None,
            "is_participant": bool(gazes.is_participant[face]),
        }
        for face in range(len(gazes))
    ]


class GazeDot:
    """The gaze point steadied for the eye, with a ring that holds about 80% of single frames."""

    def __init__(self) -> None:
        self._smoother = GazeSmoother()

    def place(self, time_s: float, participant: Gazes, fit: Fit) -> Message | None:
        calibration, error = fit.calibration, fit.error
        if not (error and np.isfinite(participant.screen_px).any()):
            return None
        direction = self._smoother(int(participant.face_id[0]), time_s, participant.direction_cam[0])
        point_px = calibration.screen_px(participant.origin_cam_mm[0], direction)
        if not np.isfinite(point_px).all():
            return None
        # A frame's own bound is wider in poses that the calibration never saw.
        radius_deg = np.fmax(participant.error_deg[0], RADIUS_80_PER_MEAN * error.deg)
        return {"point_px": point_px.tolist(), "radius_px": float(radius_deg) * error.px / max(error.deg, 1e-6)}


def _arrow(gazes: Gazes, face: int) -> list[float]:
    offset = arrow_offset(gazes.direction_cam[face], gazes.origin_cam_mm[face])
    return (offset * (-1 if gazes.mirrored else 1, 1)).tolist()
