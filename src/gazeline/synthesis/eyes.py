"""Turns the eyeballs, moves the lids with them, and chooses their appearance."""

from typing import NamedTuple

import numpy as np

from gazeline.geometry.angles import angles_from_vector, unit
from gazeline.synthesis import ranges
from gazeline.synthesis.head import LID_COLUMNS, Head
from gazeline.synthesis.scene import Scene
from gazeline.synthesis.shape import LIMBUS_DEPTH_MM, Shape

_ACROSS = np.linspace(0, 1, LID_COLUMNS)
_ARCH = np.sin(np.pi * _ACROSS).clip(0)
_IRIS_RGB = np.array([[22, 16, 14], [45, 28, 20], [85, 55, 32], [95, 95, 65], [85, 105, 125], [125, 140, 150]], float)
_MAX_GLINTS = 4


class Eyes(NamedTuple):
    """All that the eye shader needs, on the texture. Leading axes of 2 are the right and left eye."""

    own: bool
    corners_x_mm: np.ndarray
    rest_lids_y_mm: np.ndarray
    lids_y_mm: np.ndarray
    rest_iris_mm: np.ndarray
    globes_mm: np.ndarray
    axes: np.ndarray
    iris_radius_mm: float
    iris_oval: float  # the square of its width over its height
    limbus_blur_mm: float
    pupil_share: float
    pupil_contrast: float
    iris_rgb: np.ndarray
    iris_streaks: np.ndarray
    sclera_rgb: np.ndarray
    lid_rgb: np.ndarray
    lid_slack_mm: float
    unfolding: float  # the share of the upper lid's travel that its crease does not follow
    crease_fade: float
    lower_fade: float
    relief: np.ndarray  # light on the lower lid's margin and roll, under the roll, and in the crease
    roll_mm: float
    crease_mm: float
    lid_shadow: float
    lid_shadow_mm: float
    corner_shadow: float
    narrow_shadow: float
    feather_mm: float
    folds: np.ndarray  # outer and inner corner: the fold's darkness, length, slope and depth; the hollow's darkness
    caruncle: np.ndarray  # how much of the inner corner is repainted, and how bright
    lower_shadow: float
    margin_mm: float
    room: np.ndarray  # the cornea's sheen, its slope sideways, its step at the horizon, and where that lies
    glints: np.ndarray  # rows of direction (3), angular radius, brightness


def pose_eyes(
    head: Head, shape: Shape, scene: Scene, gaze_texture: np.ndarray, to_lens: np.ndarray, rng: np.random.Generator
) -> Eyes:
    """Aim both eyes at one point along the gaze."""
    target_mm = gaze_texture / rng.uniform(1 / 4000, 1 / 400)
    sights = unit(target_mm - shape.globes_mm * (1, 1, 0))
    axes = np.array([_turned(rest, sight) for rest, sight in zip(shape.rest_axes, sights, strict=True)])
    # The eye has no fixed pivot: it turns sideways about a point behind its centre, and up and down about one in front.
    levers_mm = scene.variety * rng.normal((1.5, -1.0, 0), (0.4, 0.4, 0))
    globes_mm = shape.globes_mm + levers_mm * (axes - shape.rest_axes)
    iris_x_mm = head.iris_mm[:, 0] + LIMBUS_DEPTH_MM * (axes - shape.rest_axes)[:, 0]
    lids_y_mm = _move_lids(head, shape, scene, float(angles_from_vector(gaze_texture).pitch_rad), iris_x_mm, rng)

    # Irises differ less than their measurements do, and a network needs them as its ruler.
    iris_radius_mm = 0.6 * ranges.IRIS_RADIUS_MM + 0.4 * float(head.iris_mm[:, 2].mean())
    iris_rgb = head.iris_rgb * np.exp(scene.variety * rng.normal(-0.3, 0.3))
    if rng.random() < 0.5 * scene.variety:
        iris_rgb = np.outer(rng.uniform(0.75, 1.15, len(iris_rgb)), _IRIS_RGB[int(len(_IRIS_RGB) * rng.random() ** 3)])
    glints = np.c_[
        unit(to_lens + rng.normal((0, -0.6, 0), (0.7, 0.65, 0.2), (_MAX_GLINTS, 3))),
        np.exp(rng.uniform(np.log(0.07), np.log(0.7), _MAX_GLINTS)),
        rng.uniform(0.1, 1, _MAX_GLINTS) * (rng.random(_MAX_GLINTS) < 0.35),
    ]
    glints[:, 4] *= np.minimum(255, 30 / glints[:, 3] ** 1.3)
    folds = rng.uniform(
        [(-0.2, 1, -0.1, 1.2, -0.3), (-0.3, 0.5, 0, 1.2, 0)], [(0.65, 7, 0.6, 2.6, 0.3), (0.4, 3, 1.1, 2.8, 0.4)]
    )
    folds[:, 4] *= scene.variety
    folds[:, 0] = scene.variety * np.clip(folds[:, 0] + 0.15 * shape.hood, 0, 0.8)
    return Eyes(
        own=bool(scene.own_eyes),
        corners_x_mm=head.corners_x_mm,
        rest_lids_y_mm=head.lids_y_mm,
        lids_y_mm=head.lids_y_mm if scene.own_eyes else lids_y_mm,
        rest_iris_mm=head.iris_mm,
        globes_mm=shape.globes_mm if scene.own_eyes else globes_mm,
        axes=axes,
        iris_radius_mm=iris_radius_mm * (1 + scene.variety * rng.normal(0, 0.02)),
        iris_oval=1 + scene.variety * rng.uniform(0, 0.2),
        limbus_blur_mm=rng.uniform(0.25, 0.8),
        pupil_share=rng.uniform(0.22, 0.58),
        pupil_contrast=min(rng.uniform(-0.6, 0.7) + float(iris_rgb.mean()) / 90, 1.0),
        iris_rgb=iris_rgb,
        iris_streaks=1 + rng.normal(0, rng.uniform(0.03, 0.16), 40),
        sclera_rgb=head.sclera_rgb * np.exp(scene.variety * rng.normal(0.06, 0.13)),
        lid_rgb=head.lid_rgb * rng.uniform(0.9, 1.12),
        lid_slack_mm=rng.uniform(1.5, 4.5),
        unfolding=rng.uniform(0.15, 0.8),
        lid_shadow=rng.uniform(0.25, 0.8),
        lid_shadow_mm=rng.uniform(0.6, 3.2),
        crease_fade=scene.variety * np.clip(rng.uniform(-0.6, 0.6) + 0.8 * shape.hood, 0, 0.9),
        lower_fade=scene.variety * np.clip(rng.uniform(-0.3, 1.1), 0, 0.9),
        relief=scene.variety * rng.normal((0.0, 0.0, -0.1, -0.05), (0.18, 0.14, 0.12, 0.14)),
        roll_mm=rng.uniform(3, 7),
        crease_mm=rng.uniform(2, 6),
        corner_shadow=rng.uniform(0.0, 0.35),
        narrow_shadow=rng.uniform(0.04, 0.24),
        feather_mm=rng.uniform(0, 3),
        folds=folds,
        caruncle=scene.variety * np.clip(rng.uniform((-0.2, 0.45), (2.0, 0.95)), 0, 1),
        lower_shadow=rng.uniform(0.1, 0.5),
        margin_mm=rng.uniform(0.5, 1.8),
        room=np.append(rng.uniform(0, 1) ** 1.5 * 24 * rng.normal((1, 0, 0.4), (0, 0.4, 0.5)), rng.normal(0.1, 0.3)),
        glints=glints,
    )


def _turned(vector: np.ndarray, sight: np.ndarray) -> np.ndarray:
    """The vector after the shortest rotation from straight ahead to `sight` (Listing's law)."""
    ahead = np.array([0, 0, -1.0])
    both = ahead + sight
    return vector - both * (both @ vector) / (1 + ahead @ sight) + 2 * (ahead @ vector) * sight


def _move_lids(
    head: Head,
    shape: Shape,
    scene: Scene,
    pitch_rad: float,
    iris_x_mm: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The upper lid outruns the iris, most of all on the way down; the lower goes about half as far."""
    drop_mm = -LIMBUS_DEPTH_MM * np.sin(pitch_rad)
    down_gain, up_gain, lower_gain = rng.uniform(*ranges.LID_GAINS) - shape.opening_gain
    # People posing for a portrait hold their eyes wider than they do at rest.
    droop_mm, squint_mm = scene.variety * rng.normal((0.3, 0), (0.3, 0.2))
    upper_arch, lower_arch = _ARCH ** rng.uniform(0.6, 1.0), _ARCH ** rng.uniform(0.7, 1.1)
    lower_share = rng.uniform(0.1, 0.5)  # of a blink
    lids = head.lids_y_mm.copy()
    lids += shape.hood * rng.uniform((0, -0.5), (0.6, 0))[:, None] * _ARCH
    for (upper, lower), corners, rest_x, x, closed in zip(
        lids, head.corners_x_mm, head.iris_mm[:, 0], iris_x_mm, scene.closed, strict=True
    ):
        columns = corners[0] + _ACROSS * (corners[1] - corners[0])
        least = np.minimum(0.38 * (lower - upper).clip(0), 3.5 * _ARCH)
        # The cornea lifts the lids where it passes under them.
        lift = (
            rng.uniform(0.2, 1.2)
            * _ARCH
            * (np.exp(-(((columns - x) / 6) ** 2)) - np.exp(-(((columns - rest_x) / 6) ** 2)))
        )
        ripple = scene.variety * rng.normal(0, 0.1, (2, 1)) * np.sin(2 * np.pi * _ACROSS)
        upper += upper_arch * (drop_mm * (down_gain if drop_mm > 0 else up_gain) + droop_mm) - lift + ripple[0]
        lower += lower_arch * (drop_mm * lower_gain - squint_mm) + 0.5 * lift + 0.6 * ripple[1]
        np.minimum(upper, lower - least, out=upper)
        opening = lower - upper
        upper += (1 - lower_share) * closed * opening
        lower -= lower_share * closed * opening
    return lids
