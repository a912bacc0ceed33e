"""Gathering predictions from cross-validations, runs, model files and tables, on samples that no model has seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np

from gazeline.datasets.compatibility import framing_difference
from gazeline.datasets.protocols import rows_of, rows_to_test
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError
from gazeline.evaluation.imported import TABLE_SUFFIXES, read_predictions
from gazeline.evaluation.networks import open_network
from gazeline.evaluation.predictions import CROSSVAL, Answers, Origin, Predictions
from gazeline.geometry.normalization import Normalization
from gazeline.training.folds import FoldFolder, data_digest
from gazeline.training.records import CROSSVAL_RECORD
from gazeline.training.seen import recognise

_DEVICES = ("auto", "cpu", "cuda", "mps")


@dataclass(frozen=True, eq=False)
class _Source:
    """`rows` are the samples that it may be scored on. `protocols` are a cross-validation's: tested, then trained."""

    rows: np.ndarray
    answer: Callable[[np.ndarray], Answers]
    notes: list[str]
    protocols: tuple[str | None, str | None] | None = None


def gather_predictions(
    models: Sequence[str | Path],
    data: PreparedData | None = None,
    protocol: str | None = None,
    device: str = "auto",
    include_seen: bool = False,
    modules: Sequence[str] = (),
) -> Predictions:
    """Each model is a cross-validation's folder, a training run, a weights file, a shipped name or a CSV file.

    Without `data`, it is the test set of the first cross-validation. All models are scored on the same samples.
    `modules` names the code of the runs that were built on your own, each as `folder/file.py:Name`.
    """
    if device not in _DEVICES:
        raise UsageError(f"unknown device '{device}': choose {', '.join(_DEVICES)}")
    if len(set(given := list(map(str, models)))) < len(given):
        raise UsageError(f"{max(given, key=given.count)}: is given twice")
    folders = {model: FoldFolder.open(model) for model in models if (Path(model) / CROSSVAL_RECORD).is_file()}
    data = data or tested_data(models)
    candidates = [rows_to_test(data, protocol)] if protocol or not folders else []
    sources = []
    for model in models:
        if model in folders:
            sources.append(_from_folds(folders[model], data))
        elif _is_table(model):
            sources.append(_from_table(Path(model), data))
        else:
            sources.append(_from_network(model, data, device, include_seen, modules))
    notes = [note for source in sources for note in source.notes]
    rows = _shared_rows(dict(zip(given, sources, strict=True)), candidates, data, notes)

    followed = {source.protocols for source in sources if source.protocols}
    tested, trained = next(iter(followed)) if len(followed) == 1 else (None, None)
    if len(followed) > 1:
        notes.append("These cross-validations followed different protocols.")
    answers = [source.answer(rows) for source in sources]
    names = [one.name for one in answers]
    for at, (model, one) in enumerate(zip(given, answers, strict=True)):
        if not np.isfinite(one.gaze_norm).all():
            raise GazelineError(f"{model}: some of its predictions are not numbers")
        if names.count(one.name) > 1:  # Models of one name go by their paths.
            answers[at] = replace(one, name=model)
        if one.origin.has_other_folds(answers[0].origin):
            notes.append(
                f"{model} and {given[0]} have different folds, so their models learnt from different people. "
                "The difference gets no verdict."
            )
    validated = tested is not None and protocol in (None, tested)
    return Predictions(data, rows, tuple(answers), protocol or tested, trained, validated, tuple(dict.fromkeys(notes)))


def tested_data(models: Sequence[str | Path]) -> PreparedData:
    """The test set of the first cross-validation among the models."""
    if missing := [model for model in models if not Path(model).exists() and Path(model).name != str(model)]:
        raise UsageError(f"{missing[0]}: no such file or folder")
    if not (first := next((model for model in models if (Path(model) / CROSSVAL_RECORD).is_file()), None)):
        raise UsageError("give the prepared folder to test on with --data")
    folders = [test.folder for test in FoldFolder.open(first).record.tests]
    if len(folders) > 1:
        raise UsageError(f"{first}: was tested on {', '.join(folders)}; choose one with --data")
    if not Path(folders[0]).is_dir():
        raise GazelineError(f"{first}: its data is no longer at {folders[0]}; give its place with --data")
    return PreparedData(folders[0])


def _is_table(model: str | Path) -> bool:
    return Path(model).suffix.lower() in TABLE_SUFFIXES and not Path(model).is_dir()


def _shared_rows(
    sources: dict[str, _Source], candidates: list[np.ndarray], data: PreparedData, notes: list[str]
) -> np.ndarray:
    """The rows that all can be scored on. Adds to `notes` what that leaves out."""
    tables = {model: source for model, source in sources.items() if _is_table(model)}
    rows = reduce(np.intersect1d, candidates + [one.rows for model, one in sources.items() if model not in tables])
    if not len(rows):
        raise GazelineError(
            f"{data.folder}: no test sample is unseen by every model; --include-seen scores seen people"
        )
    for model, table in tables.items():
        if not len(answered := np.intersect1d(rows, table.rows)):
            raise GazelineError(f"{model}: has no prediction for any of the {len(rows):,} test samples")
        if len(answered) < len(rows):
            notes.append(
                f"{model} has no prediction for {len(rows) - len(answered):,} of the {len(rows):,} test samples. "
                "They are left out for every model, which flatters a tool that skips hard ones."
            )
        rows = answered
    if any(source.protocols and len(source.rows) > len(rows) for source in sources.values()):
        notes.append(f"Only the {len(rows):,} samples that every model can be tested on are scored.")
    return rows


def _from_folds(results: FoldFolder, data: PreparedData) -> _Source:
    record, digest = results.record, data_digest(data)
    test = next((index for index, test in enumerate(record.tests) if test.digest == digest), None)
    if test is None:
        raise GazelineError(f"{results.folder}: was not tested on the samples now in {data.folder}")
    if unfinished := results.unfinished:
        raise GazelineError(f"{results.folder}: fold {unfinished[0]} is not finished; run `gazeline crossval` again")
    shape = (len(results.seeds), len(data))
    gaze_norm, claimed_deg, tested = np.full((*shape, 3), np.nan), np.full(shape, np.nan), np.zeros(len(data), bool)
    for at, seed in enumerate(results.seeds):
        for number in results.numbers:
            rows, *arrays = results.load_predictions(number, seed, test)
            gaze_norm[at, rows], claimed_deg[at, rows], tested[rows] = *arrays, True
    origin = Origin(
        CROSSVAL,
        release=record.release,
        parameters=record.parameters,
        training_data=f"{record.data.dataset} {record.data.digest}",
        init_sha256=record.init_sha256,
        code_sha256=record.code_sha256,
        seeds=list(results.seeds),
        folds=record.folds,
        recipe=record.recipe.to_dict(),
    )
    return _Source(
        np.flatnonzero(tested),
        partial(_picked, Answers(record.model, gaze_norm, claimed_deg, origin, record.architecture)),
        [*record.notes, *_framing_notes(record.model, record.data.normalization, data)],
        (record.tests[test].protocol, record.protocol if record.cross_dataset else None),
    )


def _from_table(path: Path, data: PreparedData) -> _Source:
    answers, notes = read_predictions(path, data)
    return _Source(np.flatnonzero(np.isfinite(answers.gaze_norm).all((0, 2))), partial(_picked, answers), notes)


def _from_network(
    model: str | Path, data: PreparedData, device: str, include_seen: bool, modules: Sequence[str]
) -> _Source:
    network = open_network(model, data, device, modules)
    settings = network.settings
    notes = network.notes + _framing_notes(settings.name, settings.crop.normalization, data, settings.gaze_frame)
    people, known = set(np.unique(data.columns["subject"]).tolist()), recognise(settings, data)
    notes += known.doubt(model)
    if known.seen:
        outcome = "scoring them flatters it" if include_seen else "they are not scored"
        notes.append(f"{model} was trained or validated on {len(known.seen)} of the {len(people)} people; {outcome}.")
    return _Source(rows_of(data.columns, people if include_seen else people - known.seen), network.answer, notes)


def _picked(answers: Answers, rows: np.ndarray) -> Answers:
    return replace(answers, gaze_norm=answers.gaze_norm[:, rows], claimed_deg=answers.claimed_deg[:, rows])


def _framing_notes(name: str, learnt: Normalization, data: PreparedData, gaze_frame: str = "") -> list[str]:
    difference = framing_difference(data, learnt, gaze_frame or data.gaze_frame, name)
    return [f"{data.folder.name}: {difference}."] if difference else []
