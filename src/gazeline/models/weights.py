"""Weights on disk: safetensors files with the model's description inside. Reading one never runs code."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from gazeline.errors import GazelineError
from gazeline.models.comparators import AlexNet
from gazeline.models.network import GazeNetwork, unfilled_network
from gazeline.models.resnet import ResNet
from gazeline.models.resolve import model_path
from gazeline.models.spec import METADATA_KEY, ModelSpec, module_name
from gazeline.storage.atomic import atomic_path


def save_model(path: str | Path, spec: ModelSpec, state: Mapping[str, Tensor], half: bool = False) -> None:
    """`half` stores the matrices and kernels in 16 bits. Batch norm's variances would overflow, so vectors keep 32."""
    halved = {name for name, value in state.items() if half and value.ndim > 1 and value.is_floating_point()}
    # Copies, since safetensors refuses tensors that share their memory, as a module's tied weights do.
    tensors = {
        name: (value.half() if name in halved else value).cpu().clone(memory_format=torch.contiguous_format)
        for name, value in state.items()
    }
    with atomic_path(path) as partial:
        partial.write_bytes(save(tensors, {METADATA_KEY: json.dumps(spec.to_dict())}))


def read_spec(source: str | Path) -> ModelSpec:
    path = model_path(source, trainable=True)
    try:
        with safe_open(path, "pt") as file:
            content = json.loads((file.metadata() or {}).get(METADATA_KEY, "null"))
    except (SafetensorError, ValueError) as error:
        raise GazelineError(f"{path}: not a gazeline model ({error})") from error
    return ModelSpec.from_dict(content, path)


def load_model(source: str | Path, module: str | Sequence[str] | None = None) -> GazeNetwork:
    """A shipped name, a run or a .safetensors file as a network on the CPU, ready to predict.

    One that was built on your own code needs `module`, as `folder/file.py:Name`. Of several, only its own runs.

    >>> load_model("cadse-small.0.2.0").spec.crop.shapes
    {'face': (1, 112, 112)}
    """
    spec, given = read_spec(source), [module] if isinstance(module, str) else module or ()
    wanted = getattr(spec.architecture, "module", None)
    network = unfilled_network(spec, next((place for place in given if module_name(place) == wanted), None))
    load_weights(network, source, assign=next(network.parameters()).is_meta)
    return network.float().eval()


def load_weights(network: GazeNetwork, source: str | Path, changed: Collection[str] = (), assign: bool = False) -> None:
    """Fill the network, which may differ from the file's only in the keys `changed`, such as `architecture.dropout`.

    Equal shapes are not enough: a stride, a blur or a crop changes the answers and no tensor.
    """
    path = model_path(source, trainable=True)
    if unmeant := [key for key in network.spec.differences(read_spec(path)) if key not in changed]:
        raise GazelineError(f"{path}: its weights do not fit this network, which differs in {', '.join(unmeant)}")
    stored, wanted = load_file(path), network.state_dict()
    if "architecture.outputs" in changed:
        stored = {name: value for name, value in wanted.items() if name.startswith("outputs.")} | {
            name: value for name, value in stored.items() if name in wanted or not name.startswith("outputs.")
        }
    for name in sorted(stored.keys() | wanted.keys()):
        if name not in stored or name not in wanted or stored[name].shape != wanted[name].shape:
            raise GazelineError(f"{path}: its weights do not fit this architecture and crop (first at {name})")
    network.load_state_dict(stored, assign=assign)


def load_imagenet(network: GazeNetwork, source: str) -> None:
    """Start every ResNet or AlexNet from a .safetensors file, or a Hugging Face name such as timm/resnet50.a1_in1k."""
    path = Path(source) if source.endswith(".safetensors") else _download(source)
    try:
        stored = load_file(path)
    except SafetensorError as error:
        raise GazelineError(f"{path}: not a safetensors file ({error})") from error
    backbones = [module for module in network.modules() if isinstance(module, ResNet | AlexNet)]
    if not backbones:
        raise GazelineError(f"{source}: {network.spec.name} has no ResNet or AlexNet to load it into")
    for backbone in backbones:
        wanted = backbone.state_dict()
        fitted = {name: stored[name] for name in wanted if name in stored}
        stem = next(iter(wanted))
        if wanted[stem].shape[1] == 1 and stem in fitted:
            fitted[stem] = fitted[stem].sum(1, keepdim=True)
        for name, value in wanted.items():
            if value.is_floating_point() and (name not in fitted or fitted[name].shape != value.shape):
                raise GazelineError(f"{source}: does not fit {network.spec.name} (first at {name})")
        backbone.load_state_dict(fitted, strict=False)


def _download(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise GazelineError(f"{name}: neither a .safetensors file nor a name such as timm/resnet50.a1_in1k")
    path = Path(torch.hub.get_dir(), "checkpoints", f"{name.replace('/', '--')}.safetensors")
    if not path.is_file():
        try:
            with atomic_path(path) as partial:
                url = f"https://huggingface.co/{name}/resolve/main/model.safetensors"
                torch.hub.download_url_to_file(url, str(partial), progress=False)
        except OSError as error:
            raise GazelineError(f"{name}: could not be downloaded ({error})") from error
    return path
