"""What a table tells of a calibrated screen, whose size it does not hold."""

import numpy as np

from gazeline.events.tracks import GAZE, SCREEN, Track

_USUAL_PX_PER_MM = 4.0
_PX_PER_MM_RANGE = (1.0, 20.0)
_LEAST_SPREAD_MM = 5.0


def px_per_deg(track: Track) -> float | None:
    """From how far the point moves in pixels while the ray moves over the lens's plane. None without a screen."""
    gaze_cam, points_px = track.stack(*GAZE), track.stack(*SCREEN)
    rows = track.usable & np.isfinite(points_px).all(1) & (gaze_cam[:, 2] < -0.2)
    if not rows.any():
        return None
    origin_mm, gaze_cam = track.origin_cam_mm[rows], gaze_cam[rows]
    points_mm = (origin_mm - gaze_cam * origin_mm[:, 2:] / gaze_cam[:, 2:])[:, :2]
    spread_px, spread_mm = (
        np.linalg.norm(np.subtract(*np.percentile(points, (95, 5), axis=0))) for points in (points_px[rows], points_mm)
    )
    px_per_mm = np.clip(spread_px / spread_mm, *_PX_PER_MM_RANGE) if spread_mm > _LEAST_SPREAD_MM else _USUAL_PX_PER_MM
    return float(px_per_mm * np.radians(np.median(np.linalg.norm(origin_mm, axis=1))))
