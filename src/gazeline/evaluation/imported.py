"""Another tool's predictions, from a table with source, pitch_deg and yaw_deg."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

import numpy as np

from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.evaluation.predictions import TABLE, Answers, Origin
from gazeline.geometry.angles import angle_between_deg, vector_from_angles
from gazeline.spreadsheets import Sheet, plain_text, read_sheet
from gazeline.storage.identity import file_sha256

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_ANGLES = ("pitch_deg", "yaw_deg")
_ROWS_TO_JUDGE = 10
_OPPOSED = -0.5  # correlation with the labels


def read_predictions(path: Path, data: PreparedData) -> tuple[Answers, list[str]]:
    """The table's answers for every row of `data`, NaN where it has none, and what the report must say of them."""
    sheet = read_sheet(path, required=("source", *_ANGLES))
    if "face_id" in sheet and "status" in sheet:
        raise GazelineError(
            f"{path}: a table of `gazeline predict` is in the camera's frame, and the labels are in each face's "
            "normalised one; give evaluate the model itself"
        )
    if "model" in sheet and len(names := set(sheet.texts("model", optional=True))) > 1:
        raise GazelineError(f"{path}: holds {len(names)} models; give each a file of its own")
    # In the predictions.csv that evaluate writes, pitch_deg and yaw_deg are the labels.
    columns = [f"predicted_{name}" if f"predicted_{name}" in sheet else name for name in _ANGLES]
    angles_deg = np.stack([sheet.numbers(name, optional=True) for name in columns], 1)
    if (beyond := (abs(angles_deg) > (90, 360)).any(1)).any():
        raise sheet.error(int(beyond.argmax()), "pitch_deg must lie within ±90 and yaw_deg within ±360")
    claims_deg = sheet.numbers("error_deg", optional=True) if "error_deg" in sheet else np.full(len(sheet), np.nan)

    seed_of = np.nan_to_num(sheet.numbers("seed", optional=True)) if "seed" in sheet else np.zeros(len(sheet))
    if (broken := seed_of % 1 != 0).any():
        raise sheet.error(int(broken.argmax()), "seed must be a whole number")
    seeds = np.unique(seed_of)
    lines, strangers = _match(sheet, data, [np.flatnonzero(seed_of == seed) for seed in seeds])
    angles_deg, claims_deg = angles_deg[lines], claims_deg[lines]
    angles_deg[lines < 0], claims_deg[lines < 0] = np.nan, np.nan
    notes = [f"{path.name}: it is unknown whether its model was trained on these people."]
    if strangers:
        notes.append(f"{path.name}: {len(strangers):,} sources, such as '{strangers[0]}', are not in the data.")
    notes += _check_conventions(path, angles_deg[0], data)
    origin = Origin(TABLE, file_sha256(path), seeds=[int(seed) for seed in seeds] if len(seeds) > 1 else [])
    gaze_norm = vector_from_angles(*np.radians(angles_deg).transpose(2, 0, 1))
    return Answers(path.stem, gaze_norm, claims_deg, origin), notes


def _match(sheet: Sheet, data: PreparedData, by_seed: list[np.ndarray]) -> tuple[np.ndarray, list[str]]:
    """The (seeds, samples) row of the table that answers each sample, or -1, and the sources that answer none."""
    ours, theirs = list(map(plain_text, data.columns["source"].tolist())), sheet.texts("source")
    # Letter case and slashes are let pass, unless they are all that tells two samples apart.
    spell: Callable[[str], str] = _loosely if len(set(map(_loosely, ours))) == len(set(ours)) else str
    samples = _places((spell(source), at) for at, source in enumerate(ours))
    lines, strangers = np.full((len(by_seed), len(data)), -1), {}
    for seed, rows in enumerate(by_seed):
        for source, listed in _places((spell(theirs[row]), row) for row in rows.tolist()).items():
            if source not in samples:
                strangers[source] = theirs[listed[0]]
            elif len(listed) in (1, len(samples[source])):  # MPIIFaceGaze's usual samples repeat some photos.
                lines[seed, samples[source]] = listed
            else:
                raise sheet.error(listed[1], f"{theirs[listed[1]]} is already listed on line {sheet.lines[listed[0]]}")
    if (lines < 0).all():
        raise GazelineError(
            f"{sheet.path}: no source is in {data.folder}: it has '{theirs[0]}', where samples.csv has '{ours[0]}'"
        )
    return lines, list(strangers.values())


def _places(pairs: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for source, at in pairs:
        places[source].append(at)
    return dict(places)


def _loosely(source: str) -> str:
    return str(PurePosixPath(source.casefold().replace("\\", "/")))


def _check_conventions(path: Path, angles_deg: np.ndarray, data: PreparedData) -> list[str]:
    """Tools differ in units and signs, and either mistake would pass for a poor model."""
    both = np.isfinite(angles_deg).all(1) & data.labelled
    if both.sum() < _ROWS_TO_JUDGE:
        return []
    said, truth = angles_deg[both].T, data.gaze_norm[both]
    as_degrees, as_radians = (angle_between_deg(vector_from_angles(*x), truth).mean() for x in (np.radians(said), said))
    if abs(said).max() <= np.pi and as_radians < 0.75 * as_degrees:
        raise GazelineError(f"{path}: its angles look like radians; write them in degrees")
    return [
        f"{path.name}: its {name} runs against the labels. Up and image-left are positive."
        for name, values in zip(_ANGLES, said, strict=True)
        if np.ptp(values) * np.ptp(true := data.columns[name][both]) > 0 and np.corrcoef(values, true)[0, 1] < _OPPOSED
    ]
