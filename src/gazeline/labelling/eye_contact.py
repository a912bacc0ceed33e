"""The free label of snapshots: in about a third of them, the person looks into the lens."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from gazeline.datasets.eye_labels import looks_into_lens

# The normalised camera aims 20 mm below the eyes, and snapshots are taken from about 1.2 m.
LENS_DEG = np.array([-1.0, 0.0])
MIN_FACES = 200
_ROUNDS = 25
_APPEARANCE_RIDGE = 1000.0
_MIN_SPREAD_DEG = 0.1


class EyeContact(NamedTuple):
    chance: np.ndarray  # (N,) that the face looks into the lens
    leaks: np.ndarray  # (T,) the share of the head's yaw that each teacher wrongly adds to the gaze


def find_eye_contact(gazes_deg: np.ndarray, head_yaw_deg: np.ndarray, readable: np.ndarray) -> EyeContact:
    """Fit a narrow peak and a broad background to the (T, N, 2) pitch and yaw of T teachers."""
    terms = np.c_[np.ones(len(head_yaw_deg)), np.nan_to_num(head_yaw_deg)]
    peak = (readable & looks_into_lens(gazes_deg.mean(0))).astype(float)
    for _ in range(_ROUNDS):
        weighted = terms.T * peak
        lines = np.linalg.solve(weighted @ terms + np.eye(2), weighted @ gazes_deg)
        misses_deg = (gazes_deg - terms @ lines).mean(0)
        near, far = (_log_density(misses_deg, weights) for weights in (peak, readable - peak))
        peak = readable * np.exp(near - np.logaddexp(near, far))
    return EyeContact(peak, lines[:, 1, 1])


def misread_pitch_deg(
    pitch_deg: np.ndarray, chance: np.ndarray, appearance: np.ndarray, head_pitch_deg: np.ndarray
) -> np.ndarray:
    """How much higher than others each face is read because of its looks. Children's large eyes read low.

    It is learnt from those who look into the lens. The head's pitch is accounted for, and stays in the gaze.
    """
    looks = (appearance - appearance.mean(0)) / appearance.std(0).clip(1e-6)
    terms = np.c_[np.ones(len(looks)), np.nan_to_num(head_pitch_deg), looks]
    penalties = np.r_[1e-6, 1e-6, np.full(looks.shape[1], _APPEARANCE_RIDGE)]
    weighted = terms.T * chance
    misread_deg = looks @ np.linalg.solve(weighted @ terms + np.diag(penalties), weighted @ pitch_deg)[2:]
    return misread_deg - np.average(misread_deg, weights=chance + 1e-9)


def _log_density(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of a normal distribution fitted to the weighted points, times their total weight."""
    weights = weights + 1e-9
    mean = np.average(points, 0, weights)
    spread = np.sqrt(np.average((points - mean) ** 2, 0, weights)).clip(_MIN_SPREAD_DEG)
    return np.log(weights.sum()) + norm.logpdf(points, mean, spread).sum(1)
