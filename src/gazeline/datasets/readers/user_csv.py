"""The user's own photos, with a table of their labels in the camera's frame."""

import re
import unicodedata
from functools import cache, partial
from pathlib import Path

import numpy as np

from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import Photo, photo_jobs
from gazeline.datasets.samples import Cell, Plan, Sample, Skip
from gazeline.datasets.splits import ROLES
from gazeline.datasets.store import OWN_COLUMNS
from gazeline.datasets.writer import WrittenNumber
from gazeline.errors import GazelineError
from gazeline.faces import find_faces
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import fit_head_pose
from gazeline.geometry.normalization import Normalization, view_face
from gazeline.spreadsheets import Sheet, read_sheet

_ANGLES = ("pitch_deg", "yaw_deg")
_VECTOR = ("gaze_x", "gaze_y", "gaze_z")
_TARGET = ("target_x_mm", "target_y_mm", "target_z_mm")
_CAMERA_FILE = "camera.yaml"
_CODE = re.compile(r"[+-]?(0\d+|\d{16,})")  # 007, or more digits than a float holds
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]*([eE][+-]?[0-9]+)?")
_CLEARLY_LARGER = 1.5
_ROWS_TO_JUDGE_UNITS = 10


def plan(raw: Path, options: PrepareOptions) -> Plan:
    sheet = read_sheet(_find_table(raw), required=("source",))
    root = sheet.path.parent
    label_columns = next((names for names in (_ANGLES, _VECTOR, _TARGET) if all(name in sheet for name in names)), None)
    if label_columns is None:
        choices = "; or ".join(", ".join(names) for names in (_ANGLES, _VECTOR, _TARGET))
        raise GazelineError(f"{sheet.path}: the labels need the columns {choices}")
    labels = _read_labels(sheet, label_columns)
    sources, notes = _read_sources(sheet), []
    if "subject" not in sheet:
        notes.append("The table has no column subject, so all photos count as one person's and cannot be split.")
    subjects = _read_subjects(sheet) if "subject" in sheet else ["unknown"] * len(sheet)
    names = [name for name in sheet.columns if name and name not in (*OWN_COLUMNS, *_VECTOR)]
    extras = {name: _read_extra(sheet, name) for name in names if sheet.columns.count(name) == 1}
    if repeated := sorted(set(names) - set(extras)):
        notes.append(f"Columns that share a name were not copied: {', '.join(repeated)}.")

    photos, skips = [], []
    for row, (source, subject, label) in enumerate(zip(sources, subjects, labels.tolist(), strict=True)):
        if np.isfinite(label).all():
            photos.append(Photo(source, subject, (label, {name: cells[row] for name, cells in extras.items()})))
        else:
            skips.append(Skip("label is empty", source))

    camera_file = options.camera or (root / _CAMERA_FILE if (root / _CAMERA_FILE).exists() else None)
    if camera_file is None and label_columns == _TARGET:
        raise GazelineError(f"{sheet.path}: targets in millimetres need the true camera: give --camera")
    notes.append(
        f"The camera is {camera_file}." if camera_file else "No camera file was given, so the lens is guessed."
    )
    camera, normalization = Camera.load(camera_file) if camera_file else None, options.normalized()
    jobs = photo_jobs(root, photos, partial(_convert, normalization, camera, label_columns == _TARGET))
    return Plan("csv", jobs, normalization, options.grey, skips, notes)


def _find_table(raw: Path) -> Path:
    if not raw.is_dir():
        return raw
    tables = [path for path in raw.iterdir() if path.suffix.lower() == ".csv" and path.name[0] not in ".~"]
    tables = [path for path in tables if path.name.lower() == "labels.csv"] or tables
    if len(tables) != 1:
        raise GazelineError(f"{raw}: expected labels.csv or one other .csv, with source, subject, pitch_deg, yaw_deg")
    return tables[0]


def _read_labels(sheet: Sheet, columns: tuple[str, ...]) -> np.ndarray:
    """(N, 3) directions or targets, NaN where the row has none."""
    values = np.stack([sheet.numbers(name, optional=True) for name in columns], 1)
    if columns == _VECTOR and (zero := ~values.any(1)).any():
        raise sheet.error(int(zero.argmax()), "the gaze vector is zero; leave its cells empty if it is unknown")
    if columns != _ANGLES:
        return values
    if (beyond := (abs(values) > (90, 180)).any(1)).any():
        raise sheet.error(int(beyond.argmax()), "pitch_deg must lie within ±90 and yaw_deg within ±180")
    known = np.unique(values[np.isfinite(values)])
    if len(known) >= _ROWS_TO_JUDGE_UNITS and abs(known).max() < np.pi / 2:
        raise GazelineError(f"{sheet.path}: no angle is above 1.6, so they look like radians; write them in degrees")
    return vector_from_angles(*np.radians(values).T)


def _read_sources(sheet: Sheet) -> list[str]:
    """Each photo's path as the disk spells it, which may differ in letter case, accents and slashes."""

    @cache
    def spellings(folder: Path) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in folder.iterdir() if folder.is_dir() else ():
            found.setdefault(unicodedata.normalize("NFC", path.name).casefold(), []).append(path.name)
        return found

    rows: dict[str, int] = {}
    for row, text in enumerate(sheet.texts("source")):
        path = Path()
        for part in Path(text.replace("\\", "/")).parts:
            matches = spellings(sheet.path.parent / path).get(part.casefold(), [])
            path /= matches[0] if len(matches) == 1 else part
        if (first := rows.setdefault(path.as_posix(), row)) != row:
            raise sheet.error(row, f"{text} is already listed on line {sheet.lines[first]}")
    return list(rows)


def _read_subjects(sheet: Sheet) -> list[str]:
    """`Ana` and `ana`, or `07` and `7`, are one person: as two, they could be in both training and test."""
    first_spellings: dict[str, str] = {}
    return [first_spellings.setdefault(name.casefold().lstrip("0"), name) for name in sheet.texts("subject")]


def _read_extra(sheet: Sheet, name: str) -> list[Cell]:
    texts = sheet.texts(name, optional=True)
    if name == "split":
        if unknown := [row for row, text in enumerate(texts) if text and text.casefold() not in ROLES]:
            raise sheet.error(unknown[0], f"split is {texts[unknown[0]]!r}, not train, val or test")
        return [ROLES.get(text.casefold(), "") for text in texts]
    try:
        numbers = sheet.numbers(name, optional=True).tolist()
    except GazelineError:
        return list(texts)
    if any(map(_CODE.fullmatch, texts)):
        return list(texts)
    return [WrittenNumber(_with_decimal_point(text, number)) for text, number in zip(texts, numbers, strict=True)]


def _with_decimal_point(text: str, number: float) -> str:
    """The cell's own digits, unless it has thousands marks or other characters that a program would not read."""
    text = text.replace(",", ".")
    if not text or (_PLAIN_NUMBER.fullmatch(text) and float(text) == number):
        return text
    return repr(number).removesuffix(".0")


def _convert(
    normalization: Normalization, camera: Camera | None, is_target: bool, image: np.ndarray, photo: Photo
) -> Sample | Skip:
    height, width = image.shape[:2]
    try:
        lens = camera.for_size(width, height) if camera else Camera.guess(width, height)
    except GazelineError:
        return Skip("image has another shape than the camera file's", photo.source)
    faces = find_faces(image)
    if not faces:
        return Skip("no face found", photo.source)
    if len(faces) > 1 and faces[0].square.side_px < _CLEARLY_LARGER * faces[1].square.side_px:
        return Skip("several faces of similar size", photo.source)
    label, extra = photo.labels
    pose = fit_head_pose(faces[0].landmarks_px, lens)
    gaze_cam = np.array(label) - (pose.origin_cam_mm if is_target else 0)
    view = view_face(normalization, lens, pose, faces[0].eyes_px)
    return Sample.from_frame(image, view, gaze_cam, pose.cam_from_head, photo.subject, photo.source, extra)
