"""A whole gaze network: pixel scaling, either family's body, and the prediction head."""

import math

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from gazeline.models.ares import AresBody
from gazeline.models.attention import set_form
from gazeline.models.cadse import CadseBody
from gazeline.models.custom import CustomBody, is_users
from gazeline.models.registry import model_spec
from gazeline.models.spec import AresGaze, Cadse, Custom, ModelSpec
from gazeline.models.surround import blur_surround

# ImageNet's, averaged over the colours, on 0..255.
_PIXEL_MEAN, _PIXEL_SPREAD = 114.5, 57.6
# Keeps a blank crop's noise from being stretched to full contrast.
_SPREAD_FLOOR = 4.0
_OUTPUT_WIDTHS = {"gaze": 2, "error_deg": 1, "eyes_open": 2, "head": 2, "eyes_seen": 2, "eyes_shut": 1}
# The outputs from 0 to 1: each aperture, whether each eye is in view, and whether both are shut.
SHARE_OUTPUTS = ("eyes_open", "eyes_seen", "eyes_shut")
# The error is modelled as Gamma(2, scale), the length of a 2D Laplace vector. Its 80% quantile, in scales:
_ERROR_QUANTILE = 2.994308
_FIRST_ERROR_SCALE_RAD = 0.1


class GazeNetwork(nn.Module):
    """Takes crops on 0..255, as `cut_crops` shapes them, with a batch axis. `module` names a user's code."""

    def __init__(self, spec: ModelSpec, module: str | None = None) -> None:
        super().__init__()
        self.spec, self.module = spec, module
        config = spec.architecture
        self.body: AresBody | CadseBody | CustomBody
        if isinstance(config, Custom):
            self.body = CustomBody(config, spec.crop, module)
        else:
            self.body = CadseBody(config, spec.crop) if isinstance(config, Cadse) else AresBody(config, spec.crop)
        self.embed = nn.Sequential()
        if config.head_width:
            norm = nn.LayerNorm(config.head_width) if config.head_norm else nn.Identity()
            self.embed.extend([nn.Linear(self.body.width, config.head_width), norm, nn.ReLU()])
        self.embed.append(nn.Dropout(config.dropout))
        width = config.head_width or self.body.width
        self.outputs = nn.ModuleDict(
            {name: nn.Linear(width, _OUTPUT_WIDTHS[name]) for name in ("gaze", *config.outputs)}
        )
        with torch.no_grad():
            for name, parameter in self.outputs.named_parameters():
                # Angles should start near zero, while logits must become large.
                parameter.mul_(3.0 if name.removesuffix(".weight") in SHARE_OUTPUTS else 0.1)
        if isinstance(self.body, CustomBody) and self.body.gives_angles:
            self.outputs["gaze"] = nn.Identity()

    def forward(self, crops: dict[str, Tensor]) -> dict[str, Tensor]:
        """What the losses need: pitch and yaw in radians, the log of the error's scale in radians, and logits."""
        embedding = self.embedding(crops)
        if not embedding.is_meta and torch.is_autocast_enabled(embedding.device.type):
            # bfloat16 would round an angle to a fifth of a degree.
            with torch.autocast(embedding.device.type, enabled=False):
                return self.read_out(embedding.float())
        return self.read_out(embedding)

    def embedding(self, crops: dict[str, Tensor]) -> Tensor:
        config = self.spec.architecture
        if isinstance(config, AresGaze) and config.surround_blur and "eyes" in self.spec.crop.shapes:
            crops = crops | {"eyes": blur_surround(crops["eyes"], config.surround_blur if self.training else None)}
        return self.embed(self.body({name: self._scale(crops[name]) for name in self.spec.crop.shapes}))

    def predict(self, crops: dict[str, Tensor]) -> dict[str, Tensor]:
        """The outputs of the model file: `gaze` and `head` (N, 3), `error_deg` (N,), and `SHARE_OUTPUTS`."""
        return self.finish(self(crops))

    def finish(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        for name, raw in outputs.items():
            if name == "error_deg":
                outputs[name] = (raw.exp() * (math.degrees(_ERROR_QUANTILE) * self.spec.error_scale)).clamp(max=180.0)
            else:
                outputs[name] = raw.sigmoid() if name in SHARE_OUTPUTS else direction(raw)
        return outputs

    def blank_crops(self, count: int) -> dict[str, Tensor]:
        device = next(self.parameters()).device
        shapes = self.spec.crop.shapes
        return {name: torch.zeros(count, *shape, dtype=torch.uint8, device=device) for name, shape in shapes.items()}

    def read_out(self, embedding: Tensor) -> dict[str, Tensor]:
        outputs = {name: layer(embedding) for name, layer in self.outputs.items()}
        if "error_deg" in outputs:
            outputs["error_deg"] = outputs["error_deg"].squeeze(1) + math.log(_FIRST_ERROR_SCALE_RAD)
        return outputs

    def _scale(self, crop: Tensor) -> Tensor:
        pixels = crop.float()
        if not self.spec.architecture.standardize:
            return (pixels - _PIXEL_MEAN) / _PIXEL_SPREAD
        centred = pixels - pixels.mean((1, 2, 3), keepdim=True)
        return centred / ((centred * centred).mean((1, 2, 3), keepdim=True) + _SPREAD_FLOOR**2).sqrt()


def direction(pitch_yaw_rad: Tensor) -> Tensor:
    """`geometry.angles.vector_from_angles` for (N, 2) tensors."""
    sin_pitch, sin_yaw = pitch_yaw_rad.sin().split(1, 1)
    cos_pitch, cos_yaw = pitch_yaw_rad.cos().split(1, 1)
    return -torch.cat([cos_pitch * sin_yaw, sin_pitch, cos_pitch * cos_yaw], 1)


def create_model(name: str) -> GazeNetwork:
    """A registered model with random weights."""
    return GazeNetwork(model_spec(name), name)


def unfilled_network(spec: ModelSpec, module: str | None = None) -> GazeNetwork:
    """Without the time and memory of random weights, unless other people's code may need them."""
    with torch.device("cpu" if is_users(spec.architecture) else "meta"):
        return GazeNetwork(spec, module)


def count_cost(spec: ModelSpec, module: str | None = None) -> dict[str, int]:
    """`parameters`, and the `multiply_adds` of one face's convolutions and matrix products, attention's included."""
    network = unfilled_network(spec, module).eval()
    set_form(network, "textbook")
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        network(network.blank_crops(1))
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return {"parameters": parameters, "multiply_adds": counter.get_total_flops() // 2}
