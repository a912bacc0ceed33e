"""What a render shows: the pose, gaze and lids that make its label, and the seed of everything else."""

from dataclasses import dataclass

import numpy as np

from gazeline.geometry.angles import head_rotation, vector_from_angles
from gazeline.geometry.normalization import HeadPose, aim_at
from gazeline.synthesis import ranges


@dataclass(frozen=True, eq=False)
class Scene:
    """`seed` fixes the face's shape, the light, the glasses and the background, whatever the pose and gaze."""

    pose: HeadPose
    gaze_cam: np.ndarray
    seed: int = 0
    closed: tuple[float, float] = (0.0, 0.0)  # right and left lid, from open to shut
    glasses: bool = False
    occluded: bool = False  # a mask, a fringe, dark lenses or something in front
    variety: float = 1.0  # 0 keeps the portrait's own shape, skin and light
    own_eyes: bool = False  # the photographed eyes stay; they look where they did, which replaces `gaze_cam`


def random_scene(rng: np.random.Generator, origin_cam_mm: np.ndarray) -> Scene:
    """Any pose out to full profile, as seen from the lens, and the eyes over their whole range."""
    own_eyes = rng.random() < ranges.OWN_EYES_SHARE
    ray_from_head = head_rotation(*np.radians([*_head_deg(rng, own_eyes), rng.normal(0, ranges.ROLL_DEG)]))
    cam_from_head = aim_at(origin_cam_mm, np.eye(3)).T @ ray_from_head
    return Scene(
        HeadPose(cam_from_head, origin_cam_mm),
        cam_from_head @ _gaze_in_head(rng, ray_from_head),
        seed=int(rng.integers(2**62)),
        closed=(0.0, 0.0) if own_eyes else ranges.random_closure(rng),
        glasses=rng.random() < ranges.GLASSES_SHARE,
        occluded=rng.random() < ranges.OCCLUDED_SHARE,
        variety=rng.uniform(0.3, 1.0) if own_eyes else 1.0,
        own_eyes=own_eyes,
    )


def _head_deg(rng: np.random.Generator, own_eyes: bool) -> np.ndarray:
    if own_eyes:
        return rng.normal(0, 6, 2).clip(-14, 14)
    if (chance := rng.random()) < ranges.PROFILE_SHARE:
        return rng.uniform(*ranges.PROFILE_DEG) * (1, rng.choice([-1, 1]))
    if chance < ranges.PROFILE_SHARE + ranges.TURNED_SHARE:
        return rng.uniform(*ranges.TURNED_DEG)
    return np.array([rng.normal(0, 12), rng.uniform(-40, 40)]).clip(*ranges.TURNED_DEG)


def _gaze_in_head(rng: np.random.Generator, ray_from_head: np.ndarray) -> np.ndarray:
    # Half of the people look at something around or below the lens, such as a screen, and half anywhere. Both spreads
    # are flat: a peak would teach a network to shrink toward it, or to read the head in place of the eyes.
    near_lens = rng.random() < 0.5
    while True:
        if near_lens:
            gaze_head = vector_from_angles(*np.radians(rng.uniform(*ranges.NEAR_LENS_DEG))) @ ray_from_head
        else:
            gaze_head = vector_from_angles(*np.radians(rng.uniform(*ranges.EYES_IN_HEAD_DEG)))
        if ranges.eyes_can_reach(gaze_head):
            return gaze_head
        near_lens = near_lens and rng.random() < 0.7
