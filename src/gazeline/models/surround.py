"""What lies around an eye. Brows, creases and spectacles hint at the pitch in renders, but mislead in photos."""

import torch
from torch import Tensor

# Lengths are shares of the crop's width. A crop is centred between the eye's corners, below the middle of the opening.
_OPENING_ABOVE_MIDDLE = 0.016
_BLUR_SIGMA = 0.047


def places(pairs: Tensor) -> tuple[Tensor, Tensor]:
    """The (W,) x and (H, 1) y of the pixels of (N, 2, H, W) eye crops, from their middle."""
    height, width = pairs.shape[2:]
    x, y = ((torch.arange(size, device=pairs.device) - (size - 1) / 2) / width for size in (width, height))
    return x, y[:, None]


def outside(pairs: Tensor, half_width: float | Tensor, half_height: float | Tensor, softness: float) -> Tensor:
    """0 within an ellipse about the eye's opening, rising to 1 beyond it."""
    x, y = places(pairs)
    radius = ((x / half_width) ** 2 + ((y + _OPENING_ABOVE_MIDDLE) / half_height) ** 2).sqrt()
    return ((radius - 1) / softness).clamp(0, 1)


def blur_surround(eyes: Tensor, training_share: float | None = None) -> Tensor:
    """Blur around both of (N, 1, 2H, W) stacked eyes: in that share of samples at random sizes, or else in all."""
    pairs = eyes.float().reshape(-1, 2, eyes.shape[2] // 2, eyes.shape[3])
    height, width = pairs.shape[2:]
    if training_share is None:
        weight = outside(pairs, 0.375, 0.17, 0.25)
    else:
        chance, wide, high = torch.rand(3, len(pairs), 1, 1, 1, device=pairs.device)
        weight = (chance < training_share) * outside(pairs, 0.33 + 0.14 * wide, 0.14 + 0.09 * high, 0.3)
    sigma_px = torch.full((), _BLUR_SIGMA * width, device=pairs.device)
    soft = gaussian(height, sigma_px) @ pairs @ gaussian(width, sigma_px).T
    return (pairs + weight * (soft - pairs)).reshape(eyes.shape)


def gaussian(size: int, sigma_px: Tensor) -> Tensor:
    """(..., size, size) matrices that blur along one axis."""
    steps = torch.arange(size, device=sigma_px.device)
    return (-0.5 * ((steps[:, None] - steps) / sigma_px) ** 2).softmax(-1)
