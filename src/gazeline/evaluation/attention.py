"""Where a network attends in one face (thesis figures 6.3 and 6.4)."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from gazeline.errors import UsageError
from gazeline.geometry.crops import cut_crops
from gazeline.models.attention import Attention
from gazeline.models.network import GazeNetwork

_BRANCH_PREFIX = "body.branches."


@dataclass(frozen=True, eq=False)
class AttentionMap:
    """One layer's attention in one branch: `face`, `eyes`, `right_eye` or `left_eye`."""

    branch: str
    layer: int  # counted from 1
    layer_count: int
    image: np.ndarray  # what the branch saw, as RGB
    heads: np.ndarray  # (heads, H, W): the share of attention that each position receives; each head sums to 1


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
    if not layers:
        raise UsageError(f"{network.spec.name} has no attention to draw")
    deepest = max(map(len, layers.values()))
    if not 1 <= abs(layer) <= deepest:
        raise UsageError(f"{network.spec.name} has the attention layers 1 to {deepest}, and no layer {layer}")
    chosen = {
        branch: layer - 1 if layer > 0 else len(found) + layer
        for branch, found in layers.items()
        if abs(layer) <= len(found)
    }

    shares: dict[str, np.ndarray] = {}

    def record(branch: str, module: Attention, inputs: tuple[Tensor, ...]) -> None:
        shares[branch] = _received(module, inputs[0], inputs[1], query_xy)

    crops = cut_crops(face_image, eyes_px, network.spec.crop)
    hooks = [
        layers[branch][index].register_forward_pre_hook(partial(record, branch)) for branch, index in chosen.items()
    ]
    try:
        device = next(network.parameters()).device
        gaze = network.eval().predict({name: torch.from_numpy(crop)[None].to(device) for name, crop in crops.items()})[
            "gaze"
        ]
    finally:
        for hook in hooks:
            hook.remove()

    images = _branch_images(face_image, crops)
    maps = []
    for branch, index in chosen.items():
        # Shared weights see the two eyes as two samples.
        names = ("right_eye", "left_eye") if len(shares[branch]) == 2 else (branch,)
        for name, heads in zip(names, shares[branch], strict=True):
            maps.append(AttentionMap(name, index + 1, len(layers[branch]), images[name], heads))
    return Explanation(gaze[0].cpu().numpy(), maps)


def highlight(shares: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """Figure 6.4d: what an (H, W) map has above its mean, enlarged, smoothed and scaled to 0..1."""
    above = np.maximum(shares - shares.mean(), 0).astype(np.float32)
    cell_px = size_wh[0] / shares.shape[1]
    smooth = cv2.GaussianBlur(cv2.resize(above, size_wh, interpolation=cv2.INTER_LINEAR), (0, 0), max(cell_px / 3, 2))
    return smooth / max(float(smooth.max()), 1e-12)


def _layers_by_branch(network: GazeNetwork) -> dict[str, list[Attention]]:
    layers: dict[str, list[Attention]] = {}
    for name, module in network.named_modules():
        if isinstance(module, Attention):
            branch = name.removeprefix(_BRANCH_PREFIX).split(".")[0] if name.startswith(_BRANCH_PREFIX) else "face"
            layers.setdefault(branch, []).append(module)
    return layers


def _received(module: Attention, query: Tensor, key: Tensor, query_xy: tuple[float, float] | None) -> np.ndarray:
    weights = module.weights(query, key)
    if query_xy:
        height, width = query.shape[2:]
        shares = weights[
            :, :, min(int(query_xy[1] * height), height - 1) * width + min(int(query_xy[0] * width), width - 1)
        ]
    else:
        shares = weights.mean(2)
    return shares.unflatten(-1, key.shape[2:]).cpu().numpy()


def _branch_images(face_image: np.ndarray, crops: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    images = {"face": face_image}
    if "eyes" in crops:
        images["eyes"] = crops["eyes"][0]
        images["right_eye"], images["left_eye"] = np.split(images["eyes"], 2)
    return {name: as_rgb(image) for name, image in images.items()}


def as_rgb(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image
