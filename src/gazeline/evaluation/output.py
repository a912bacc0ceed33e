"""The folder that an evaluation leaves: results.json, predictions.csv, report.html, and ETH-XGaze's submission."""

import csv
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import numpy as np

from gazeline.errors import GazelineError
from gazeline.evaluation.report import render_report, verdict
from gazeline.evaluation.scores import Predictions, Scores, score
from gazeline.files import atomic_path, read_versioned_json, write_json
from gazeline.geometry.angles import angles_from_vector
from gazeline.spreadsheets import as_text

RESULTS = "results.json"
PREDICTIONS = "predictions.csv"
REPORT = "report.html"
SUBMISSION = "submission.txt"
DEFAULT_EXAMPLES = 6

_FILES = (RESULTS, PREDICTIONS, REPORT, SUBMISSION)
_ANGLE_COLUMNS = ("pitch_deg", "yaw_deg", "head_pitch_deg", "head_yaw_deg")


def check_output_folder(folder: Path) -> None:
    """Refuse a folder in which anything but an earlier evaluation would be replaced."""
    if folder.is_file():
        raise GazelineError(f"{folder}: is a file; the output must be a folder")
    if (folder / RESULTS).exists() and "differences" in read_versioned_json(folder / RESULTS, "evaluation"):
        return
    if taken := [folder / name for name in _FILES if (folder / name).exists()]:
        raise GazelineError(f"{taken[0]}: would be replaced; choose another output folder")


def write_evaluation(predictions: Predictions, folder: str | Path, examples: int = DEFAULT_EXAMPLES) -> Scores:
    """Score the predictions and write the folder. An earlier result stays until the whole new one is on disk."""
    folder = Path(folder)
    check_output_folder(folder)
    scores = score(predictions)
    written = {RESULTS, PREDICTIONS}
    with ExitStack() as stack:
        _write_predictions(predictions, stack.enter_context(atomic_path(folder / PREDICTIONS)))
        if scores.models:
            written.add(REPORT)
            page = render_report(predictions, scores, examples)
            stack.enter_context(atomic_path(folder / REPORT)).write_text(page, encoding="utf-8")
        if _is_submission(predictions):
            written.add(SUBMISSION)
            pitch_yaw_rad = np.transpose(angles_from_vector(predictions.gaze_norm[0]))
            np.savetxt(stack.enter_context(atomic_path(folder / SUBMISSION)), pitch_yaw_rad, "%.8f", ",")
        write_json(folder / RESULTS, {"format_version": 1, **asdict(scores)})
    for name in set(_FILES) - written:
        (folder / name).unlink(missing_ok=True)
    return scores


def summarise(scores: Scores, folder: Path) -> str:
    """A few lines for the terminal."""
    if not scores.models:
        outcome = f"the predictions are in {folder / PREDICTIONS}; a submission needs one model and every test person"
        if (folder / SUBMISSION).exists():
            outcome = f"submit {folder / SUBMISSION}"
        return f"{scores.data}: the test samples have no labels; {outcome}"
    tested = f"{scores.samples:,} samples of {len(scores.models[0].people)} people"
    lines = [f"{scores.data}: {tested}; mean error over people [95% interval]"]
    width = max(len(model.name) for model in scores.models)
    for model, difference in zip(scores.models, [None, *scores.differences], strict=True):
        line = f"  {model.name:<{width}}  {model.over_people.text()}"
        if difference:
            line += f"  {difference.over_people.text(signed=True)} {verdict(difference)}"
        lines.append(line if model.published_deg is None else f"{line}  (published: {model.published_deg:.2f}°)")
    return "\n".join([*lines, *(f"Note: {note}" for note in scores.notes), f"Report: {folder / REPORT}"])


def _is_submission(predictions: Predictions) -> bool:
    """Its rows have no names, so with one test person missing every later row would be scored against another face."""
    complete = not any("test person" in reason for reason in predictions.data.skipped)
    return predictions.protocol == "eth-xgaze" and len(predictions.names) == 1 and complete


def _write_predictions(predictions: Predictions, path: Path) -> None:
    data, rows = predictions.data, predictions.rows
    texts = [[as_text(cell) for cell in data.columns[name][rows].tolist()] for name in ("subject", "source")]
    labels = [_cells(data.columns[name][rows]) for name in _ANGLE_COLUMNS]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(
            [
                "model",
                "row",
                "subject",
                "source",
                *_ANGLE_COLUMNS,
                "predicted_pitch_deg",
                "predicted_yaw_deg",
                "angular_error_deg",
            ]
        )
        for name, gaze_norm, error_deg in zip(
            predictions.names, predictions.gaze_norm, predictions.error_deg, strict=True
        ):
            predicted = [_cells(np.degrees(angle)) for angle in angles_from_vector(gaze_norm)]
            columns = ([as_text(name)] * len(rows), rows.tolist(), *texts, *labels, *predicted, _cells(error_deg))
            writer.writerows(zip(*columns, strict=True))


def _cells(values: np.ndarray) -> list[str]:
    return ["" if cell == "nan" else cell for cell in map("{:.4f}".format, values.tolist())]
