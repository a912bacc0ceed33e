"""ETH-XGaze (Zhang et al. 2020), the face patches at 224 or 448 px. Samples keep the order that submissions need."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import h5py

from gazeline.datasets.readers.cut_faces import CENTRE_BELOW_EYES_MM, cut_face_sample
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import find, one_root, reading
from gazeline.datasets.samples import JOB_SAMPLES, Cell, Job, Plan, Sample, Skip
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.normalization import Normalization

_SPLIT_FILE = "train_test_split.json"
_CONTENT = "an HDF5 file with face_patch (N, 224, 224, 3), face_head_pose and, for training, face_gaze"
# Each split, and the names that releases give to its key and its folder.
_SPLITS = {"train": ["train"], "test": ["test"], "test_specific": ["test_specific", "test_person_specific"]}
_COLUMNS = {"frame": "frame_index", "camera": "cam_index"}


def plan(raw: Path, options: PrepareOptions) -> Plan:
    found = find(raw, _SPLIT_FILE, f"ETH-XGaze's {_SPLIT_FILE} beside train/ and test/, which hold subjectNNNN.h5")
    root = one_root(raw, [path.parent for path in found]).resolve()
    with reading(root / _SPLIT_FILE, "lists of file names under train and test"):
        lists = json.loads((root / _SPLIT_FILE).read_bytes())
        listed = [
            (split, Path(name).name)
            for split, keys in _SPLITS.items()
            for name in next((lists[key] for key in keys if lists.get(key)), [])
        ]
    normalization = options.normalized(CENTRE_BELOW_EYES_MM)
    jobs, skips = [], []
    for split, name in listed:
        path = next((path for folder in _SPLITS[split] if (path := root / folder / name).exists()), None)
        if path is None:
            skips.append(Skip(f"file of a {split} person is missing", name))
            continue
        count = _count_rows(path, needs_gaze=split == "train")
        for start in range(0, count, JOB_SAMPLES):
            rows = range(start, min(start + JOB_SAMPLES, count))
            jobs.append(Job(partial(_read_rows, path, rows, split, normalization), len(rows), [path]))
    notes = ["The test people have no gaze labels: they are scored by submission."]
    return Plan("eth-xgaze", jobs, normalization, options.grey, skips, notes)


def _count_rows(path: Path, needs_gaze: bool) -> int:
    with reading(path, _CONTENT), h5py.File(path) as file:
        count, height, width, channels = file["face_patch"].shape
        if height != width or channels != 3 or file["face_patch"].dtype != "uint8":
            raise ValueError(f"face_patch is {file['face_patch'].dtype} {file['face_patch'].shape}")
        for key in ("face_head_pose", "face_gaze") if needs_gaze or "face_gaze" in file else ("face_head_pose",):
            if file[key].shape != (count, 2):
                raise ValueError(f"{key} is {file[key].shape} for {count} faces")
    return count


def _read_rows(path: Path, rows: range, split: str, normalization: Normalization) -> Iterator[Sample]:
    with reading(path, _CONTENT), h5py.File(path) as file:
        patches, part = file["face_patch"], slice(rows.start, rows.stop)
        heads = vector_from_angles(*file["face_head_pose"][part].astype(float).T)
        gazes = vector_from_angles(*file["face_gaze"][part].astype(float).T) if "face_gaze" in file else None
        columns = {name: file[key][part].ravel() for name, key in _COLUMNS.items() if key in file}
        for offset, row in enumerate(rows):
            image = cv2.cvtColor(patches[row], cv2.COLOR_BGR2RGB)
            gaze = None if gazes is None else gazes[offset]
            extra: dict[str, Cell] = {"split": split, **{name: int(cells[offset]) for name, cells in columns.items()}}
            source = f"{path.parent.name}/{path.name}:{row}"
            yield cut_face_sample(image, normalization, gaze, heads[offset], path.stem, source, extra)
