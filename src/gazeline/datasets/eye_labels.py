"""What the labels of the lids mean, for renders, teachers and training alike. Pairs are the right and left eye."""

import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import angles_from_vector

OPEN_COLUMNS = ("right_eye_open", "left_eye_open")
SEEN_COLUMNS = ("right_eye_seen", "left_eye_seen")
# An adult's lids at rest, on a face scaled to 63 mm between the eyes.
OPEN_GAP_MM = 9.5
# Below this aperture, lids and lashes hide the pupil.
SHUT_APERTURE = 0.3
# Between the two, a blink cannot be told from a far look down.
SURELY_OPEN_APERTURE = 0.42
# The nose starts to hide the far eye at the first turn, and has hidden it at the second.
_FAR_EYE_DEG = (45, 62)
# Yaw is read well and decides. A narrow limit on pitch would keep only the people whom the judge already reads right.
_EYE_CONTACT_DEG = (12, 4)


def aperture(lid_gap_mm: ArrayLike) -> np.ndarray:
    """From 0 for shut lids to 1 for open ones.

    >>> aperture([0, 4.75, 12]).tolist()
    [0.0, 0.5, 1.0]
    """
    return np.clip(np.divide(lid_gap_mm, OPEN_GAP_MM), 0, 1)


def seen_from_pose(head_norm: np.ndarray) -> np.ndarray:
    """(..., 2) 1 for an eye that faces the lens, 0 for one behind the nose, and NaN in between."""
    away_deg = np.degrees(angles_from_vector(head_norm).yaw_rad)[..., None] * np.array([1, -1])
    return np.where(away_deg < _FAR_EYE_DEG[0], 1, np.where(away_deg > _FAR_EYE_DEG[1], 0, np.nan))


def shut_share(eyes_open: np.ndarray) -> np.ndarray:
    """(N, 1) from (N, 2) apertures: 1 where no eye is open, 0 where one surely is, and NaN in between.

    >>> shut_share(np.array([[0, 0.1], [0, 1], [0.35, 0.35], [np.nan, 0]])).ravel().tolist()
    [1.0, 0.0, nan, 1.0]
    """
    widest = np.fmax(eyes_open[:, :1], eyes_open[:, 1:])
    return np.where(widest < SHUT_APERTURE, 1, np.where(widest > SURELY_OPEN_APERTURE, 0, np.nan))


def eye_columns(eyes_open: np.ndarray, eyes_seen: np.ndarray) -> dict[str, float]:
    """The cells of a sample. A covered eye's aperture is unknown."""
    values = np.r_[np.where(eyes_seen == 0, np.nan, eyes_open), eyes_seen].round(3).tolist()
    return dict(zip((*OPEN_COLUMNS, *SEEN_COLUMNS), values, strict=True))


def looks_into_lens(gaze_deg: np.ndarray) -> np.ndarray:
    """Whether (..., 2) estimated pitch and yaw, counted from the line to the lens, are most likely eye contact.

    >>> looks_into_lens(np.array([[-8, 2], [0, 8]])).tolist()
    [True, False]
    """
    return np.asarray((abs(gaze_deg) < _EYE_CONTACT_DEG).all(-1))
