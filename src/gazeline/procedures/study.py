"""From a study's folders to a calibration for each participant, and a table of how each went."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gazeline.calibration.discovery import Participant, find_participants
from gazeline.calibration.matching import OVERVIEW, CalibrationFolder
from gazeline.calibration.picture import save_report
from gazeline.calibration.stored import Calibration
from gazeline.calibration.targets import read_targets
from gazeline.errors import GazelineError, UsageError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.geometry.camera import Camera
from gazeline.geometry.screen import Screen
from gazeline.media.inputs import OVERLAYS_MARK, Input, find_inputs
from gazeline.procedures.recordings import fit_to_recordings
from gazeline.spreadsheets import csv_cell, read_sheet
from gazeline.storage.folder import check_folder, fill_folder
from gazeline.storage.provenance import Provenance

_COLUMNS = ("participant", "targets", "error_deg", "error_px", "problem", "warnings")


class Outcome(NamedTuple):
    """One participant's. Without a `calibration`, `problem` says why."""

    participant: str
    targets: Path
    calibration: Calibration | None
    warnings: tuple[str, ...] = ()
    problem: str = ""


@dataclass(frozen=True)
class StudyCalibration:
    """`unmatched` are the videos that no participant's name fits, such as those of someone without a targets table."""

    outcomes: list[Outcome]
    unmatched: list[str]

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.calibration]


def calibrate_study(
    inputs: str | Path | Sequence[str | Path],
    folder: str | Path,
    screen: Screen | None = None,
    *,
    targets: str | Path | None = None,
    model: str | Path | None = None,
    camera: Camera | str | Path | None = None,
    mirrored: bool = False,
    report: Callable[[Outcome], None] = lambda outcome: None,
) -> StudyCalibration:
    """Fit everyone who has a targets table beside their recordings, into `folder`. One failure stops nobody else.

    `targets` names the table in each folder, or is one table for all. `report` hears of each participant at once.

    >>> calibrate_study("examples", "calibrations", Screen.guess((1920, 1080)))
    Traceback (most recent call last):
    gazeline.errors.GazelineError: examples: no table with x_px and y_px lies beside the recordings
    """
    names, folder = [inputs] if isinstance(inputs, str | Path) else inputs, Path(folder)
    found = find_inputs(names)
    if any(item.kind == "camera" for item in found):
        raise UsageError("calibrate takes photos or recorded video; for a webcam, use gazeline live")
    if not (participants := find_participants(found, targets)):
        which = f"named {Path(targets).name}" if targets else "with x_px and y_px"
        raise GazelineError(f"{names[0]}: no table {which} lies beside the recordings")
    check_folder(folder, Provenance(), [OVERVIEW])
    estimator = GazeEstimator(model=model, camera=camera, mirrored=mirrored)
    lens = estimator.camera and estimator.camera.to_dict()
    settings = {
        "screen": screen and asdict(screen),
        "camera": lens,
        "model": estimator.model.sha256,
        "mirrored": mirrored,
    }
    _make_folder(folder)
    outcomes = []
    for participant in participants:
        outcomes.append(_calibrate(participant, folder, screen, estimator, settings))
        report(outcomes[-1])
    return StudyCalibration(outcomes, _unmatched(found, folder))


def _calibrate(
    one: Participant, folder: Path, screen: Screen | None, estimator: GazeEstimator, settings: dict[str, Any]
) -> Outcome:
    name, fit, sources = one.name.as_posix(), None, []
    files = f"{name}.json", f"{name}-errors.png"
    if one.problem:
        # The video may have been deleted on purpose, which is no reason to lose its calibration.
        outcome = Outcome(name, one.table, None, problem=one.problem)
        if not (folder / files[0]).exists():
            _note(outcome, folder)
        return outcome
    try:
        targets, screen = read_targets(one.table, screen, one.inputs, one.rows)
        sources = list(dict.fromkeys(target.source for target in targets))
        fit = fit_to_recordings(targets, one.table, screen, estimator)
        outcome = Outcome(name, one.table, fit.calibration, tuple(fit.warnings))
    except GazelineError as error:
        outcome = Outcome(name, one.table, None, problem=str(error))
    provenance = Provenance.of(
        [one.table, *sources], settings, one.inputs[0].path if len(one.inputs) == 1 else one.table
    )
    try:
        # A namesake's files, or the user's own, stay even after a failure. This participant's earlier fit must go.
        check_folder(folder, provenance, files)
        with fill_folder(folder, provenance, stale=files) as draft:
            if fit:
                fit.calibration.save(draft(files[0]))
                save_report(fit, draft(files[1]))
    except GazelineError as error:
        return Outcome(name, one.table, None, problem=outcome.problem or str(error))
    _note(outcome, folder)
    return outcome


def _note(outcome: Outcome, folder: Path) -> None:
    """Renew the participant's row, and keep those of other runs."""
    error = outcome.calibration and outcome.calibration.error
    figures = (f"{error.deg:.2f}", f"{error.px:.0f}") if error else ("", "")
    own = (outcome.participant, str(outcome.targets), *figures, outcome.problem, "; ".join(outcome.warnings))
    with fill_folder(folder, Provenance()) as draft:
        rows: dict[str, Sequence[str]] = {}
        if (folder / OVERVIEW).exists():
            sheet = read_sheet(folder / OVERVIEW, _COLUMNS)
            rows = {row[0]: row for row in zip(*(sheet.texts(name, optional=True) for name in _COLUMNS), strict=True)}
        lines = [_COLUMNS, *(row for _, row in sorted((rows | {outcome.participant: own}).items()))]
        draft(OVERVIEW).write_text("".join(",".join(map(csv_cell, line)) + "\n" for line in lines), encoding="utf-8")


def _make_folder(folder: Path) -> None:
    """A new one is marked, or `predict` would take the pictures of errors for photos where it lies inside the study."""
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        (folder / OVERLAYS_MARK).touch()


def _unmatched(inputs: Sequence[Input], folder: Path) -> list[str]:
    with suppress(GazelineError):
        calibrations = CalibrationFolder(folder)
        return [item.source for item in inputs if item.kind == "video" and len(calibrations.owners(item.path)) != 1]
    return []
