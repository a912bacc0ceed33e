"""The folder that an evaluation leaves: results.json, predictions.csv, report.html, and ETH-XGaze's submission."""

import csv
import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gazeline.datasets.splits import TEST, roles
from gazeline.evaluation.predictions import Predictions
from gazeline.evaluation.report import render_report
from gazeline.evaluation.scores import Scores, score
from gazeline.geometry.angles import angles_from_vector
from gazeline.spreadsheets import as_text
from gazeline.storage.folder import OutputFile, check_folder, fill_folder
from gazeline.storage.provenance import Provenance
from gazeline.storage.records import RecordFormat

RESULTS = "results.json"
PREDICTIONS = "predictions.csv"
REPORT = "report.html"
SUBMISSION = "submission.zip"
DEFAULT_EXAMPLES = 6
SCORES_FORMAT = RecordFormat("evaluation", Scores)

_FILES = (RESULTS, PREDICTIONS, REPORT, SUBMISSION)
_ANGLE_COLUMNS = ("pitch_deg", "yaw_deg", "head_pitch_deg", "head_yaw_deg")
_ANSWER_COLUMNS = ("predicted_pitch_deg", "predicted_yaw_deg", "angular_error_deg", "error_deg", "seed")


def check_output_folder(folder: Path) -> None:
    """Refuse, before the work, a folder in which a file of the user's would be replaced."""
    check_folder(folder, Provenance(), _FILES, _holds_evaluation(folder))


def write_evaluation(
    predictions: Predictions, folder: str | Path, examples: int = DEFAULT_EXAMPLES, by: Sequence[str] = ()
) -> Scores:
    """Score the predictions and write the folder. The result of other models or data is kept beside the new one.

    `by` names the columns of samples.csv to divide the error by; by default, all that the data set brought.
    """
    folder = Path(folder)
    check_output_folder(folder)
    scores = score(predictions, by)
    with fill_folder(folder, _provenance(predictions, by), _FILES, _holds_evaluation(folder)) as draft:
        draft(RESULTS).write_text(SCORES_FORMAT.to_json(scores), encoding="utf-8")
        _write_predictions(predictions, draft(PREDICTIONS))
        if scores.models:
            draft(REPORT).write_text(render_report(predictions, scores, examples), encoding="utf-8")
        if _is_submission(predictions):
            _write_submission(predictions.models[0].gaze_norm[0], draft(SUBMISSION))
    return scores


def summarise(scores: Scores, folder: Path) -> str:
    """A few lines for the terminal."""
    if not scores.models:
        outcome = f"the predictions are in {folder / PREDICTIONS}; a submission needs one model and every test person"
        if (folder / SUBMISSION).exists():
            outcome = f"submit {folder / SUBMISSION}"
        return f"{scores.data}: the test samples have no labels; {outcome}"
    tested = f"{scores.samples:,} samples of {len(scores.models[0].people)} {scores.units}"
    lines = [f"{scores.data}: {tested}; mean error over {scores.headline} [95% interval]"]
    guess = "constant guess"
    width = max(len(guess), *(len(model.name) for model in scores.models))
    for model, difference in zip(scores.models, [None, *scores.differences], strict=True):
        line = f"  {model.name:<{width}}  {scores.main(model).text()}"
        if len(model.seeds_deg) > 1:
            line += f" over {len(model.seeds_deg)} seeds"
        if difference:
            line += f"  {scores.main(difference).text(signed=True)} {difference.verdict}"
        lines.append(line if model.published_deg is None else f"{line}  (published: {model.published_deg:.2f}°)")
    if scores.constant_guess:
        lines.append(f"  {guess:<{width}}  {scores.main(scores.constant_guess).text()}")
    return "\n".join([*lines, *(f"Note: {note}" for note in scores.notes), f"Report: {folder / REPORT}"])


def _holds_evaluation(folder: Path) -> bool:
    """Whether the folder holds an evaluation that has no records of its files, as 0.2.0 left them."""
    results = OutputFile(folder, RESULTS)
    if not results.path.exists() or results.record():
        return False
    return bool(SCORES_FORMAT.read(results.path))


def _provenance(predictions: Predictions, by: Sequence[str]) -> Provenance:
    models = predictions.models
    digest = hashlib.sha256(ascii((predictions.data.dataset, [model.name for model in models])).encode())
    for values in predictions.rows, predictions.data.gaze_norm, *(model.gaze_norm for model in models):
        digest.update(values.tobytes())
    return Provenance(digest.hexdigest(), {"protocol": predictions.protocol, "by": list(by)})


def _is_submission(predictions: Predictions) -> bool:
    """Its rows have no names, so with one test sample missing every later row would be scored against another face."""
    data = predictions.data
    if predictions.protocol != "eth-xgaze" or len(predictions.models) != 1:
        return False
    complete = not any("test person" in reason for reason in data.skipped)
    return complete and np.array_equal(predictions.rows, np.flatnonzero(roles(data.columns) == TEST))


def _write_submission(gaze_norm: np.ndarray, path: Path) -> None:
    # The entry has a fixed date, so that equal predictions give equal bytes.
    with zipfile.ZipFile(path, "w") as archive, archive.open(zipfile.ZipInfo("within_eva_results.txt"), "w") as file:
        np.savetxt(file, np.transpose(angles_from_vector(gaze_norm)), "%.8f", ",")


def _write_predictions(predictions: Predictions, path: Path) -> None:
    data, rows = predictions.data, predictions.rows
    texts = [[as_text(cell) for cell in data.columns[name][rows].tolist()] for name in ("subject", "source")]
    labels = [_cells(data.columns[name][rows]) for name in _ANGLE_COLUMNS]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["model", "row", "subject", "source", *_ANGLE_COLUMNS, *_ANSWER_COLUMNS])
        for model, errors_deg in zip(predictions.models, predictions.errors_deg, strict=True):
            for at, seed in enumerate(model.origin.seeds or [""]):
                answers = (*np.degrees(angles_from_vector(model.gaze_norm[at])), errors_deg[at], model.claimed_deg[at])
                columns = zip(rows.tolist(), *texts, *labels, *map(_cells, answers), strict=True)
                writer.writerows((as_text(model.name), *cells, seed) for cells in columns)


def _cells(values: np.ndarray) -> list[str]:
    return ["" if cell == "nan" else cell for cell in map("{:.4f}".format, values.tolist())]
