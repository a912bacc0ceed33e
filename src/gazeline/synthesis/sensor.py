"""What a camera does to a clean render: exposure, blur, low resolution, noise and compression."""

import cv2
import numpy as np


def degrade(image: np.ndarray, px_per_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A grey or RGB uint8 image as a random camera would give it. About one in ten is very poor."""
    size_wh = image.shape[1::-1]
    quality = rng.random()
    # A face is about 140 mm wide, so 0.2 px/mm is a face of 28 px.
    detail_px_per_mm = rng.uniform(0.2, 0.5) if quality < 0.04 else rng.uniform(0.45, 1.4) if quality < 0.27 else np.inf
    if detail_px_per_mm < px_per_mm:
        shrink = px_per_mm / detail_px_per_mm
        soft = cv2.GaussianBlur(image, (0, 0), 0.28 * shrink)
        image = cv2.resize(soft, (max(round(size_wh[0] / shrink), 1), max(round(size_wh[1] / shrink), 1)))
    if (chance := rng.random()) < 0.17:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 5) if chance < 0.02 else rng.uniform(0.3, 0.9))
    elif chance < 0.2:
        streak = np.zeros((7, 7), np.float32)
        dx, dy = rng.integers(-3, 4, 2).tolist()
        cv2.line(streak, (3 - dx, 3 - dy), (3 + dx, 3 + dy), 1.0)
        image = cv2.filter2D(image, -1, streak / streak.sum())
    elif chance < 0.35:
        amount = rng.uniform(0.2, 1)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), 1), -amount, 0)

    exposure = rng.uniform(0.04, 0.35) if rng.random() < 0.035 else np.exp(rng.normal(0.03, 0.15))
    curve = 255 * exposure * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.18))
    image = cv2.LUT(image, np.clip(curve, 0, 255).astype(np.uint8))
    noise = rng.integers(0, 256, image.shape, np.uint8)
    amount = np.exp(rng.uniform(np.log(0.6), np.log(6))) / noise[:8].std()
    image = cv2.addWeighted(image, 1, noise, amount, -127.5 * amount)
    if rng.random() < 0.4:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED))
    return cv2.resize(image, size_wh)
