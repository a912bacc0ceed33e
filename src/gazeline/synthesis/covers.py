"""Hands, patches and dark lenses over the eyes of a face image."""

import cv2
import numpy as np


def cover_eyes(image: np.ndarray, eyes_px: np.ndarray, px_per_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Cover one eye or both, in place. Returns the (2,) mask of those that are covered."""
    kind = rng.choice(["dark lenses", "skin", "plain"], p=[0.35, 0.35, 0.3])
    covered = np.ones(2, bool) if kind == "dark lenses" or rng.random() < 0.35 else np.arange(2) == rng.integers(2)
    mask = np.zeros(image.shape[:2], np.uint8)
    half_mm, tilt_deg = rng.uniform((20, 13), (30, 24)), rng.normal(0, 6)
    shift_px, boxed = px_per_mm * rng.normal((0, 2), (1.5, 2)), kind != "dark lenses" and rng.random() < 0.6
    for centre_px in eyes_px[covered] + shift_px:
        tall = rng.uniform(1, 4) if boxed and not covered.all() else 1
        wide = rng.uniform(1, 2.5) if boxed and covered.all() else 1
        box = (centre_px.tolist(), (2 * px_per_mm * half_mm * (wide, tall)).tolist(), tilt_deg)
        if boxed:
            cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), 255)
        else:
            cv2.ellipse(mask, box, 255, cv2.FILLED)

    size = len(image)
    blotches = cv2.resize(rng.normal(0, 1, rng.integers(3, 24, 2)), (size, size), interpolation=cv2.INTER_CUBIC)
    blotches = blotches.reshape(size, size, *[1] * (image.ndim - 2))
    if kind == "dark lenses":
        cover = rng.uniform(0, 0.06) * image + rng.uniform(3, 50) + rng.uniform(0, 110) * (blotches - 0.7).clip(0)
    elif kind == "skin":
        cheeks = image[int(eyes_px[:, 1].mean().clip(0, size / 2) + 14 * px_per_mm) :][: int(26 * px_per_mm)]
        cover = cv2.resize(np.rot90(cheeks[:, size // 5 : -size // 5], int(rng.integers(4))), (size, size)).astype(
            float
        )
        cover *= rng.uniform(0.7, 1.25) * (1 + rng.uniform(0, 0.15) * blotches)
    else:
        cover = rng.uniform(-20, 260) + rng.uniform(0, 1) ** 3 * 40 * blotches
    weight = cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.3, 2)).reshape(blotches.shape) / 255
    image[:] = (image + weight * (cover - image)).clip(0, 255)
    return covered
