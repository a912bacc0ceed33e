"""Gathering predictions from cross-validations, runs and ONNX models, on samples that none of them has seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from gazeline.datasets.compatibility import framing_difference
from gazeline.datasets.protocols import rows_of, rows_to_test
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError, require_extra
from gazeline.evaluation.scores import Predictions
from gazeline.geometry.normalization import Normalization
from gazeline.models.spec import ModelSpec, StoredModel
from gazeline.progress import progress_bar
from gazeline.training.folds import FoldFolder, data_digest
from gazeline.training.records import CROSSVAL_RECORD
from gazeline.training.seen import recognise

_SAMPLES_AT_ONCE = 512
_DEVICES = ("auto", "cpu", "cuda", "mps")


@dataclass(frozen=True, eq=False)
class _Source:
    """`rows` are the samples that it may be scored on. `protocols` are a cross-validation's: tested, then trained."""

    name: str
    rows: np.ndarray
    predict: Callable[[np.ndarray], np.ndarray]
    notes: list[str]
    architecture: str | None = None
    protocols: tuple[str | None, str | None] | None = None


def gather_predictions(
    models: Sequence[str | Path],
    data: PreparedData | None = None,
    protocol: str | None = None,
    device: str = "auto",
    include_seen: bool = False,
) -> Predictions:
    """Each model is a cross-validation's folder, a training run, a weights file or a shipped name.

    Without `data`, it is the test set of the first cross-validation. All models are scored on the same samples.
    """
    if device not in _DEVICES:
        raise UsageError(f"unknown device '{device}': choose {', '.join(_DEVICES)}")
    folders = {model: FoldFolder.open(model) for model in models if (Path(model) / CROSSVAL_RECORD).is_file()}
    if data is None:
        if missing := [model for model in models if not Path(model).exists() and Path(model).name != str(model)]:
            raise UsageError(f"{missing[0]}: no such file or folder")
        data = _tested_data(next(iter(folders.values()), None))
    sources = [
        _from_folds(folders[model], data) if model in folders else _from_model(model, data, device, include_seen)
        for model in models
    ]
    candidates = [source.rows for source in sources]
    if protocol or not folders:
        candidates.append(rows_to_test(data, protocol))
    rows = reduce(np.intersect1d, candidates)
    if not len(rows):
        raise GazelineError(
            f"{data.folder}: no test sample is unseen by every model; --include-seen scores seen people"
        )

    notes = [note for source in sources for note in source.notes]
    if any(source.protocols and len(source.rows) > len(rows) for source in sources):
        notes.append(f"Only the {len(rows):,} samples that every model can be tested on are scored.")
    followed = {source.protocols for source in sources if source.protocols}
    tested, trained = next(iter(followed)) if len(followed) == 1 else (None, None)
    if len(followed) > 1:
        notes.append("These cross-validations followed different protocols.")
    gaze_norm = np.stack([source.predict(rows) for source in sources])
    for model, answers in zip(models, gaze_norm, strict=True):
        if not np.isfinite(answers).all():
            raise GazelineError(f"{model}: some of its predictions are not numbers")
    return Predictions(
        data,
        rows,
        gaze_norm,
        _distinct_names(models, [source.name for source in sources]),
        tuple(source.architecture for source in sources),
        protocol or tested,
        trained,
        cross_validated=tested is not None and protocol in (None, tested),
        notes=tuple(dict.fromkeys(notes)),
    )


def _tested_data(results: FoldFolder | None) -> PreparedData:
    if results is None:
        raise UsageError("give the prepared folder to test on with --data")
    folders = [test.folder for test in results.record.tests]
    if len(folders) > 1:
        raise UsageError(f"{results.folder}: was tested on {', '.join(folders)}; choose one with --data")
    if not Path(folders[0]).is_dir():
        raise GazelineError(f"{results.folder}: its data is no longer at {folders[0]}; give its place with --data")
    return PreparedData(folders[0])


def _from_folds(results: FoldFolder, data: PreparedData) -> _Source:
    record, digest = results.record, data_digest(data)
    test = next((index for index, test in enumerate(record.tests) if test.digest == digest), None)
    if test is None:
        raise GazelineError(f"{results.folder}: was not tested on the samples now in {data.folder}")
    if unfinished := results.unfinished:
        raise GazelineError(f"{results.folder}: fold {unfinished[0]} is not finished; run `gazeline crossval` again")
    parts = [results.load_predictions(number, results.seeds[0], test)[:2] for number in results.numbers]
    rows, gaze_norm = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    by_row = np.full((len(data), 3), np.nan)
    by_row[rows] = gaze_norm
    return _Source(
        record.model,
        np.sort(rows),
        lambda wanted: by_row[wanted],
        _framing_notes(record.model, record.data.normalization, data),
        record.architecture,
        (record.tests[test].protocol, record.protocol if record.cross_dataset else None),
    )


def _from_model(model: str | Path, data: PreparedData, device: str, include_seen: bool) -> _Source:
    trainable = Path(model).is_dir() or Path(model).suffix.lower() == ".safetensors"
    settings, predict = (_open_torch if trainable else _open_onnx)(model, data, device)
    name = settings.name
    notes = _framing_notes(name, settings.crop.normalization, data, settings.gaze_frame)
    people, known = np.unique(data.columns["subject"]).tolist(), recognise(settings, data)
    seen = known.seen
    notes += known.doubt(model)
    if seen:
        outcome = "scoring them flatters it" if include_seen else "they are not scored"
        notes.append(f"{model} was trained or validated on {len(seen)} of the {len(people)} people; {outcome}.")

    def predict_in_parts(rows: np.ndarray) -> np.ndarray:
        parts = []
        with progress_bar(name, len(rows)) as advance:
            for start in range(0, len(rows), _SAMPLES_AT_ONCE):
                parts.append(predict(rows[start : start + _SAMPLES_AT_ONCE]))
                advance(len(parts[-1]))
        return np.concatenate(parts)

    return _Source(name, rows_of(data.columns, people if include_seen else set(people) - seen), predict_in_parts, notes)


_Opened = tuple[ModelSpec | StoredModel, Callable[[np.ndarray], np.ndarray]]


def _open_onnx(model: str | Path, data: PreparedData, device: str) -> _Opened:
    from gazeline.estimation.model import GazeModel

    network = GazeModel(model, "cpu" if device == "auto" else device)
    return network.settings, lambda rows: network(data.crops(rows, network.crop)).gaze_norm


def _open_torch(model: str | Path, data: PreparedData, device: str) -> _Opened:
    require_extra("train")
    from gazeline.models.weights import load_model
    from gazeline.training.inference import predict_samples

    network = load_model(model)
    return network.spec, lambda rows: predict_samples(network, data, rows, device)["gaze"]


def _framing_notes(name: str, learnt: Normalization, data: PreparedData, gaze_frame: str = "") -> list[str]:
    difference = framing_difference(data, learnt, gaze_frame or data.gaze_frame, name)
    return [f"{data.folder.name}: {difference}."] if difference else []


def _distinct_names(models: Sequence[str | Path], names: Sequence[str]) -> tuple[str, ...]:
    """Models of one name go by their paths."""
    labels = tuple(name if names.count(name) == 1 else str(model) for model, name in zip(models, names, strict=True))
    if len(set(labels)) < len(labels):
        raise UsageError(f"{max(labels, key=labels.count)}: is given twice")
    return labels
