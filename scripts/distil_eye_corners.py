"""Trains the small network of `gazeline.faces.corners` on the answers of MediaPipe's iris network.

python scripts/distil_eye_corners.py PHOTOS... [--epochs 30]

PHOTOS are folders of photos with one face each. Every tenth photo is held out, and its error is printed.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gazeline.faces import FaceFinder, Picture
from gazeline.faces.corners import NETWORK_FILE, PATCH_WH, STEP, cut_eyes, mirror_left
from gazeline.faces.eyes import corners_of, eyes_are_clear, gap_of
from gazeline.faces.judge import SURE_LOGIT, candidates
from gazeline.faces.searches import plan_searches
from gazeline.media.photos import read_photo
from gazeline.parallel import map_unordered

_STORED_WH = (60, 44)  # room to shift, turn and zoom a patch in
_BATCH = 128
_finder = cache(FaceFinder)


def lesson(photo: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Both eyes' patches, and their corners by the teacher and by the mesh, in pixels from the patches' centres."""
    finder, picture = _finder(), Picture(read_photo(photo).rgb)
    if not (found := candidates([finder.scan(picture, plan_searches(picture.width_px, picture.height_px)[0])])):
        return None
    face = finder.landmarker(picture, finder.landmarker(picture, found[0].square).square)
    if face.logit < SURE_LOGIT or not eyes_are_clear(face):
        return None
    corners = corners_of(face)
    taught, own = (
        mirror_left((points - corners.mean(1, keepdims=True)) / (STEP * gap_of(corners)))
        for points in (finder.eye_locator(picture, corners), corners)
    )
    return cut_eyes(picture, corners, _STORED_WH), taught, own


class CornerNetwork(nn.Module):
    """(N, height, width) patches in any brightness to (N, 2, 2): the outer and inner corner's x and y."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for given, made, kernel, stride in (
            (1, 16, 5, 2),
            (16, 32, 3, 2),
            (32, 32, 3, 1),
            (32, 48, 3, 2),
            (48, 48, 3, 1),
        ):
            layers += nn.Conv2d(given, made, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(made), nn.ReLU()
        cells = PATCH_WH[0] * PATCH_WH[1] // 64
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * cells, 48), nn.ReLU(), nn.Linear(48, 4))

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        centred = patches[:, None] - patches.mean((1, 2))[:, None, None, None]
        spread = centred.square().mean((2, 3), keepdim=True).sqrt()
        return self.layers(centred / (spread + 1)).reshape(-1, 2, 2) + torch.tensor([[-15.0, 0], [15, 0]])


def varied(stored: torch.Tensor, corners: torch.Tensor, strength: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Patches as from other landmarks, light and cameras, with their (N, 2) complex corners."""
    count, (width, height) = len(stored), PATCH_WH
    turn = 1 + 0.04 * strength * torch.randn(count, 1, dtype=torch.cfloat)
    shift = 1.5 * strength * torch.randn(count, 1, dtype=torch.cfloat)
    grid = (torch.arange(width) - (width - 1) / 2) + 1j * (torch.arange(height)[:, None] - (height - 1) / 2)
    sources = torch.view_as_real(turn[..., None] * grid + shift[..., None]) * 2 / torch.tensor(_STORED_WH)
    patches = functional.grid_sample(stored[:, None] / 255, sources, padding_mode="border", align_corners=False)
    blurred = functional.avg_pool2d(patches, 3, 1, 1, count_include_pad=False)
    blur, gamma, dim, noise = strength * torch.rand(4, count, 1, 1, 1)
    patches = patches.lerp(blurred, blur * 1.5 - 0.5 * strength).clamp(min=0) ** (0.6**strength + gamma)
    patches = 255 * (1 - 0.7 * dim) * patches + 3 * noise * torch.randn_like(patches)
    return patches[:, 0], torch.view_as_real((corners - shift) / turn)


def train(patches: torch.Tensor, corners: torch.Tensor, epochs: int) -> CornerNetwork:
    network, steps = CornerNetwork(), epochs * len(patches) // _BATCH
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        chosen = torch.randint(len(patches), (_BATCH,))
        inputs, targets = varied(patches[chosen], corners[chosen], 1)
        optimizer.zero_grad()
        functional.smooth_l1_loss(network(inputs), targets, beta=0.5).backward()
        optimizer.step()
        schedule.step()
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--epochs", type=int, default=30)
    args = parser.parse_args()
    torch.manual_seed(0)
    photos = [photo for folder in args.photos for photo in sorted(folder.rglob("*.jpg"))]
    lessons = [one for _, one in sorted(map_unordered(lesson, photos), key=lambda done: done[0]) if one]
    patches, taught, own = (torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*lessons, strict=True))
    taught, held_out = taught.to(torch.cfloat), torch.arange(len(patches)) // 2 % 10 == 0
    network = train(patches[~held_out], taught[~held_out], args.epochs)
    inputs, targets = varied(patches[held_out], taught[held_out], 0)
    with torch.no_grad():
        for name, answers in ("the mesh", torch.view_as_real(own[held_out])), ("this network", network(inputs)):
            error = (answers - targets).mean(1).norm(dim=-1).median()
            print(f"{len(lessons):,} faces. From the teacher's eye centres to {name}: {STEP * error:.2%} of their gap")
    program = torch.onnx.export(network, (inputs[:2],), input_names=["patches"], verbose=False)
    # The exporter notes where in the source each step came from, with this machine's paths.
    for node in program.model.graph:
        node.metadata_props.clear()
    program.save(NETWORK_FILE, external_data=False)


if __name__ == "__main__":
    main()
