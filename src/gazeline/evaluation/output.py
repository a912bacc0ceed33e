"""The folder that an evaluation leaves: results.json, predictions.csv, report.html, and ETH-XGaze's submission."""

import csv
import hashlib
from pathlib import Path

import numpy as np

from gazeline.evaluation.report import render_report, verdict
from gazeline.evaluation.scores import Predictions, Scores, score
from gazeline.geometry.angles import angles_from_vector
from gazeline.spreadsheets import as_text
from gazeline.storage.folder import OutputFile, check_folder, fill_folder
from gazeline.storage.provenance import Provenance
from gazeline.storage.records import RecordFormat

RESULTS = "results.json"
PREDICTIONS = "predictions.csv"
REPORT = "report.html"
SUBMISSION = "submission.txt"
DEFAULT_EXAMPLES = 6
SCORES_FORMAT = RecordFormat("evaluation", Scores)

_FILES = (RESULTS, PREDICTIONS, REPORT, SUBMISSION)
_ANGLE_COLUMNS = ("pitch_deg", "yaw_deg", "head_pitch_deg", "head_yaw_deg")


def check_output_folder(folder: Path) -> None:
    """Refuse, before the work, a folder in which a file of the user's would be replaced."""
    check_folder(folder, Provenance(), _FILES, _holds_evaluation(folder))


def write_evaluation(predictions: Predictions, folder: str | Path, examples: int = DEFAULT_EXAMPLES) -> Scores:
    """Score the predictions and write the folder. The result of other models or data is kept beside the new one."""
    folder = Path(folder)
    check_output_folder(folder)
    scores = score(predictions)
    with fill_folder(folder, _provenance(predictions), _FILES, _holds_evaluation(folder)) as draft:
        draft(RESULTS).write_text(SCORES_FORMAT.to_json(scores), encoding="utf-8")
        _write_predictions(predictions, draft(PREDICTIONS))
        if scores.models:
            draft(REPORT).write_text(render_report(predictions, scores, examples), encoding="utf-8")
        if _is_submission(predictions):
            pitch_yaw_rad = np.transpose(angles_from_vector(predictions.gaze_norm[0]))
            np.savetxt(draft(SUBMISSION), pitch_yaw_rad, "%.8f", ",")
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


def _holds_evaluation(folder: Path) -> bool:
    """Whether the folder holds an evaluation that has no records of its files, as 0.2.0 left them."""
    results = OutputFile(folder, RESULTS)
    if not results.path.exists() or results.record():
        return False
    return bool(SCORES_FORMAT.read(results.path))


def _provenance(predictions: Predictions) -> Provenance:
    digest = hashlib.sha256(ascii((predictions.data.dataset, predictions.names)).encode())
    for values in predictions.rows, predictions.gaze_norm, predictions.data.gaze_norm:
        digest.update(values.tobytes())
    return Provenance(digest.hexdigest(), {"protocol": predictions.protocol})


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
