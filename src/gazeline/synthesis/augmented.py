"""Labelled real faces in, and many varied copies out, in which rare gazes and shut eyes are no longer rare."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from gazeline.datasets.derived import Source, check_derivable, copied_cells, derived_plan
from gazeline.datasets.samples import Job, Sample
from gazeline.datasets.store import PreparedData
from gazeline.datasets.writer import write_store
from gazeline.errors import GazelineError
from gazeline.faces.litert import LiteNetwork
from gazeline.geometry.angles import angles_from_vector
from gazeline.synthesis import ranges
from gazeline.synthesis.redirection import RealFace, measure_eyes, redirect_face

_COPIES_PER_JOB = 1000
_CELL_DEG, _CELLS, _BLUR_CELLS = 2, 50, 1.5
# Gazes that are rarer than this share a cell are not drawn ever more often: their labels are mostly mistakes.
_RARE_SHARE = 0.0003
_UNREADABLE_WEIGHT = 2.5  # shut and covered eyes

_iris_network = cache(partial(LiteNetwork, "iris_landmark"))


def augment_faces(
    data: str | Path, count: int, output: str | Path, seed: int = 0, grey: bool = False, workers: int | None = None
) -> PreparedData:
    """Write `count` copies of the faces of a prepared folder. Each keeps its person and its other columns."""
    faces = PreparedData(data)
    check_derivable(faces, Path(output))
    if not (faces.labelled & ~faces.shut).any():
        raise GazelineError(f"{data}: its faces have no gaze labels; give them some with `gazeline label`")
    # Even steps through the running total give each face its due, without the luck of a draw.
    totals = np.cumsum(draw_weights(faces))
    rows = np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)
    source, starts = Source.of(faces), range(0, count, _COPIES_PER_JOB)
    parts = [(start, rows[start : start + _COPIES_PER_JOB].tolist()) for start in starts]
    jobs = [Job(partial(_copies, source, part, (seed, start), grey), len(part)) for start, part in parts]
    return write_store(derived_plan(faces, jobs, grey, faces.notes), output, workers, data)


def draw_weights(data: PreparedData) -> np.ndarray:
    """How often each face is copied. A peak in the labels would teach a network to shrink every gaze toward it."""
    readable = data.labelled & ~data.shut
    angles_deg = np.degrees(angles_from_vector(data.gaze_norm[readable]))
    cells = tuple((angles_deg // _CELL_DEG + _CELLS // 2).clip(0, _CELLS - 1).astype(int))
    shares = np.zeros((_CELLS, _CELLS))
    np.add.at(shares, cells, 1 / len(data))
    rarity = (gaussian_filter(shares, _BLUR_CELLS)[cells] + _RARE_SHARE) ** -ranges.FLATTENING
    weights = np.where(data.shut | (data.eyes_seen == 0).all(1), _UNREADABLE_WEIGHT, 1.0)
    weights[readable] = rarity / rarity.mean()
    return weights


def _copies(source: Source, rows: list[int], seed: tuple[int, int], grey: bool) -> Iterator[Sample]:
    data, rng = source.open(), np.random.default_rng(seed)
    eyes_open, eyes_seen = data.eyes_open, data.eyes_seen
    for row, count in zip(*np.unique(rows, return_counts=True), strict=True):
        cells = copied_cells(data, row)
        labels = (data.eyes_px[row], data.gaze_norm[row], data.head_norm[row], eyes_open[row], eyes_seen[row])
        face = RealFace(data.faces([row])[0], data.normalization.px_per_mm, *labels, cells)
        redirected = rng.random(count) < ranges.REDIRECTED_SHARE
        eyes = measure_eyes(_iris_network(), face) if redirected.any() else None
        yield from (redirect_face(face, eyes if moved else None, rng, grey) for moved in redirected)
