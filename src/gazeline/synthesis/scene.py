"""What a render shows: the pose, gaze and lids that make its label, and the seed of everything else."""

from dataclasses import dataclass

import numpy as np

from gazeline.geometry.angles import angles_from_vector, head_rotation, vector_from_angles
from gazeline.geometry.normalization import HeadPose, aim_at

# How far eyes turn in the head: up, down, sideways.
_UP_DEG, _DOWN_DEG, _SIDEWAYS_DEG = 32, 45, 48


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

    @property
    def eyes_open(self) -> np.ndarray:
        """0 to 1 for each eye. It passes 0.5 where the lid reaches the pupil."""
        return np.clip((1 - np.array(self.closed)) / 0.9, 0, 1)


def random_scene(rng: np.random.Generator, origin_cam_mm: np.ndarray) -> Scene:
    """Head yaw to ±60° and pitch to ±35° as seen from the lens, and the eyes over their whole range."""
    own_eyes = rng.random() < 0.1
    if own_eyes:
        pitch_deg, yaw_deg = rng.normal(0, 6, 2).clip(-14, 14)
    elif rng.random() < 0.45:
        pitch_deg, yaw_deg = rng.uniform(-35, 35), rng.uniform(-60, 60)
    else:
        pitch_deg, yaw_deg = rng.normal(0, 12), rng.uniform(-40, 40)
    angles_deg = np.clip(pitch_deg, -35, 35), np.clip(yaw_deg, -60, 60), rng.normal(0, 7)
    ray_from_head = head_rotation(*np.radians(angles_deg))
    cam_from_ray = aim_at(origin_cam_mm, np.eye(3)).T

    # Half of the people look at something around or below the lens, such as a screen, and half anywhere. Both spreads
    # are flat: a peak would teach a network to shrink toward it, or to read the head in place of the eyes.
    near_lens = rng.random() < 0.5
    while True:
        if near_lens:
            gaze_head = vector_from_angles(*np.radians(rng.uniform((-35, -32), (25, 32)))) @ ray_from_head
        else:
            gaze_head = vector_from_angles(
                *np.radians(rng.uniform((-_DOWN_DEG, -_SIDEWAYS_DEG), (_UP_DEG, _SIDEWAYS_DEG)))
            )
        up_deg, sideways_deg = np.degrees(angles_from_vector(gaze_head))
        if np.hypot(up_deg / (_UP_DEG if up_deg > 0 else _DOWN_DEG), sideways_deg / _SIDEWAYS_DEG) < 1:
            break
        near_lens = near_lens and rng.random() < 0.7

    closed, chance = np.zeros(2), rng.random()
    if chance < 0.13 and not own_eyes:
        closed += min(rng.uniform(0.25, 1.3), 1)
        if chance < 0.025:
            closed[rng.integers(2)] = 0
    cam_from_head = cam_from_ray @ ray_from_head
    return Scene(
        HeadPose(cam_from_head, origin_cam_mm),
        cam_from_head @ gaze_head,
        seed=int(rng.integers(2**62)),
        closed=(closed[0], closed[1]),
        glasses=rng.random() < 0.45,
        occluded=rng.random() < 0.3,
        variety=rng.uniform(0.3, 1.0) if own_eyes else 1.0,
        own_eyes=own_eyes,
    )
