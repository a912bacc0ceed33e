"""A folder of portraits in, a labelled data set out. Image N depends only on the portraits, the seed and N."""

import csv
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from gazeline.datasets.samples import Cell, Job, Plan, Sample
from gazeline.datasets.writer import CONTACT_SHEET, write_store
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angles_from_vector, head_angles, vector_from_angles
from gazeline.parallel import map_unordered
from gazeline.progress import progress_bar
from gazeline.spreadsheets import as_text
from gazeline.storage.atomic import atomic_path
from gazeline.synthesis.head import Head
from gazeline.synthesis.shots import FRAME_CAMERA, scene_columns, shoot_frame, shoot_sample

LABELS = "labels.csv"
_SHEET_COLUMNS, _SHEET_ROWS, _TILE_PX = 8, 5, 192


@dataclass(frozen=True)
class _Batch:
    head_path: Path
    seed: int
    numbers: range

    def shots(self) -> Iterator[tuple[int, Head, np.random.Generator]]:
        head = _load_head(self.head_path)
        return ((number, head, np.random.default_rng([self.seed, number])) for number in self.numbers)


def synthesize(
    portraits: str | Path,
    count: int,
    folder: str | Path,
    seed: int = 0,
    prepared: bool = False,
    grey: bool = False,
    workers: int | None = None,
) -> list[str]:
    """Render `count` faces into a new or empty folder, and return a line for each portrait that could not be used.

    The result is whole frames with labels.csv and camera.yaml or, if `prepared`, a folder ready for training.
    """
    from gazeline.media.inputs import find_inputs

    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GazelineError(f"{folder}: already holds files; choose a new or empty folder")
    photos = [found for found in find_inputs([portraits]) if found.kind == "photo"]
    if not photos:
        raise GazelineError(f"{portraits}: no photos in it")
    with tempfile.TemporaryDirectory() as scratch:
        tasks = [(photo.source, _subject(photo.relative), Path(scratch, f"{n}.npz")) for n, photo in enumerate(photos)]
        failures: dict[int, str] = {}
        with progress_bar("Lifting portraits", len(tasks)) as advance:
            for position, failure in map_unordered(_lift, tasks, workers):
                failures |= {position: failure} if failure else {}
                advance()
        head_paths = [path for position, (_, _, path) in enumerate(tasks) if position not in failures]
        if not head_paths:
            raise GazelineError(f"{portraits}: no usable portrait (first: {failures[0]})")
        if prepared:
            write_prepared(head_paths, count, folder, seed, grey, workers)
        else:
            _write_frames(_batches(head_paths, count, seed, 20), folder, workers)
    return [failures[position] for position in sorted(failures)]


def write_prepared(
    head_paths: Sequence[Path], count: int, folder: Path, seed: int, grey: bool, workers: int | None
) -> None:
    batches = _batches(head_paths, count, seed, 500)
    jobs = [Job(partial(_samples, batch, grey), len(batch.numbers)) for batch in batches]
    write_store(Plan("synthetic", jobs, grey=grey), folder, workers)


def _subject(relative: Path) -> str:
    """`ada/1.jpg`, `ada.jpg` and `007_03.jpg` show the people ada, ada and 007."""
    if len(relative.parts) > 1:
        return relative.parts[0]
    return match[1] if (match := re.fullmatch(r"(\d+)_\d+", relative.stem)) else relative.stem


def _lift(task: tuple[str, str, Path]) -> str | None:
    from gazeline.media.photos import read_photo
    from gazeline.synthesis.portraits import lift_portrait

    source, subject, head_path = task
    try:
        image_rgb = read_photo(source).rgb
    except GazelineError as error:
        return str(error)
    try:
        lift_portrait(image_rgb, subject).save(head_path)
    except GazelineError as error:
        return f"{source}: {error}"
    return None


_load_head = lru_cache(2)(Head.load)


def _batches(head_paths: Sequence[Path], count: int, seed: int, size: int) -> list[_Batch]:
    """The heads take turns, so that a short run is the start of a long one."""
    shares = [(path, range(first, count, len(head_paths))) for first, path in enumerate(head_paths)]
    return [_Batch(path, seed, share[at : at + size]) for path, share in shares for at in range(0, len(share), size)]


def _samples(batch: _Batch, grey: bool) -> Iterator[Sample]:
    return (shoot_sample(head, rng, f"{number:07d}", grey) for number, head, rng in batch.shots())


def _write_frames(batches: list[_Batch], folder: Path, workers: int | None) -> None:
    (folder / "images").mkdir(parents=True)
    rows: list[dict[str, Cell]] = []
    with progress_bar("Rendering", sum(len(batch.numbers) for batch in batches)) as advance:
        for _, written in map_unordered(partial(_write_batch, folder=folder), batches, workers):
            rows += written
            advance(len(written))
    rows.sort(key=lambda row: str(row["source"]))
    FRAME_CAMERA.save(folder / "camera.yaml")
    with atomic_path(folder / LABELS) as table, table.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    _contact_sheet(rows[: _SHEET_COLUMNS * _SHEET_ROWS], folder).save(folder / CONTACT_SHEET, quality=90)


def _write_batch(batch: _Batch, folder: Path) -> list[dict[str, Cell]]:
    rows = []
    for number, head, rng in batch.shots():
        scene, clean, image_rgb = shoot_frame(head, rng)
        source = f"images/{number:07d}.jpg"
        Image.fromarray(image_rgb).save(folder / source, quality=92)
        angles_deg = np.degrees([*angles_from_vector(clean.gaze_cam), *head_angles(scene.pose.cam_from_head)])
        values = np.r_[angles_deg, scene.pose.origin_cam_mm, clean.eyes_px.ravel()].round(4).tolist()
        labels = dict(zip(_LABEL_COLUMNS, values, strict=True))
        rows.append({"source": source, "subject": as_text(head.subject)} | labels | scene_columns(scene))
    return rows


_LABEL_COLUMNS = (
    *("pitch_deg", "yaw_deg", "head_pitch_deg", "head_yaw_deg", "head_roll_deg"),
    *("origin_x_mm", "origin_y_mm", "origin_z_mm"),
    *("right_eye_x_px", "right_eye_y_px", "left_eye_x_px", "left_eye_y_px"),
)


def _contact_sheet(rows: list[dict[str, Cell]], folder: Path) -> Image.Image:
    from gazeline.media.drawing import draw_arrow

    sheet = Image.new("RGB", (min(len(rows), _SHEET_COLUMNS) * _TILE_PX, -(-len(rows) // _SHEET_COLUMNS) * _TILE_PX))
    for place, row in enumerate(rows):
        origin_mm = np.array([float(row[f"origin_{axis}_mm"]) for axis in "xyz"])
        zoom, middle = _TILE_PX / 240 * origin_mm[2] / FRAME_CAMERA.matrix[0, 0], np.array([0.5, 0.42]) * _TILE_PX
        tile_from_frame = np.c_[zoom * np.eye(2), middle - zoom * FRAME_CAMERA.project(origin_mm)]
        with Image.open(folder / str(row["source"])) as frame:
            tile = cv2.warpAffine(np.asarray(frame), tile_from_frame, (_TILE_PX, _TILE_PX))
        gaze_cam = vector_from_angles(*np.radians([float(row["pitch_deg"]), float(row["yaw_deg"])]))
        draw_arrow(tile, middle, gaze_cam, _TILE_PX / 2, origin_cam_mm=origin_mm)
        sheet.paste(Image.fromarray(tile), (place % _SHEET_COLUMNS * _TILE_PX, place // _SHEET_COLUMNS * _TILE_PX))
    return sheet
