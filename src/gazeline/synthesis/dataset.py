"""A folder of portraits in, a labelled data set out. Image N depends only on the portraits, the seed and N."""

import csv
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from gazeline.datasets.samples import Cell, Job, Plan, Sample, Skip
from gazeline.datasets.writer import CONTACT_SHEET, SKIPPED_TABLE, write_store
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angles_from_vector, head_angles, vector_from_angles
from gazeline.models.resolve import model_path
from gazeline.parallel import map_unordered
from gazeline.progress import progress_bar
from gazeline.spreadsheets import as_text
from gazeline.storage.atomic import atomic_path
from gazeline.synthesis.head import Head
from gazeline.synthesis.selection import choose_portraits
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


class Synthesis(NamedTuple):
    """How many photos served as portraits, those that did not, and a line for each of these that is at fault."""

    portraits: int
    skips: list[Skip]
    failures: list[str]


def synthesize(
    portraits: str | Path,
    count: int,
    folder: str | Path,
    seed: int = 0,
    prepared: bool = False,
    grey: bool = False,
    workers: int | None = None,
    model: str | Path | None = None,
    choose: bool = True,
) -> Synthesis:
    """Render `count` faces into a new or empty folder, from those photos in which `model` sees a look into the lens.

    Without `choose`, every photo is trusted to look there.
    The result is whole frames with labels.csv and camera.yaml or, if `prepared`, a folder ready for training.
    """
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GazelineError(f"{folder}: already holds files; choose a new or empty folder")
    judge = model_path(model) if choose else None
    with tempfile.TemporaryDirectory() as scratch:
        head_paths, skips, failures = choose_portraits(portraits, Path(scratch), judge, workers)
        if prepared:
            write_prepared(head_paths, count, folder, seed, grey, workers, skips)
        else:
            _write_frames(_batches(head_paths, count, seed, 20), folder, workers)
            _write_csv(folder / SKIPPED_TABLE, ("source", "reason"), [(as_text(s.source), s.reason) for s in skips])
    return Synthesis(len(head_paths), skips, failures)


def write_prepared(
    head_paths: Sequence[Path],
    count: int,
    folder: Path,
    seed: int,
    grey: bool,
    workers: int | None,
    skips: Sequence[Skip] = (),
) -> None:
    batches = _batches(head_paths, count, seed, 500)
    jobs = [Job(partial(_samples, batch, grey), len(batch.numbers)) for batch in batches]
    write_store(Plan("synthetic", jobs, grey=grey, skips=skips), folder, workers)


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
    _write_csv(folder / LABELS, rows[0], [row.values() for row in rows])
    _contact_sheet(rows[: _SHEET_COLUMNS * _SHEET_ROWS], folder).save(folder / CONTACT_SHEET, quality=90)


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[Cell]]) -> None:
    with atomic_path(path) as table, table.open("w", newline="", encoding="utf-8", errors="replace") as file:
        csv.writer(file).writerows([header, *rows])


def _write_batch(batch: _Batch, folder: Path) -> list[dict[str, Cell]]:
    rows = []
    for number, head, rng in batch.shots():
        scene, clean, image_rgb = shoot_frame(head, rng)
        source = f"images/{number:07d}.jpg"
        Image.fromarray(image_rgb).save(folder / source, quality=92)
        angles_deg = np.degrees([*angles_from_vector(clean.gaze_cam), *head_angles(scene.pose.cam_from_head)])
        values = np.r_[angles_deg, scene.pose.origin_cam_mm, clean.eyes_px.ravel()].round(4).tolist()
        columns = {name: value if value == value else "" for name, value in scene_columns(head, scene, clean).items()}
        labels = dict(zip(_LABEL_COLUMNS, values, strict=True))
        rows.append({"source": source, "subject": as_text(head.subject)} | labels | columns)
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
