"""Where a network attends in one face (thesis figures 6.3 and 6.4)."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from gazeline.errors import UsageError
from gazeline.geometry.crops import cut_crops
from gazeline.models.ares import AresBody
from gazeline.models.attention import Attention
from gazeline.models.network import GazeNetwork


class Grid(NamedTuple):
    """The (x, y) of a map's first cell, and the step to the next, as shares of the crop."""

    origin: np.ndarray
    step: np.ndarray


class _Layer(NamedTuple):
    attention: Attention
    stride_px: int | None  # None where the cells tile the crop evenly


@dataclass(frozen=True, eq=False)
class AttentionMap:
    """One layer's attention in one branch: `face`, `eyes`, `right_eye` or `left_eye`."""

    branch: str
    layer: int  # counted from 1
    layer_count: int
    image: np.ndarray  # what the branch's crop shows, as RGB
    heads: np.ndarray  # (heads, H, W): the share of attention that each position receives; each head sums to 1
    grid: Grid

    def highlight(self, size_wh: tuple[int, int], head: int | None = None) -> np.ndarray:
        """Figure 6.4d: what a head (from 1), or their mean, has above its mean; smoothed over the crop, on 0..1."""
        shares = self.heads.mean(0) if head is None else self.heads[head - 1]
        above = np.maximum(shares - shares.mean(), 0).astype(np.float32)
        step_px = self.grid.step * size_wh
        crop_from_map = np.column_stack([np.diag(step_px), self.grid.origin * size_wh - 0.5])
        enlarged = cv2.warpAffine(above, crop_from_map, size_wh, borderMode=cv2.BORDER_REPLICATE)
        smooth = cv2.GaussianBlur(enlarged, (0, 0), max(step_px[0] / 3, 2))
        return smooth / max(float(smooth.max()), 1e-12)


@dataclass(frozen=True, eq=False)
class Explanation:
    gaze_norm: np.ndarray
    maps: list[AttentionMap]


@torch.no_grad()
def explain_face(
    network: GazeNetwork,
    face_image: np.ndarray,
    eyes_px: np.ndarray,
    layer: int = 1,
    query_xy: tuple[float, float] | None = None,
) -> Explanation:
    """Attention in each branch's `layer` (negative counts from the last), for a normalised face and its eye centres.

    It is the mean over all queries, or that of the one at `query_xy`, given as shares of the crop's width and height.
    """
    if query_xy and not all(0 <= share <= 1 for share in query_xy):
        raise UsageError("a query's x and y are shares of the crop, from 0 to 1")
    layers = _layers_by_branch(network)
    deepest = max(map(len, layers.values()))
    if not deepest:
        raise UsageError(f"{network.spec.name} has no attention to draw, of ARes-gaze's kind or CADSE's")
    if not 1 <= abs(layer) <= deepest:
        raise UsageError(f"{network.spec.name} has the attention layers 1 to {deepest}, and no layer {layer}")
    crops = cut_crops(face_image, eyes_px, network.spec.crop)
    gaze, inputs = _watch(network, crops)
    planes = {name: crop[0] for name, crop in crops.items()}
    if "eyes" in planes:
        planes["right_eye"], planes["left_eye"] = np.split(planes["eyes"], 2)

    maps = []
    for branch, found in layers.items():
        if abs(layer) > len(found):
            continue
        number = layer if layer > 0 else len(found) + layer + 1
        attention, stride_px = found[number - 1]
        query, key, _ = inputs[attention]
        # Shared weights see the two eyes as two samples.
        names = ("right_eye", "left_eye") if len(query) == 2 else (branch,)
        for name, weights in zip(names, attention.weights(query, key).cpu().numpy(), strict=True):
            if query_xy:
                origin, step = _grid(query, planes[name], stride_px)
                column, row = np.rint((np.array(query_xy) - origin) / step).astype(int)
                weights = weights[:, [np.ravel_multi_index((row, column), query.shape[2:], mode="clip")]]
            heads = weights.mean(1).reshape(-1, *key.shape[2:])
            image = as_rgb(face_image if name == "face" else planes[name])
            maps.append(AttentionMap(name, number, len(found), image, heads, _grid(key, planes[name], stride_px)))
    return Explanation(gaze, maps)


def as_rgb(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


def _layers_by_branch(network: GazeNetwork) -> dict[str, list[_Layer]]:
    def inside(part: torch.nn.Module, stride_px: int | None) -> list[_Layer]:
        return [_Layer(module, stride_px) for module in part.modules() if isinstance(module, Attention)]

    if not isinstance(network.body, AresBody):
        return {"face": inside(network.body, None)}
    return {
        name: [
            layer
            for stage, stride in backbone.stage_strides.items()
            for layer in inside(backbone.get_submodule(stage), stride)
        ]
        for name, backbone in network.body.backbones().items()
    }


def _watch(
    network: GazeNetwork, crops: dict[str, np.ndarray]
) -> tuple[np.ndarray, dict[Attention, tuple[Tensor, ...]]]:
    """The gaze, and the query, key and value of every attention layer."""
    inputs: dict[Attention, tuple[Tensor, ...]] = {}
    device = next(network.parameters()).device
    batch = {name: torch.from_numpy(crop)[None].to(device) for name, crop in crops.items()}
    layers = [module for module in network.modules() if isinstance(module, Attention)]
    hooks = [module.register_forward_pre_hook(inputs.__setitem__) for module in layers]
    try:
        return network.eval().predict(batch)["gaze"][0].cpu().numpy(), inputs
    finally:
        for hook in hooks:
            hook.remove()


def _grid(features: Tensor, crop: np.ndarray, stride_px: int | None) -> Grid:
    if stride_px is None:
        step = 1 / np.array([features.shape[3], features.shape[2]])
        return Grid(step / 2, step)
    # A ResNet centres its first cell on the crop's first pixel, whatever the stride.
    size_wh = np.array(crop.shape[::-1])
    return Grid(0.5 / size_wh, stride_px / size_wh)
