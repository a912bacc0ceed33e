"""A calibration from one look into the lens, which shows a person's offset and nothing else."""

import numpy as np

from gazeline.calibration.correction import Correction
from gazeline.calibration.samples import TargetMeans, TargetSamples
from gazeline.calibration.stored import Calibration, Setup
from gazeline.calibration.uncertainty import Coverage
from gazeline.errors import GazelineError

# More than this is no person's offset: they were looking at something else.
_MAX_OFFSET_DEG = 20.0
# Half of the frames of a steady look lie this near to their median.
_MAX_SCATTER_DEG = 4.0


def fit_at_lens(samples: TargetSamples, setup: Setup) -> Calibration:
    """Raises, with the cause, if these frames do not show a steady look at the lens."""
    raw_rad = samples.seen.gaze_rad
    scatter_deg = np.degrees(np.median(np.linalg.norm(raw_rad - np.median(raw_rad, 0), axis=1)))
    if scatter_deg > _MAX_SCATTER_DEG:
        raise GazelineError(f"the gaze wanders by {scatter_deg:.0f}°, which is no steady look at the lens")
    means = TargetMeans.of([samples])
    offset_rad = tuple((-means.seen.gaze_rad[0]).tolist())
    correction, seat_cam_mm = Correction(offset_rad), tuple(means.origin_cam_mm[0].tolist())
    calibration = Calibration(None, correction, seat_cam_mm, setup, None, Coverage.of([samples]))
    if offset_deg(calibration) > _MAX_OFFSET_DEG:
        raise GazelineError(f"the gaze is {offset_deg(calibration):.0f}° from the lens, too far for a look into it")
    return calibration


def offset_deg(calibration: Calibration) -> float:
    return float(np.degrees(np.hypot(*calibration.correction.offset_rad)))
