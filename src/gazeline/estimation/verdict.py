"""Whether a face has a gaze at all and, if not, why."""

from typing import NamedTuple

import numpy as np

from gazeline.estimation.model import Prediction
from gazeline.estimation.result import EYES_CLOSED, EYES_HIDDEN, OK, TURNED_AWAY
from gazeline.geometry.angles import angle_between_deg, angles_from_vector, vector_from_angles
from gazeline.geometry.head_pose import TURNED_AWAY_DEG, full_turn_deg

# A gaze that may be further off than this is no estimate.
MAX_ERROR_DEG = 25.0
# Below a half, since a gaze from shut eyes does more harm than a missing one.
_SHUT_CHANCE = 1 / 3
# No eye turns further in its head.
_EYES_REACH_DEG = 55.0
# The landmarks count as much as the network, and over this range of turns take over, since it sees less of the eyes.
_HANDOVER_DEG = (35, 55)
# Half an eye's width and the room that its lids need, as shares of the face's height.
_EYE_MARGINS = (0.04, 0.04)
# With one eye this far beyond the edge, the nose is cut too, and the other eye's gaze drifts to the lens.
_HALVED_FACE = 0.13


class Verdict(NamedTuple):
    status: np.ndarray  # (N,)
    eyes_open: np.ndarray  # (N, 2), NaN for an eye that cannot be seen


def head_direction(predicted_norm: np.ndarray, landmarks_norm: np.ndarray) -> np.ndarray:
    """(N, 3) where each face points, from the network, which may not say, and from the landmarks."""
    fitted_deg = np.degrees(angles_from_vector(landmarks_norm))
    fitted_deg[1] = full_turn_deg(fitted_deg[1])
    predicted_deg = np.degrees(angles_from_vector(predicted_norm))
    share = np.interp(abs(fitted_deg[1]), _HANDOVER_DEG, (0.5, 1))
    head_deg = np.where(np.isnan(predicted_deg), fitted_deg, predicted_deg + share * (fitted_deg - predicted_deg))
    return vector_from_angles(*np.radians(head_deg))


def is_plainly_turned_away(landmarks_norm: np.ndarray) -> np.ndarray:
    """(N,) mask of the faces whose verdict no answer of the network could change."""
    head_norm = head_direction(np.full_like(landmarks_norm, np.nan), landmarks_norm)
    past_handover = np.degrees(abs(angles_from_vector(head_norm).yaw_rad)) > _HANDOVER_DEG[1]
    return past_handover & (_turned_deg(head_norm) > TURNED_AWAY_DEG)


def _turned_deg(head_norm: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(-head_norm[:, 2]))


def eyes_in_frame(eyes_px: np.ndarray, face_heights_px: np.ndarray, sizes_wh: np.ndarray) -> np.ndarray:
    """(N, 2) mask. Landmarks of eyes just beyond the edge are guessed, and often land just inside it."""
    margins_px = face_heights_px[:, None, None] * np.array(_EYE_MARGINS)
    inside = (eyes_px >= margins_px) & (eyes_px <= sizes_wh[:, None] - 1 - margins_px)
    beyond_px = np.maximum(-eyes_px, eyes_px - sizes_wh[:, None] + 1)[..., 0].max(1, keepdims=True)
    halved = beyond_px > _HALVED_FACE * face_heights_px[:, None]
    # An edge that runs along the eyes and cuts one has cut the other's lids and brow too.
    return inside[..., 0] & inside[..., 1].all(1, keepdims=True) & ~halved


def judge(prediction: Prediction, head_norm: np.ndarray, in_frame: np.ndarray) -> Verdict:
    turned_deg = _turned_deg(head_norm)
    # Models without these two outputs give NaN, which covers no eye and leaves shutting to the apertures.
    seen = in_frame & ~(prediction.eyes_seen < 0.5)
    shut_chance = prediction.eyes_shut[:, 0]
    shut = np.where(np.isnan(shut_chance), (prediction.eyes_open < 0.5).all(1), shut_chance > _SHUT_CHANCE)
    impossible = angle_between_deg(prediction.gaze_norm, head_norm) > _EYES_REACH_DEG
    unreadable = ~seen.any(1) | impossible | (prediction.error_deg > MAX_ERROR_DEG)
    reasons = (
        (turned_deg > TURNED_AWAY_DEG, TURNED_AWAY),
        (shut & seen.any(1), EYES_CLOSED),
        (unreadable & in_frame.any(1) & (turned_deg > _HANDOVER_DEG[1]), TURNED_AWAY),
        (unreadable, EYES_HIDDEN),
    )
    status = np.select([holds for holds, _ in reasons], [name for _, name in reasons], OK)
    return Verdict(status, np.where(seen & (status != TURNED_AWAY)[:, None], prediction.eyes_open, np.nan))
