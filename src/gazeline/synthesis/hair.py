"""Eyelashes and fringes, strand by strand."""

import numpy as np

from gazeline.synthesis.canvas import Canvas
from gazeline.synthesis.eyes import Eyes
from gazeline.synthesis.head import LID_COLUMNS, Head
from gazeline.synthesis.shape import OUTWARD, on_grid


def draw_lashes(canvas: Canvas, head: Head, eyes: Eyes, vertices_mm: np.ndarray, rng: np.random.Generator) -> None:
    """Lashes leave the lid forward and curl away from the eye. They swing down as the eye shuts."""
    length_mm, width_mm = rng.uniform(4, 8.5), rng.uniform(0.05, 0.17)
    start_rad, curl_rad = rng.normal(0.35, 0.25), rng.uniform(0.1, 1.0)
    line_mm, line_opacity = rng.uniform(0.7, 2.4), rng.uniform(0, 0.78)
    for eye, side in enumerate(OUTWARD):
        # The roots run together into a dark line, which is heavier on a lowered lid.
        start_mm, end_mm = head.corners_x_mm[eye]
        margin = np.c_[np.linspace(start_mm, end_mm, LID_COLUMNS), eyes.lids_y_mm[eye, 0] - 0.2 * line_mm][1::2]
        lowered = np.clip((eyes.lids_y_mm - head.lids_y_mm)[eye, 0].max() / 4, 0, 1)
        shut = np.clip(1 - np.diff(eyes.lids_y_mm[eye], axis=0).max() / 4, 0, 1)
        taper = (1 + 0.6 * shut) * np.sin(np.linspace(0.1, 2.9, len(margin))[:: int(-side)])
        line = on_grid(vertices_mm, margin)[None] - (0, 0, 0.5)
        canvas.stroke(line, line_mm * taper, head.lash_rgb, min(line_opacity + 0.2 * lowered + 0.25 * shut, 0.9))
        for lid, count, size, away in ((0, 60, 1.0, -1), (1, 22, rng.uniform(0.2, 0.55), 1)):
            across = rng.uniform(0.04, 0.86, count)
            column = (across if side < 0 else 1 - across) * (LID_COLUMNS - 1)
            lid_y = np.interp(column, np.arange(LID_COLUMNS), eyes.lids_y_mm[eye, lid])
            x_mm = np.interp(column, [0, LID_COLUMNS - 1], head.corners_x_mm[eye])
            roots = on_grid(vertices_mm, np.c_[x_mm, lid_y + away * (rng.uniform(0.1, 0.7, count) + lid)])
            dip = (0.55 if lid else start_rad + shut) + rng.normal(0, 0.13, count)
            dip = dip[:, None] + away * curl_rad * size * np.array([0, 0.5, 1])
            fan = (side * (0.62 - across) * 1.3 + rng.normal(0, 0.15, count))[:, None]
            steps = np.stack([np.cos(dip) * np.sin(fan), np.sin(dip), -np.cos(dip) * np.cos(fan)], -1)
            lengths = size * length_mm * (0.45 + 0.55 * np.sin(np.pi * across)) * rng.uniform(0.6, 1.1, count)
            steps *= lengths[:, None, None] / 3
            strands = np.concatenate([roots[:, None], steps], 1).cumsum(1)
            canvas.stroke(strands, width_mm * size * np.array([1.2, 1, 0.6, 0.2]), head.lash_rgb)


def draw_fringe(canvas: Canvas, head: Head, vertices_mm: np.ndarray, rng: np.random.Generator) -> None:
    count, along = int(rng.integers(20, 160)), np.linspace(0, 1, 7)
    locks = rng.normal(rng.uniform(-40, 40), 30, 12)
    root_x = rng.choice(locks, count) + rng.normal(0, 3, count)
    x_mm = root_x[:, None] + rng.normal(rng.normal(0, 14), 5, (count, 1)) * along**2
    y_mm = -70 + (70 + rng.normal(rng.uniform(-28, -2), 8, (count, 1))) * along
    strands = on_grid(vertices_mm, np.c_[x_mm.ravel(), y_mm.ravel()]).reshape(count, -1, 3)
    strands[..., 2] = np.minimum.accumulate(strands[..., 2], 1) - 3
    canvas.stroke(strands, rng.uniform(0.3, 1.6) * (1.05 - along), head.lash_rgb * rng.uniform(0.5, 2.5), 0.9)
