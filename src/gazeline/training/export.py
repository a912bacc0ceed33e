"""Writing a network as the ONNX file that `predict` runs, and checking the file against it."""

import copy
import json
import logging
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError
from gazeline.geometry.angles import angle_between_deg
from gazeline.geometry.crops import CropSpec
from gazeline.models.attention import Form, set_form
from gazeline.models.network import GazeNetwork, count_cost
from gazeline.models.spec import METADATA_KEY
from gazeline.storage.atomic import atomic_path
from gazeline.training.quantize import quantize

MAX_DRIFT_DEG = 0.05
MAX_INT8_MEAN_DRIFT_DEG = 1.0
_OPSET = 18
_CHECKED_SAMPLES = 256
_CALIBRATION_SAMPLES = 512
_BATCH_SIZE = 8

Crops = dict[str, np.ndarray]


@dataclass(frozen=True)
class Drift:
    """How far the file's gaze is from PyTorch's."""

    mean_deg: float
    max_deg: float


class _Graph(nn.Module):
    def __init__(self, network: GazeNetwork) -> None:
        super().__init__()
        self.network = network
        # A calibration adapts the hidden layer, if there is one.
        self.names = [*network.outputs, *(["features"] if network.spec.architecture.head_width else [])]

    def forward(self, *crops: Tensor) -> tuple[Tensor, ...]:
        embedding = self.network.embedding(dict(zip(self.network.spec.crop.shapes, crops, strict=True)))
        outputs = self.network.finish(self.network.read_out(embedding)) | {"features": embedding}
        return tuple(outputs[name] for name in self.names)


def export_onnx(network: GazeNetwork, path: str | Path, data: PreparedData | None = None, int8: bool = False) -> Drift:
    """Write the file, unless it drifts too far from PyTorch on samples of `data`, or else on random crops.

    `int8` quantises it on other samples of `data`.
    """
    if int8 and (data is None or len(data) < 2):
        raise UsageError("--int8 needs --data, a prepared folder of faces like those that the model will see")
    network = copy.deepcopy(network).cpu().eval()
    try:
        model, crop = to_onnx(network), network.spec.crop
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise GazelineError(f"{path}: not written, since torch cannot export {network.spec.name}: {cause}") from error
    if data is None:
        checked = [_random_crops(crop)]
    else:
        rows = np.random.default_rng(0).permutation(len(data))
        count = min(_CHECKED_SAMPLES, (len(rows) + 1) // 2)
        checked = _batches(data, rows[:count], crop)
    drift = measure_drift(network, model, checked)
    if not drift.max_deg <= MAX_DRIFT_DEG:
        raise GazelineError(f"{path}: not written, since its gaze is {drift.max_deg:.3f}° from PyTorch's")
    if int8 and data:
        model = quantize(model, _batches(data, rows[count:][:_CALIBRATION_SAMPLES], crop))
        drift = measure_drift(network, model, checked)
        if not drift.mean_deg <= MAX_INT8_MEAN_DRIFT_DEG:
            raise GazelineError(f"{path}: not written, since 8 bits move its gaze by {drift.mean_deg:.2f}° on average")
    with atomic_path(path) as partial:
        partial.write_bytes(model.SerializeToString())
    return drift


def to_onnx(network: GazeNetwork, form: Form = "export") -> onnx.ModelProto:
    plain = copy.deepcopy(network)
    set_form(plain, form)
    graph, example = _Graph(plain).eval(), plain.blank_crops(2)
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph,
            tuple(example.values()),
            input_names=list(example),
            output_names=graph.names,
            dynamic_shapes=(tuple({0: batch} for _ in example),),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's stack trace, with this machine's paths.
    for item in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        del item.metadata_props[:]
    onnx.helper.set_model_props(
        model, {METADATA_KEY: json.dumps(network.spec.to_dict() | count_cost(network.spec, network.module))}
    )
    return model


@torch.no_grad()
def measure_drift(network: GazeNetwork, model: onnx.ModelProto, batches: list[Crops]) -> Drift:
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    angles_deg = []
    for batch in batches:
        expected = network.predict({name: torch.from_numpy(images) for name, images in batch.items()})["gaze"]
        angles_deg += angle_between_deg(session.run(["gaze"], batch)[0], expected.numpy()).tolist()
    return Drift(float(np.mean(angles_deg)), float(np.max(angles_deg)))


def _random_crops(spec: CropSpec) -> Crops:
    random = np.random.default_rng(0)
    return {name: random.integers(256, size=(3, *shape), dtype=np.uint8) for name, shape in spec.shapes.items()}


def _batches(data: PreparedData, rows: np.ndarray, spec: CropSpec) -> list[Crops]:
    return [data.crops(rows[start : start + _BATCH_SIZE], spec) for start in range(0, len(rows), _BATCH_SIZE)]
