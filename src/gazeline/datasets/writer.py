"""Writing a prepared folder: in parallel, one shard a job, and only what is missing.

A shard is named after a digest of all that went into it. So a second run finds the finished ones, and a run with other
settings leaves the earlier result whole until its own is complete.
"""

import csv
import hashlib
import io
import json
import math
import pickle
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from gazeline.datasets.samples import Cell, Job, Plan, Sample, Skip
from gazeline.datasets.sheets import draw_contact_sheet, draw_distributions
from gazeline.datasets.store import EYE_COLUMNS, MANIFEST, NPY_HEADER_BYTES, SHARDS, TABLE, PreparedData
from gazeline.errors import GazelineError
from gazeline.files import atomic_path, read_versioned_json, write_json
from gazeline.geometry.angles import angles_from_vector
from gazeline.parallel import map_unordered
from gazeline.progress import progress_bar
from gazeline.spreadsheets import as_text

SKIPPED_TABLE = "skipped.csv"
CONTACT_SHEET = "contact_sheet.jpg"
DISTRIBUTIONS = "distributions.png"
OWN_COLUMNS = (
    *("subject", "source", "pitch_deg", "yaw_deg", "head_pitch_deg", "head_yaw_deg"),
    *EYE_COLUMNS,
    *("shard", "shard_row"),
)

_MARKER = ".gazeline"
_SHARD_FILE = re.compile(r"\.?([0-9a-f]{20})(\..+\.partial)?\.(npy|json)")
_KINDS = ("integer", "number", "text")  # each can hold those before it


@dataclass(frozen=True)
class _Shard:
    job: Job
    images: Path
    face_shape: tuple[int, ...]

    @property
    def labels(self) -> Path:
        return self.images.with_suffix(".json")

    def load(self) -> dict[str, Any]:
        return json.loads(self.labels.read_bytes())

    def is_finished(self) -> bool:
        try:
            return self.images.stat().st_size == NPY_HEADER_BYTES + self.load()["count"] * math.prod(self.face_shape)
        except (OSError, ValueError):
            return False


def write_store(plan: Plan, folder: str | Path, workers: int | None = None) -> PreparedData:
    """Run the plan's unfinished jobs, then write the tables and pictures. By default, every core works."""
    folder = Path(folder)
    _claim(folder)
    size = plan.normalization.size_px
    face_shape = (size, size) if plan.grey else (size, size, 3)
    shards = [_Shard(job, folder / SHARDS / f"{_digest(job, face_shape)}.npy", face_shape) for job in plan.jobs]
    missing = [shard for shard in shards if not shard.is_finished()]
    total = sum(job.count for job in plan.jobs)
    with progress_bar("Preparing", total) as advance:
        advance(total - sum(shard.job.count for shard in missing))
        for position, _ in map_unordered(_write_shard, missing, workers):
            advance(missing[position].job.count)
    _write_tables(plan, shards, folder)
    _remove_other_shards(folder / SHARDS, {shard.images.stem for shard in shards})
    data = PreparedData(folder)
    for name, picture in ((CONTACT_SHEET, draw_contact_sheet(data)), (DISTRIBUTIONS, draw_distributions(data))):
        with atomic_path(folder / name) as partial:
            partial.write_bytes(cv2.imencode(partial.suffix, picture[..., ::-1])[1].tobytes())
    return data


def _claim(folder: Path) -> None:
    """Make sure that whatever the run will replace is an earlier run's."""
    if folder.is_file():
        raise GazelineError(f"{folder}: is a file; the output must be a folder")
    if (folder / MANIFEST).exists():
        read_versioned_json(folder / MANIFEST, "prepared folder")
    elif not (folder / SHARDS / _MARKER).exists():
        for name in (TABLE, SKIPPED_TABLE, CONTACT_SHEET, DISTRIBUTIONS, SHARDS):
            if (folder / name).exists():
                raise GazelineError(f"{folder / name}: would be replaced; choose another output folder")
    (folder / SHARDS).mkdir(parents=True, exist_ok=True)
    (folder / SHARDS / _MARKER).touch()


def _digest(job: Job, face_shape: tuple[int, ...]) -> str:
    stamps = []
    for path in job.inputs:
        with suppress(OSError, ValueError):
            status = Path(path).stat()
            stamps.append((str(path), status.st_size, status.st_mtime_ns))
    # Pickle only spells the arguments out for hashing. Without its memo, equal values give equal bytes.
    pickler = pickle.Pickler(spelled := io.BytesIO(), protocol=4)
    pickler.fast = True
    pickler.dump((job.read, stamps, face_shape, _release()))
    return hashlib.sha256(spelled.getvalue()).hexdigest()[:20]


@cache
def _release() -> str:
    """Another release may read the same files differently."""
    try:
        return metadata.version("gazeline")
    except metadata.PackageNotFoundError:
        return ""


def _write_shard(shard: _Shard) -> None:
    rows: list[dict[str, Cell]] = []
    skips: list[Skip] = []
    with atomic_path(shard.images) as partial, partial.open("wb") as file:
        _write_npy_header(file, 0, shard.face_shape)
        for sample in shard.job.read():
            if isinstance(sample, Skip):
                skips.append(sample)
            elif not all(np.isfinite(part).all() for part in (sample.eyes_px, sample.gaze_norm) if part is not None):
                skips.append(Skip("label is not a finite direction", sample.source))
            else:
                file.write(_conform(sample.face, shard.face_shape).data)
                rows.append(_row(sample) | {"shard_row": len(rows)})
        _write_npy_header(file, len(rows), shard.face_shape)
    columns = {name: [row.get(name) for row in rows] for name in {name: None for row in rows for name in row}}
    content = {
        "count": len(rows),
        "kinds": {name: _kind(values) for name, values in columns.items()},
        "cells": {name: [_cell(value) for value in values] for name, values in columns.items()},
        "skips": [asdict(skip) for skip in skips],
    }
    with atomic_path(shard.labels) as partial:
        partial.write_text(json.dumps(content), encoding="utf-8")


def _write_npy_header(file: BinaryIO, count: int, face_shape: tuple[int, ...]) -> None:
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (count, *face_shape)})
    assert file.tell() == NPY_HEADER_BYTES


def _conform(face: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if face.dtype != np.uint8 or face.shape[:2] != shape[:2]:
        raise ValueError(f"a face must be uint8 {shape[:2]}, not {face.dtype} {face.shape}")
    if face.ndim != len(shape):
        face = cv2.cvtColor(face, cv2.COLOR_RGB2GRAY if face.ndim == 3 else cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(face)


def _row(sample: Sample) -> dict[str, Cell]:
    directions = [np.full(3, np.nan) if vector is None else vector for vector in (sample.gaze_norm, sample.head_norm)]
    numbers = [*np.degrees(angles_from_vector(directions)).T.ravel().tolist(), *sample.eyes_px.ravel().astype(float)]
    own = dict(zip(OWN_COLUMNS, (str(sample.subject), str(sample.source), *numbers), strict=False))
    return own | {name: value for name, value in sample.extra.items() if name not in OWN_COLUMNS}


def _kind(values: list[Cell | None]) -> str:
    if any(isinstance(value, str) for value in values):
        return "text"
    return "integer" if all(isinstance(value, int | np.integer | np.bool_) for value in values) else "number"


def _cell(value: Cell | None) -> str:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    return "" if value is None or not math.isfinite(value) else repr(round(float(value), 5) + 0.0)


def _write_tables(plan: Plan, shards: list[_Shard], folder: Path) -> None:
    kinds, count, skipped = _survey(plan, shards)
    if not count:
        reasons = "; ".join(f"{number} {reason}" for reason, number in skipped.most_common())
        first = next(_skips(plan, shards), None)
        raise GazelineError(f"no usable samples: {reasons} (first: {first.source})" if first else "no samples to write")
    manifest = {
        "format_version": 1,
        "dataset": plan.dataset,
        "samples": count,
        "normalization": asdict(plan.normalization),
        "grey": plan.grey,
        "gaze_frame": plan.gaze_frame,
        "notes": list(plan.notes),
        "skipped": dict(skipped.most_common()),
        "columns": kinds,
        "shards": [shard.images.stem for shard in shards],
    }
    skips = ((as_text(skip.source), skip.reason, skip.count) for skip in _skips(plan, shards))
    # All three are complete on disk before the first replaces its predecessor.
    with (
        atomic_path(folder / MANIFEST) as new_manifest,
        atomic_path(folder / TABLE) as new_table,
        atomic_path(folder / SKIPPED_TABLE) as new_skipped,
    ):
        _write_csv(new_table, kinds, _rows(shards, list(kinds)))
        _write_csv(new_skipped, ("source", "reason", "count"), skips)
        write_json(new_manifest, manifest)


def _survey(plan: Plan, shards: list[_Shard]) -> tuple[dict[str, str], int, Counter[str]]:
    """The columns with their kinds, the number of samples, and the skips by reason."""
    kinds: dict[str, str] = {}
    filled: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    for skip in plan.skips:
        skipped[skip.reason] += skip.count
    for shard in shards:
        content = shard.load()
        for name, kind in content["kinds"].items():
            kinds[name] = max(kind, kinds.get(name, kind), key=_KINDS.index)
            filled[name] += content["count"]
        for skip in content["skips"]:
            skipped[skip["reason"]] += skip["count"]
    count = filled["subject"]
    kinds.pop("shard_row", None)
    gapped = {name: "number" for name, kind in kinds.items() if kind == "integer" and filled[name] < count}
    return kinds | gapped | {"shard": "integer", "shard_row": "integer"}, count, skipped


def _rows(shards: list[_Shard], names: list[str]) -> Iterator[tuple[Any, ...]]:
    for number, shard in enumerate(shards):
        content = shard.load()
        cells = content["cells"] | {"shard": [number] * content["count"]}
        yield from zip(*(cells.get(name, [""] * content["count"]) for name in names), strict=True)


def _skips(plan: Plan, shards: list[_Shard]) -> Iterator[Skip]:
    yield from plan.skips
    for shard in shards:
        yield from (Skip(**skip) for skip in shard.load()["skips"])


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def _remove_other_shards(folder: Path, kept: set[str]) -> None:
    for path in folder.iterdir():
        if (match := _SHARD_FILE.fullmatch(path.name)) and (match[1] not in kept or match[2]):
            path.unlink(missing_ok=True)
