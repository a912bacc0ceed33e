"""MPIIFaceGaze's normalized release: one HDF5 file of 7 GB a person, which is read a row at a time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from gazeline.datasets.readers.cut_faces import CENTRE_BELOW_EYES_MM, cut_face_sample
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import find, one_root, reading
from gazeline.datasets.samples import JOB_SAMPLES, Job, Plan, Sample
from gazeline.errors import GazelineError
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.normalization import Normalization

_CONTENT = "a MATLAB 7.3 file with Data/data (N, 3, 448, 448) and Data/label (N, 16)"
_ROWS_TO_JUDGE_SIGN = 100
_NOTES = ("Crops and labels are the authors'. They do not say whether some samples are mirrored; none is turned back.",)


def plan(raw: Path, options: PrepareOptions) -> Plan:
    paths = find(raw, "p[0-9][0-9].mat", "the normalized MPIIFaceGaze's files p00.mat to p14.mat")
    one_root(raw, [path.parent for path in paths])
    normalization = options.normalized(CENTRE_BELOW_EYES_MM)
    jobs, pitches_rad = [], []
    for path in map(Path.resolve, paths):
        with reading(path, _CONTENT), h5py.File(path) as file:
            (count, channels, height, width), labels = file["Data/data"].shape, file["Data/label"]
            if channels != 3 or height != width or labels.shape[0] != count or labels.shape[1] < 4:
                raise ValueError(f"found {file['Data/data'].shape} and {labels.shape}")
            pitches_rad += labels[:, 0].tolist()
        for start in range(0, count, JOB_SAMPLES):
            rows = range(start, min(start + JOB_SAMPLES, count))
            jobs.append(Job(partial(_read_rows, path, rows, normalization), len(rows), [path]))
    if len(pitches_rad) >= _ROWS_TO_JUDGE_SIGN and (mean_deg := np.degrees(np.nanmean(pitches_rad))) > 5:
        raise GazelineError(
            f"{raw}: the mean gaze pitch is {mean_deg:+.0f}°, but these people look at a screen below the camera: "
            "this copy's labels have other signs or another order than the authors'"
        )
    return Plan("mpiifacegaze", jobs, normalization, options.grey, notes=_NOTES)


def _read_rows(path: Path, rows: range, normalization: Normalization) -> Iterator[Sample]:
    with reading(path, _CONTENT), h5py.File(path) as file:
        images, labels = file["Data/data"], file["Data/label"][rows.start : rows.stop].astype(float)
        for row, label in zip(rows, labels, strict=True):
            blue, green, red = np.rint(images[row]).clip(0, 255).astype(np.uint8)
            gaze, head = vector_from_angles(label[0], label[1]), vector_from_angles(label[2], label[3])
            image = np.dstack([red, green, blue])
            yield cut_face_sample(image, normalization, gaze, head, path.stem, f"{path.name}:{row}", {"frame": row})
