"""What is behind the face, and what gets in front of it."""

import cv2
import numpy as np

from gazeline.synthesis.canvas import Canvas
from gazeline.synthesis.shape import on_grid


def _colour(rng: np.random.Generator) -> list[float]:
    return (rng.uniform(10, 235) * rng.uniform(0.8, 1.15, 3)).tolist()


def background(size_wh: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A soft wall with a few blocks before it, as (H, W, 3) float32."""
    wall = (np.array(_colour(rng)) * rng.uniform(0.75, 1.2, (3, 3, 1))).astype(np.float32)
    small = cv2.resize(wall, (64, 64))
    for left, top, right, bottom in rng.integers(-10, 74, (rng.integers(0, 6), 4)).tolist():
        cv2.rectangle(small, (left, top), (right, bottom), _colour(rng), -1)
    return cv2.resize(small, size_wh)


def draw_mask(canvas: Canvas, vertices_mm: np.ndarray, rng: np.random.Generator) -> None:
    """Cloth stretched from the nose to the chin, woven from wide strokes."""
    x_mm, down = np.linspace(-70, 70, 15), np.linspace(0, 1, 18)[:, None]
    top_mm = rng.uniform(14, 28) + (x_mm / 70) ** 2 * rng.uniform(0, 14)
    y_mm = top_mm + down * (112 - 45 * (x_mm / 70) ** 2 - top_mm)
    cloth = on_grid(vertices_mm, np.c_[np.tile(x_mm, len(down)), y_mm.ravel()]).reshape(len(down), -1, 3)
    cloth[..., 2] = np.minimum.accumulate(cloth[..., 2], 0) - 7
    rgb = np.array(_colour(rng))
    for row in cloth:
        canvas.stroke(row[None], 9, rgb * rng.uniform(0.93, 1.05))


def draw_obstacle(canvas: Canvas, skin_rgb: np.ndarray, rng: np.random.Generator) -> None:
    """Fingers or a larger object before the face, now and then over both eyes."""
    if rng.random() < 0.3:
        centre, angle = rng.normal(0, (8, 4)), rng.normal(0, 0.1)
    else:
        centre, angle = rng.normal((0, 20), 35), rng.uniform(0, np.pi)
    along, width_mm = np.array([np.cos(angle), np.sin(angle)]), rng.uniform(12, 24)
    rgb = skin_rgb if rng.random() < 0.5 else np.array(_colour(rng))
    count, depth_mm = int(rng.integers(1, 5)), -rng.uniform(10, 35)
    for finger in range(count):
        middle = centre + (finger - (count - 1) / 2) * 0.95 * width_mm * along[::-1] * (-1, 1)
        line = np.c_[middle + np.outer(rng.uniform(35, 80, 2) * (-1, 1), along), [depth_mm] * 2]
        canvas.stroke(line[None], width_mm, rgb * rng.uniform(0.8, 1.15))


def letterbox(image: np.ndarray, eyes_px: np.ndarray, px_per_mm: float, rng: np.random.Generator) -> None:
    """Hide part of the face behind straight, plain edges, as a veil, a desk or the picture's border does."""
    height, width = image.shape[:2]
    (left, top), (right, bottom) = eyes_px.min(0), eyes_px.max(0)
    margins_px = px_per_mm * rng.uniform((18, 12, 18, 14), (65, 45, 65, 55))
    edges = np.array([left, top, right, bottom]) + np.where(rng.random(4) < 0.8, margins_px, 1e4) * (-1, -1, 1, 1)
    left, top, right, bottom = np.clip(edges, 0, (width - 1, height - 1, width, height)).astype(int).tolist()
    if right > left and bottom > top:
        border = cv2.BORDER_REPLICATE if rng.random() < 0.2 else cv2.BORDER_CONSTANT
        pads = top, height - bottom, left, width - right
        image[:] = cv2.copyMakeBorder(image[top:bottom, left:right], *pads, border, value=_colour(rng))
