"""Random changes to a whole batch, on its device and without waiting for it."""

import torch
from torch import Tensor
from torch.nn import functional

from gazeline.models.surround import gaussian, outside, places
from gazeline.training.recipe import Augmentation

Batch = dict[str, Tensor]


def augment(batch: Batch, settings: Augmentation) -> Batch:
    """Change the crops `face` and `eyes` (0..255), and the labels `gaze`, `head` (pitch, yaw) and of each eye."""
    batch = _mirror(batch) if settings.mirror else dict(batch)
    if settings == Augmentation(mirror=settings.mirror):
        return batch
    if "face" in batch:
        batch["face"] = _degrade(batch["face"], settings)
    if "eyes" in batch:
        count, _, height, width = batch["eyes"].shape
        pairs = batch["eyes"].reshape(count, 2, height // 2, width)
        if settings.surround_warp:
            pairs = _warp_surround(pairs.float(), settings.surround_warp)
        each_eye = pairs.reshape(2 * count, 1, height // 2, width)
        batch["eyes"] = _degrade(each_eye, settings).reshape(count, 1, height, width)
    return batch


def mirrored(batch: Batch) -> Batch:
    """Every sample as a mirror shows it: yaw changes sign and the eyes change places."""
    result = {}
    for name, value in batch.items():
        if name in ("gaze", "head"):
            result[name] = torch.stack([value[:, 0], -value[:, 1]], 1)
        elif name == "eyes":
            result[name] = value.flip(-1).roll(value.shape[2] // 2, 2)
        else:
            result[name] = value.flip(-1)
    return result


def _mirror(batch: Batch) -> Batch:
    chosen = torch.rand(len(batch["gaze"]), device=batch["gaze"].device) < 0.5
    return {
        name: torch.where(chosen.view(-1, *[1] * (value.ndim - 1)), value, batch[name])
        for name, value in mirrored(batch).items()
    }


def _warp_surround(pairs: Tensor, reach: float) -> Tensor:
    """Bend what lies around (N, 2, H, W) eyes, alike on both sides."""
    count, _, height, width = pairs.shape
    knots = torch.randn(count, 2, 5, 5, device=pairs.device) * pairs.new_empty(count, 1, 1, 1).uniform_(0, reach)
    bend = functional.interpolate(knots, (height, width), mode="bilinear", align_corners=True)
    bend = bend * outside(pairs, 0.34, 0.14, 0.8)
    bend = torch.stack([bend, bend.flip(-1)], 1).flatten(0, 1)
    x, y = places(pairs)
    grid = 2 * torch.stack([x + bend[:, 0] / 2, (y + bend[:, 1]) * (width / height)], -1)
    return functional.grid_sample(pairs.reshape(-1, 1, height, width), grid, padding_mode="border", align_corners=False)


def _degrade(crops: Tensor, settings: Augmentation) -> Tensor:
    images = crops.float() / 255
    count, _, height, width = images.shape

    def draw(low: float, high: float) -> Tensor:
        return images.new_empty(count, 1, 1, 1).uniform_(low, high)

    across = (torch.arange(width, device=images.device) * 2 + 1) / width - 1
    down = ((torch.arange(height, device=images.device) * 2 + 1) / height - 1)[:, None]
    if reach := 2 * settings.shift:
        x, y = across + draw(-reach, reach), down + draw(-reach, reach) * (width / height)
        grid = torch.stack(torch.broadcast_tensors(x[:, 0], y[:, 0]), -1)
        images = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    if settings.blur:
        sigma_px = settings.blur * draw(0, 1) ** 2 + 1e-3
        images = gaussian(height, sigma_px) @ images @ gaussian(width, sigma_px).transpose(2, 3)
    if gamma := settings.gamma:
        images = images.clamp(min=0) ** draw(-gamma, gamma).exp()
    if light := settings.light:
        images = images * (draw(-light, light) * across + draw(-light, light) * down).exp()
    if settings.patches:
        field = torch.randn(count, 1, height // 8 + 2, width // 12 + 2, device=images.device) * draw(
            0, settings.patches
        )
        images = images * functional.interpolate(field, (height, width), mode="bilinear", align_corners=True).exp()
    if contrast := settings.contrast:
        images = images.mean((1, 2, 3), keepdim=True).lerp(images, draw(-contrast, contrast).exp())
    if settings.noise:
        images = images + torch.randn_like(images) * draw(0, settings.noise / 255)
    return images.clamp(0, 1) * 255
