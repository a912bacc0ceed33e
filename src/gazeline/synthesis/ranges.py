"""What varies from one training image to the next. A pair of tuples is the low and high of a uniform draw."""

import numpy as np

from gazeline.geometry.angles import angles_from_vector

EYES_IN_HEAD_DEG = ((-45, -48), (32, 48))  # pitch and yaw
IRIS_RADIUS_MM = 5.9
BLINK_SHARE, WINK_SHARE = 0.13, 0.025

# Rendered scenes, as seen from the lens
TURNED_DEG, TURNED_SHARE = ((-35, -60), (35, 60)), 0.35
PROFILE_DEG, PROFILE_SHARE = ((-25, 60), (25, 90)), 0.05
ROLL_DEG = 7
NEAR_LENS_DEG = ((-35, -32), (25, 32))
OWN_EYES_SHARE, GLASSES_SHARE, OCCLUDED_SHARE = 0.05, 0.45, 0.3
HINDRANCE_SHARES = {"letterbox": 0.5, "mask": 0.15, "fringe": 0.17, "obstacle": 0.14, "dark lenses": 0.04}

# Rendered eyes and lenses
LID_GAINS = ((1.3, 1.1, 0.4), (1.7, 1.5, 0.7))  # upper going down and up, lower: shares of the iris's travel
OPENING_GAIN = (0.45, 0.65)  # how far the whole opening follows the iris
EPICANTHIC_SHARE = 0.42
DIOPTRES = (-9, -2.5, 3)  # least, likeliest, most

# Redirected photos
FLATTENING = 0.6  # 0 copies every face equally often, and 1 every gaze
REDIRECTED_SHARE = 0.4  # of the faces whose head and gaze are this near to the lens:
REDIRECTED_HEAD_DEG, REDIRECTED_GAZE_DEG = 42, 15
REDIRECTION_DEG = ((-8, -28), (8, 28))  # pitch and yaw; a warp lacks the shading of a real look far down
IRIS_LEVERS_MM = (11.9, 9.5)  # the eye turns sideways about a point behind its centre, and up about one in front
REDIRECTED_LID_GAINS = (
    (1.15, 1.05, 0.45, -0.05),
    (1.5, 1.4, 0.7, 0.2),
)  # as LID_GAINS, and the corners beyond the lower
REDIRECTED_LID_REST_MM = ((0.1, 0.25), (0.3, 0.35))  # mean and spread of each lid's sag; people smile for photos
LANDMARK_DRIFT = (np.array([0.0, -0.2]), np.array([0.25, 0.25]))  # shares of the iris's travel
REDIRECTED_BLINK_SHARE, REDIRECTED_WINK_SHARE = 0.35, 0.17
COVERED_SHARE, LETTERBOXED_SHARE, DEGRADED_SHARE = 0.05, 0.12, 0.4


def eyes_can_reach(gaze_head: np.ndarray) -> bool:
    """Whether the gaze lies in the oval that fills `EYES_IN_HEAD_DEG`."""
    angles_deg, (low, high) = np.degrees(angles_from_vector(gaze_head)), EYES_IN_HEAD_DEG
    return bool(np.hypot(*angles_deg / np.where(angles_deg > 0, high, low)) < 1)


def random_closure(
    rng: np.random.Generator, blink_share: float = BLINK_SHARE, wink_share: float = WINK_SHARE
) -> tuple[float, float]:
    """How far the right and left lid are lowered: mostly not at all, else a blink, half a blink or a wink."""
    closed, chance = np.zeros(2), rng.random()
    if chance < blink_share:
        closed += min(rng.uniform(0.25, 1.3), 1)
        if chance < wink_share:
            closed[rng.integers(2)] = 0
    return closed[0], closed[1]
