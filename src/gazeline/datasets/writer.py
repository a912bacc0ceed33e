"""Writing a prepared folder: in parallel, one shard a job, and only what is missing.

A shard is named after a digest of all that went into it. So a second run finds the finished ones, and a run with other
settings leaves the earlier result whole until its own is complete.
"""

import csv
import hashlib
import io
import json
import logging
import math
import os
import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from gazeline import __version__
from gazeline.datasets.samples import Cell, Job, Plan, Sample, Skip
from gazeline.datasets.sheets import draw_contact_sheet, draw_distributions
from gazeline.datasets.store import (
    MANIFEST,
    MANIFEST_FORMAT,
    NPY_HEADER_BYTES,
    OWN_COLUMNS,
    SHARDS,
    TABLE,
    Manifest,
    PreparedData,
)
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angles_from_vector
from gazeline.parallel import map_unordered
from gazeline.progress import progress_bar
from gazeline.spreadsheets import as_text
from gazeline.storage.atomic import atomic_path, free_name
from gazeline.storage.folder import OutputFile, check_folder, fill_folder
from gazeline.storage.locks import locked
from gazeline.storage.provenance import Provenance

SKIPPED_TABLE = "skipped.csv"
CONTACT_SHEET = "contact_sheet.jpg"
DISTRIBUTIONS = "distributions.png"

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


class WrittenNumber(str):
    """A number from the user's table, which is copied digit for digit."""


def write_store(
    plan: Plan, folder: str | Path, workers: int | None = None, raw: str | Path | None = None
) -> PreparedData:
    """Run the plan's unfinished jobs, then write the tables and pictures. By default, every core works.

    `raw` is where the data came from. What the folder holds of other raw data is never deleted.
    """
    folder = Path(folder)
    size = plan.normalization.size_px
    face_shape = (size, size) if plan.grey else (size, size, 3)
    shards = [_Shard(job, folder / SHARDS / f"{_digest(job, face_shape)}.npy", face_shape) for job in plan.jobs]
    names = [shard.images.stem for shard in shards]
    provenance = _provenance(raw, names)
    inherited = _check_folder(folder, provenance)
    with locked(folder, SHARDS, wait=False):
        (folder / SHARDS).mkdir(exist_ok=True)
        (folder / SHARDS / _MARKER).touch()
        _write_shards(shards, workers)
        with fill_folder(folder, provenance, inherited=inherited) as draft:
            _write_tables(plan, shards, draft)
            _keep_other_data(folder, provenance, set(names))
        for path in _other_shard_files(folder, set(names)):
            path.unlink(missing_ok=True)
        data = PreparedData(folder)
        with fill_folder(folder, provenance, inherited=inherited) as draft:
            for name, picture in ((CONTACT_SHEET, draw_contact_sheet(data)), (DISTRIBUTIONS, draw_distributions(data))):
                draft(name).write_bytes(cv2.imencode(Path(name).suffix, picture[..., ::-1])[1].tobytes())
    return data


def check_store(folder: Path, raw: str | Path) -> None:
    """Raise now, before long work, if `write_store` would refuse the folder."""
    _check_folder(folder, _provenance(raw, []))


def _provenance(raw: str | Path | None, shard_names: list[str]) -> Provenance:
    origin = os.path.realpath(raw) if raw else ""
    return Provenance(origin, {"shards": hashlib.sha256("".join(shard_names).encode()).hexdigest()}, origin)


def _check_folder(folder: Path, provenance: Provenance) -> bool:
    """Refuse to replace the user's files. Returns whether files without a record count as an earlier run's."""
    if (folder / MANIFEST).exists():
        MANIFEST_FORMAT.read(folder / MANIFEST)
    elif (folder / SHARDS).exists() and not (folder / SHARDS / _MARKER).exists():
        raise GazelineError(f"{folder / SHARDS}: would be replaced; choose another output folder")
    inherited = (folder / MANIFEST).exists()
    check_folder(folder, provenance, (MANIFEST, TABLE, SKIPPED_TABLE, CONTACT_SHEET, DISTRIBUTIONS), inherited)
    return inherited


def _write_shards(shards: list[_Shard], workers: int | None) -> None:
    missing = [shard for shard in shards if not shard.is_finished()]
    total = sum(shard.job.count for shard in shards)
    with progress_bar("Preparing", total) as advance:
        advance(total - sum(shard.job.count for shard in missing))
        for position, _ in map_unordered(_write_shard, missing, workers):
            advance(missing[position].job.count)


def _digest(job: Job, face_shape: tuple[int, ...]) -> str:
    stamps = []
    for path in job.inputs:
        with suppress(OSError, ValueError):
            status = Path(path).stat()
            stamps.append((str(path), status.st_size, status.st_mtime_ns))
    # Pickle only spells the arguments out for hashing. Without its memo, equal values give equal bytes.
    pickler = pickle.Pickler(spelled := io.BytesIO(), protocol=4)
    pickler.fast = True
    # Another release may read the same files differently.
    pickler.dump((job.read, stamps, face_shape, __version__))
    return hashlib.sha256(spelled.getvalue()).hexdigest()[:20]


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
    return max(map(_cell_kind, values), key=_KINDS.index)


def _cell_kind(value: Cell | None) -> str:
    if isinstance(value, WrittenNumber):
        return "integer" if value.lstrip("+-").isdigit() else "number"
    if isinstance(value, str):
        return "text"
    return "integer" if isinstance(value, int | np.integer | np.bool_) else "number"


def _cell(value: Cell | None) -> str:
    if isinstance(value, str):
        return value if isinstance(value, WrittenNumber) else as_text(value)
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    return "" if value is None or not math.isfinite(value) else repr(round(float(value), 5) + 0.0)


def _write_tables(plan: Plan, shards: list[_Shard], draft: Callable[[str], Path]) -> None:
    kinds, count, skipped = _survey(plan, shards)
    if not count:
        reasons = "; ".join(f"{number} {reason}" for reason, number in skipped.most_common())
        first = next(_skips(plan, shards), None)
        raise GazelineError(f"no usable samples: {reasons} (first: {first.source})" if first else "no samples to write")
    manifest = Manifest(
        dataset=plan.dataset,
        samples=count,
        normalization=plan.normalization,
        grey=plan.grey,
        gaze_frame=plan.gaze_frame,
        notes=list(plan.notes),
        skipped=dict(skipped.most_common()),
        columns=kinds,
        shards=[shard.images.stem for shard in shards],
    )
    skips = ((as_text(skip.source), skip.reason, skip.count) for skip in _skips(plan, shards))
    _write_csv(draft(SKIPPED_TABLE), ("source", "reason", "count"), skips)
    _write_csv(draft(TABLE), kinds, _rows(shards, list(kinds)))
    draft(MANIFEST).write_text(MANIFEST_FORMAT.to_json(manifest), encoding="utf-8")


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


def _keep_other_data(folder: Path, provenance: Provenance, names: set[str]) -> None:
    """Faces that came from other raw data, or from unknown data, may be all that is left of it."""
    manifest = OutputFile(folder, MANIFEST)
    record, others = manifest.record(), list(_other_shard_files(folder, names))
    if others and manifest.path.exists() and not (record and record.provenance.inputs == provenance.inputs):
        (kept := free_name(folder / SHARDS, "earlier")).mkdir()
        for path in others:
            path.rename(kept / path.name)
        logging.getLogger("gazeline").warning(
            f"{folder / SHARDS}: the earlier faces may be of other data, so they are kept in {kept.name}"
        )


def _other_shard_files(folder: Path, names: set[str]) -> Iterator[Path]:
    for path in (folder / SHARDS).iterdir():
        if (match := _SHARD_FILE.fullmatch(path.name)) and (match[1] not in names or match[2]):
            yield path
