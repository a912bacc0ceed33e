"""From several teachers' opinions to one label for each face."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gazeline.datasets.eye_labels import SURELY_OPEN_APERTURE, seen_from_pose
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.head_pose import TURNED_AWAY_DEG, full_turn_deg
from gazeline.labelling.eye_contact import LENS_DEG, find_eye_contact, misread_pitch_deg
from gazeline.labelling.opinion import Opinion

# Between these readings, teachers fall ever further short of a look down.
_STRETCHED_DEG, _LOWEST_DEG = (-25.0, -4.0), -55.0
# Labels move only part of the way to the lens: a student of too many zeros reads every real face as eye contact.
_KEPT_AT_LENS = 0.3
# Errors that were measured at eye contact fade out over this range of yaw.
_NEAR_LENS_DEG = (10, 30)
_LONE_TEACHER_ERROR_DEG = 8.0


class Labels(NamedTuple):
    """Pairs are (N, 2), and NaN where no teacher judges them."""

    gaze_deg: np.ndarray
    head_deg: np.ndarray
    eyes_open: np.ndarray
    eyes_seen: np.ndarray
    error_deg: np.ndarray  # (N,) how wrong the gaze is likely to be
    eye_contact: np.ndarray  # (N,) its chance; NaN unless these are snapshots


def agree(opinions: Sequence[Opinion], head_deg: np.ndarray, snapshots: bool = False, down_gain: float = 1.0) -> Labels:
    """`head_deg` is what the landmarks gave. At least one opinion has a gaze.

    >>> teachers = [Opinion(np.array([[-15.0, yaw]])) for yaw in (8, 12)]
    >>> agree(teachers, np.zeros((1, 2)), down_gain=1.5).gaze_deg.tolist()
    [[-20.5, 10.0]]
    """
    unknown = np.full(head_deg.shape, np.nan)
    heads, opens, seens = (_given(opinions, field) for field in ("head_deg", "eyes_open", "eyes_seen"))
    head_deg = np.mean([head_deg, *heads], 0)
    head_deg[:, 1] = full_turn_deg(head_deg[:, 1])
    # One teacher that sees a cover is believed.
    eyes_open, seen = np.mean(opens or [unknown], 0), np.fmin.reduce([unknown, *seens]).round()
    covered = (seen == 0).all(1)

    gazes_deg, chance = np.array(_given(opinions, "gaze_deg"), float), unknown[:, 0]
    # A teacher who abstains is given the others' mean, which leaves that mean as it is.
    answered = np.isfinite(gazes_deg).all(2)
    counts = answered.sum(0)
    gazes_deg = np.where(answered[..., None], gazes_deg, np.nansum(gazes_deg, 0) / counts.clip(1)[:, None])
    if snapshots:
        readable = ~(eyes_open.mean(1) < SURELY_OPEN_APERTURE) & ~covered & answered.all(0)
        gazes_deg, chance = _corrected(gazes_deg, head_deg, readable, _given(opinions, "appearance"))
    near_lens_deg = LENS_DEG + _KEPT_AT_LENS * (gazes_deg.mean(0) - LENS_DEG)
    stretch_deg = (down_gain - 1) * (gazes_deg[..., 0].clip(*_STRETCHED_DEG) - _STRETCHED_DEG[1])
    elsewhere = 1 - np.nan_to_num(chance)
    gaze_deg = (gazes_deg.mean(0) + stretch_deg.mean(0)[:, None] * (1, 0)).clip((_LOWEST_DEG, -np.inf))
    gaze_deg = near_lens_deg + elsewhere[:, None] * (gaze_deg - near_lens_deg)
    gazes_deg[..., 0] += elsewhere * stretch_deg
    gaze_deg[covered | (counts == 0) | (abs(head_deg[:, 1]) > TURNED_AWAY_DEG)] = np.nan

    # Teachers share about a third of their errors, so the mean of two or three is about as wrong as they are spread.
    spread_deg = np.sqrt(gazes_deg.var(0).sum(1) * len(gazes_deg) / (counts - 1).clip(1))
    error_deg = np.where(counts > 1, spread_deg, _LONE_TEACHER_ERROR_DEG)
    facing = seen_from_pose(vector_from_angles(*np.radians(head_deg).T))
    return Labels(gaze_deg, head_deg, eyes_open, np.where(facing == 1, seen, facing), error_deg, chance)


def _corrected(
    gazes_deg: np.ndarray, head_deg: np.ndarray, readable: np.ndarray, appearances: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The teachers' gazes, less the errors that they make at eye contact, and each face's chance of eye contact."""
    chance, leaks = find_eye_contact(gazes_deg, head_deg[:, 1], readable)
    errors_deg = np.zeros_like(gazes_deg)
    nearness = np.interp(abs(gazes_deg[..., 1].mean(0)), _NEAR_LENS_DEG, (1, 0))
    errors_deg[..., 1] = leaks[:, None] * nearness * np.nan_to_num(head_deg[:, 1])
    pitch_deg = gazes_deg[..., 0].mean(0)
    # Each correction finds more of the children who look into the lens, and so improves the next.
    for _ in range(3 if appearances else 0):
        errors_deg[..., 0] = misread_pitch_deg(pitch_deg, chance, np.hstack(appearances), head_deg[:, 0])
        chance = find_eye_contact(gazes_deg - errors_deg, head_deg[:, 1], readable).chance
    return gazes_deg - errors_deg, chance


def _given(opinions: Sequence[Opinion], field: str) -> list[np.ndarray]:
    return [values for opinion in opinions if (values := getattr(opinion, field)) is not None]
