"""A single network under test: an ONNX file, which needs no torch, or trainable weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gazeline.datasets.store import PreparedData
from gazeline.errors import require_extra
from gazeline.evaluation.predictions import FILE, RUN, SHIPPED, Answers, Origin
from gazeline.models.registry import WEIGHTS
from gazeline.models.resolve import RUN_RECORD, RUN_WEIGHTS, model_path
from gazeline.models.spec import ModelSpec, StoredModel
from gazeline.progress import progress_bar
from gazeline.storage.identity import file_sha256
from gazeline.training.records import RUN_FORMAT

_SAMPLES_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Network:
    """`predict` gives the gaze and the `error_deg` of some rows."""

    settings: ModelSpec | StoredModel
    origin: Origin
    predict: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    notes: list[str] = field(default_factory=list)

    def answer(self, rows: np.ndarray) -> Answers:
        parts = []
        with progress_bar(self.settings.name, len(rows)) as advance:
            for start in range(0, len(rows), _SAMPLES_AT_ONCE):
                parts.append(self.predict(rows[start : start + _SAMPLES_AT_ONCE]))
                advance(len(parts[-1][0]))
        gaze_norm, claimed_deg = (np.concatenate(arrays)[None] for arrays in zip(*parts, strict=True))
        return Answers(self.settings.name, gaze_norm, claimed_deg, self.origin)


def open_network(model: str | Path, data: PreparedData, device: str, modules: Sequence[str]) -> Network:
    if Path(model).is_dir() or Path(model).suffix.lower() == ".safetensors":
        return _open_torch(model, data, device, modules)
    from gazeline.estimation.model import GazeModel

    network = GazeModel(model, "cpu" if device == "auto" else device)

    def predict(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        answer = network(data.crops(rows, network.crop))
        return answer.gaze_norm, answer.error_deg

    tag = next((weights.tag for weights in WEIGHTS if weights.onnx_sha256 == network.sha256), None)
    origin = Origin(SHIPPED if tag else FILE, network.sha256, tag, network.settings.parameters)
    return Network(network.settings, origin, predict)


def _open_torch(model: str | Path, data: PreparedData, device: str, modules: Sequence[str]) -> Network:
    require_extra("train")
    from gazeline.models.weights import load_model
    from gazeline.training.inference import predict_samples

    network, path = load_model(model, modules), model_path(model, trainable=True)

    def predict(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = predict_samples(network, data, rows, device)
        return outputs["gaze"], outputs.get("error_deg", np.full(len(rows), np.nan))

    origin = Origin(FILE, file_sha256(path), parameters=sum(value.numel() for value in network.parameters()))
    if path.name != RUN_WEIGHTS or not path.with_name(RUN_RECORD).is_file():
        return Network(network.spec, origin, predict)
    record = RUN_FORMAT.read(path.with_name(RUN_RECORD))
    people = len(record.train_people) + len(record.validation_people)
    origin = replace(
        origin,
        kind=RUN,
        release=record.release,
        training_data=f"{people} people of {', '.join(record.data)}",
        init_sha256=record.init_sha256,
        code_sha256=record.code_sha256,
        seeds=[record.recipe.seed],
        recipe=record.recipe.to_dict(),
    )
    return Network(network.spec, origin, predict, [] if record.result else [f"{model}: its run is not finished."])
