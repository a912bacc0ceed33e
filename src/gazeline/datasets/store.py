"""Reading a prepared folder: prepared.json, samples.csv, and the face images in shards/*.npy."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gazeline.datasets.eye_labels import OPEN_COLUMNS, SEEN_COLUMNS, shut_share
from gazeline.errors import GazelineError
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.crops import CropSpec, cut_crops
from gazeline.geometry.normalization import Normalization
from gazeline.parallel import map_unordered
from gazeline.storage.records import RecordFormat

MANIFEST = "prepared.json"
TABLE = "samples.csv"
SHARDS = "shards"
EYE_COLUMNS = ("right_eye_x_px", "right_eye_y_px", "left_eye_x_px", "left_eye_y_px")
OWN_COLUMNS = (
    *("subject", "source", "pitch_deg", "yaw_deg", "head_pitch_deg", "head_yaw_deg"),
    *EYE_COLUMNS,
    *("shard", "shard_row"),
)
NPY_HEADER_BYTES = 128
LABEL_ERROR_COLUMN = "label_error_deg"

_TABLE_ROWS_AT_ONCE = 8192
_CROPS_PER_TASK = 2048
_CROPS_WORTH_PROCESSES = 30_000
_WIDEST_TEXT = 128


@dataclass(frozen=True)
class Manifest:
    """prepared.json. `columns` gives the kind of each column of samples.csv, and `skipped` a count for each reason."""

    dataset: str
    samples: int
    normalization: Normalization
    grey: bool
    gaze_frame: str
    notes: list[str]
    skipped: dict[str, int]
    columns: dict[str, str]
    shards: list[str]


MANIFEST_FORMAT = RecordFormat("prepared folder", Manifest)


class PreparedData:
    """The samples of a prepared folder. Labels are in memory; images are read on demand, and no file stays open.

    `columns` maps each column of samples.csv to an array of text, integers or floats (NaN where empty).
    `gaze_norm` and `head_norm` are (N, 3) unit vectors, NaN where the data set has no label. `eyes_px` is (N, 2, 2).
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if not (self.folder / MANIFEST).is_file():
            unfinished = (self.folder / SHARDS).is_dir()
            cause = "its preparation did not finish: run it again" if unfinished else "make it with `gazeline prepare`"
            raise GazelineError(f"{self.folder}: not a prepared folder; {cause}")
        manifest = MANIFEST_FORMAT.read(self.folder / MANIFEST)
        self.dataset, self.normalization, self.grey = manifest.dataset, manifest.normalization, manifest.grey
        self.gaze_frame, self.notes, self.skipped = manifest.gaze_frame, manifest.notes, manifest.skipped
        self._shard_paths = [self.folder / SHARDS / f"{Path(name).name}.npy" for name in manifest.shards]
        try:
            self.columns = _read_table(self.folder / TABLE, manifest.columns)
            self._shard, self._row = self.columns["shard"], self.columns["shard_row"]
            if not (len(self) and 0 <= self._shard.min() <= self._shard.max() < len(self._shard_paths)):
                raise ValueError(f"{TABLE} does not match {MANIFEST}")
            self.gaze_norm = self._vectors("pitch_deg", "yaw_deg")
            self.head_norm = self._vectors("head_pitch_deg", "head_yaw_deg")
            self.eyes_px = np.stack([self.columns[name] for name in EYE_COLUMNS], -1).reshape(-1, 2, 2)
        except (KeyError, TypeError, ValueError, csv.Error, OSError) as error:
            raise GazelineError(f"{self.folder}: damaged ({error}); prepare it again") from error

    def __len__(self) -> int:
        return len(self._shard)

    @property
    def labelled(self) -> np.ndarray:
        """(N,) mask of the samples whose gaze is known."""
        return np.isfinite(self.gaze_norm).all(1)

    @property
    def eyes_open(self) -> np.ndarray:
        """(N, 2) openness of the right and the left eye, from 0 to 1; NaN where unknown."""
        return np.stack([self._numbers(name, 1) for name in OPEN_COLUMNS], 1)

    @property
    def eyes_seen(self) -> np.ndarray:
        """(N, 2) 1 for an eye in view, 0 for a covered one; NaN where unknown."""
        return np.stack([self._numbers(name, 1) for name in SEEN_COLUMNS], 1)

    @property
    def label_error_deg(self) -> np.ndarray:
        """(N,) how wrong a model-labelled gaze is likely to be; NaN for a measured one."""
        return self._numbers(LABEL_ERROR_COLUMN, 360)

    @property
    def shut(self) -> np.ndarray:
        """(N,) mask of the samples whose gaze is hidden behind the lids."""
        return shut_share(self.eyes_open)[:, 0] == 1

    def faces(self, indices: ArrayLike) -> np.ndarray:
        """uint8 normalised faces: (n, S, S, 3) RGB, or (n, S, S) from a grey store."""
        selection = self._select(self._positions(indices))
        faces = np.empty((len(selection.rows), *selection.face_shape), np.uint8)
        for position, face in selection.read():
            faces[position] = face
        return faces

    def crops(self, indices: ArrayLike, spec: CropSpec, workers: int | None = None) -> dict[str, np.ndarray]:
        """A model's inputs, each (n, C, H, W) uint8. By default, large requests are cut on every core."""
        positions = self._positions(indices)
        if workers is None and len(positions) < _CROPS_WORTH_PROCESSES:
            workers = 1
        if workers == 1:
            return _cut(self._select(positions), spec)
        # Tasks follow the order on disk, so that each reads a few shards straight through.
        order = np.argsort(positions, kind="stable")
        parts = [order[start : start + _CROPS_PER_TASK] for start in range(0, len(order), _CROPS_PER_TASK)]
        crops = _empty_crops(len(positions), spec)
        tasks = [self._select(positions[part]) for part in parts]
        for number, cut in map_unordered(partial(_cut, spec=spec), tasks, workers):
            for name, images in cut.items():
                crops[name][parts[number]] = images
        return crops

    def _numbers(self, name: str, most: float) -> np.ndarray:
        values = self.columns.get(name, np.full(len(self), np.nan))
        if values.dtype.kind not in "fi" or ((values < 0) | (values > most)).any():
            raise GazelineError(f"{self.folder}: the column {name} must hold numbers from 0 to {most}")
        return values.astype(float)

    def _vectors(self, pitch_column: str, yaw_column: str) -> np.ndarray:
        return vector_from_angles(np.radians(self.columns[pitch_column]), np.radians(self.columns[yaw_column]))

    @staticmethod
    def _positions(indices: ArrayLike) -> np.ndarray:
        array = np.atleast_1d(indices)
        return np.flatnonzero(array) if array.dtype == bool else array.astype(np.int64)

    def _select(self, positions: np.ndarray) -> "_Selection":
        size, shards = self.normalization.size_px, self._shard[positions]
        paths = {shard: self._shard_paths[shard] for shard in set(shards.tolist())}
        shape = (size, size) if self.grey else (size, size, 3)
        return _Selection(paths, shards, self._row[positions], self.eyes_px[positions], shape)


@dataclass(frozen=True, eq=False)
class _Selection:
    """Where some faces lie: small enough to send to another process."""

    paths: dict[int, Path]
    shards: np.ndarray
    rows: np.ndarray
    eyes_px: np.ndarray
    face_shape: tuple[int, ...]

    def read(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield positions and faces, in one reused buffer.

        Plain reads rather than memory maps: thousands of maps would exhaust the process's file descriptors.
        """
        if not len(self.rows):
            return
        face = np.empty(self.face_shape, np.uint8)
        order = np.lexsort((self.rows, self.shards))
        for group in np.split(order, np.flatnonzero(np.diff(self.shards[order])) + 1):
            path = self.paths[self.shards[group[0]]]
            try:
                with path.open("rb", buffering=0) as file:
                    for position, row in zip(group.tolist(), self.rows[group].tolist(), strict=True):
                        file.seek(NPY_HEADER_BYTES + row * face.size)
                        if file.readinto(face.data) != face.size:
                            raise GazelineError(f"{path}: cut short; prepare the data again")
                        yield position, face
            except OSError as error:
                raise GazelineError(f"{path}: {error.strerror}; prepare the data again") from error


def _empty_crops(count: int, spec: CropSpec) -> dict[str, np.ndarray]:
    return {name: np.empty((count, *shape), np.uint8) for name, shape in spec.shapes.items()}


def _cut(selection: _Selection, spec: CropSpec) -> dict[str, np.ndarray]:
    crops = _empty_crops(len(selection.rows), spec)
    for position, face in selection.read():
        for name, image in cut_crops(face, selection.eyes_px[position], spec).items():
            crops[name][position] = image
    return crops


def _read_table(path: Path, kinds: dict[str, str]) -> dict[str, np.ndarray]:
    with path.open(newline="", encoding="utf-8") as file:
        reader = csv.reader(file)
        parts: dict[str, list[np.ndarray]] = {name: [] for name in next(reader, [])}
        while rows := list(islice(reader, _TABLE_ROWS_AT_ONCE)):
            for name, cells in zip(parts, zip(*rows, strict=True), strict=True):
                parts[name].append(_column(cells, kinds.get(name, "text")))
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def _column(cells: tuple[str, ...], kind: str) -> np.ndarray:
    if kind == "text":
        # NumPy gives every cell the width of the longest.
        return np.array(cells, str if max(map(len, cells)) <= _WIDEST_TEXT else object)
    return np.array(cells, np.int64) if kind == "integer" else np.array([cell or "nan" for cell in cells], float)
