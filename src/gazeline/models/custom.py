"""A network whose body is a torch module from outside the two families: the user's own, or a paper's comparator.

A model file only names its module. The code comes from gazeline itself, or from a place that the user gives.
"""

import inspect
import sys
import zlib
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor, nn

from gazeline.errors import GazelineError, UsageError
from gazeline.geometry.crops import CropSpec
from gazeline.models.registry import MODELS
from gazeline.models.spec import Architecture, Custom, module_name

_SHIPPED = {spec.architecture.module for spec in MODELS.values() if isinstance(spec.architecture, Custom)}


def is_users(config: Architecture) -> bool:
    """Whether building this network takes code from outside gazeline."""
    return isinstance(config, Custom) and config.module not in _SHIPPED


class CustomBody(nn.Module):
    """Maps scaled crops to (N, `width`) features. `given` is where the user says that the module's code is."""

    def __init__(self, config: Custom, crop: CropSpec, given: str | None) -> None:
        super().__init__()
        if not is_users(config):
            given = config.module
        elif given is None or module_name(given) != config.module:
            raise UsageError(
                f"this model is built on the code {config.module}, which runs only where you name it: "
                f"add --module {config.module}, or model={config.module} to a recipe, with the file's folder"
            )
        build = getattr(import_code(given), given.rpartition(":")[2], None)
        if not callable(build):
            raise UsageError(f"{given}: there is no such class or function")
        blank = [torch.zeros(2, *shape) for shape in crop.shapes.values()]
        try:
            shapes = {"shapes": crop.shapes} if "shapes" in inspect.signature(build).parameters else {}
            self.module = build(**shapes | config.arguments)
            with torch.no_grad():
                features = self.module.eval()(*blank)
        except Exception as error:  # the user's code may raise anything
            raise GazelineError(f"{given}: fails on the crops {crop.shapes}: {_one_line(error)}") from error
        if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != 2:
            raise GazelineError(f"{given}: must return one tensor: (N, features), or (N, 2) pitch and yaw")
        self.module.train()
        self.width = features.shape[1]
        self.gives_angles = self.width == 2
        if self.gives_angles and (config.head_width or config.outputs or config.dropout):
            raise UsageError(f"{given}: returns pitch and yaw, but head_width, dropout and outputs need features")

    def forward(self, crops: dict[str, Tensor]) -> Tensor:
        return self.module(*crops.values())


def import_code(reference: str) -> ModuleType:
    """The Python module of `folder/file.py:Name` or `package.module:Name`."""
    place = reference.rpartition(":")[0]
    if place.endswith(".py") and not Path(place).expanduser().is_file():
        raise UsageError(f"{place}: no such file")
    try:
        return _run_file(Path(place).expanduser().resolve()) if place.endswith(".py") else import_module(place)
    except Exception as error:
        raise GazelineError(f"{place}: cannot be imported: {_one_line(error)}") from error


def _run_file(path: Path) -> ModuleType:
    name = f"_gazeline_user_{zlib.crc32(bytes(path) + path.read_bytes()):08x}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec and spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        sys.path.append(str(path.parent))  # as for a script, it may import the files beside it
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
