"""What training minimises. A NaN label counts for nothing, and no step waits for the device to find out."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from gazeline.models.network import SHARE_OUTPUTS, direction
from gazeline.training.recipe import Recipe

_MAX_EXPONENT = 20


def total_loss(outputs: dict[str, Tensor], labels: dict[str, Tensor], recipe: Recipe) -> tuple[Tensor, Tensor]:
    """The loss, and the mean gaze error in degrees. `gaze` and `head` are pitch and yaw in radians."""
    gaze, known = labels["gaze"].nan_to_num(), labels["gaze"].isfinite().all(1)
    error_rad = angle_rad(outputs["gaze"], gaze)
    trust = known
    if recipe.discount_unsure and "error_deg" in outputs:
        # A dark or covered eye teaches little, yet its gradient is as long as a clear one's.
        sureness = (-outputs["error_deg"].detach()).clamp(-_MAX_EXPONENT, _MAX_EXPONENT).exp()
        trust = known * sureness / _mean(sureness, known).clamp(min=math.exp(-_MAX_EXPONENT))
    if recipe.loss == "angular":
        misses = error_rad
    else:
        # The short way round, for gaze that points away from the camera.
        miss = (outputs["gaze"] - gaze + math.pi) % math.tau - math.pi
        beta = 1.0 if recipe.loss == "smooth-l1" else 0.0
        misses = functional.smooth_l1_loss(miss, torch.zeros_like(miss), reduction="none", beta=beta).mean(1)
    loss = _mean(misses * trust, known)

    if "error_deg" in outputs:
        # Detached, so that the network gains nothing by claiming a large error.
        # And matching a teacher's label leaves it as wrong as that label.
        claim_rad = error_rad.detach()
        if "label_error" in labels:
            claim_rad = claim_rad.fmax(labels["label_error"][:, 0])
        loss = loss + recipe.error_weight * _mean(error_loss(outputs["error_deg"], claim_rad), known)
    for name in filter(outputs.__contains__, SHARE_OUTPUTS):
        shares = labels[name]
        entropy = functional.binary_cross_entropy_with_logits(outputs[name], shares.nan_to_num(), reduction="none")
        loss = loss + recipe.eyes_open_weight * _mean(entropy, shares.isfinite())
    if "head" in outputs:
        head = labels["head"]
        loss = loss + recipe.head_weight * _mean(angle_rad(outputs["head"], head.nan_to_num()), head.isfinite().all(1))
    return loss, _mean(error_rad.detach(), known).rad2deg()


def error_loss(log_scale: Tensor, error_rad: Tensor) -> Tensor:
    """Half the negative log-likelihood of the errors under Gamma(2, scale), less a constant."""
    return log_scale + error_rad * (-log_scale).clamp(max=_MAX_EXPONENT).exp() / 2


def angle_rad(first: Tensor, second: Tensor) -> Tensor:
    """The angle between (N, 2) pitch and yaw pairs. Unlike arccos, its gradient stays finite at 0."""
    a, b = direction(first), direction(second)
    return 2 * torch.atan2((a - b).norm(dim=1), (a + b).norm(dim=1))


def _mean(values: Tensor, known: Tensor) -> Tensor:
    return (values * known).sum() / known.sum().clamp(min=1)
