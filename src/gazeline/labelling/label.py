"""A prepared folder in, and out a copy in which teachers have labelled the faces that had no gaze."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gazeline.datasets.derived import Source, check_derivable, copied_cells, derived_plan
from gazeline.datasets.eye_labels import eye_columns
from gazeline.datasets.samples import JOB_SAMPLES, Job, Sample
from gazeline.datasets.store import LABEL_ERROR_COLUMN, PreparedData
from gazeline.datasets.writer import check_store, write_store
from gazeline.errors import GazelineError, UsageError
from gazeline.geometry.angles import angles_from_vector, vector_from_angles
from gazeline.labelling.consensus import Labels, agree
from gazeline.labelling.eye_contact import MIN_FACES
from gazeline.labelling.teachers import DARK_LENSES, ask, find_teachers
from gazeline.models.registry import DEFAULT_MODEL

NOTES = "opinions"


def label_faces(
    data: str | Path,
    output: str | Path,
    teachers: Sequence[str | Path] = (DEFAULT_MODEL,),
    examples: Sequence[str | Path] = (),
    snapshots: bool = False,
    down_gain: float = 1.0,
    grey: bool = False,
    workers: int | None = None,
) -> PreparedData:
    """docs/labelling.md explains the options. Faces that have a gaze label keep all their labels."""
    faces, output = PreparedData(data), Path(output)
    check_derivable(faces, output)
    check_store(output, data)
    # A teacher who is named twice would agree with itself, and the labels would claim to have no error.
    found = (spec for name in teachers for spec in find_teachers(name, examples, snapshots))
    specs = list({(spec.kind, *spec.identity()): spec for spec in found}.values())
    if examples and not any(spec.examples for spec in specs):
        raise UsageError("only a pretrained network learns from --examples: add --teacher facebook/dinov2-small")
    for folder in examples:
        check_derivable(PreparedData(folder), output)
    if all(spec.kind in ("mediapipe", "appearance") for spec in specs):
        raise UsageError(f"none of the teachers judges the gaze: add --teacher {DEFAULT_MODEL}")
    if faces.labelled.all():
        raise GazelineError(f"{data}: every face has a gaze label already")
    if snapshots and len(faces) < MIN_FACES:
        raise GazelineError(f"{data}: --snapshots needs {MIN_FACES} faces to find those that look into the lens")
    opinions = [ask(spec, faces, output / NOTES, workers) for spec in (*specs, DARK_LENSES)]
    if all(opinion.gaze_deg is None for opinion in opinions):
        raise GazelineError(f"{examples[0]}: it has no gaze labels, and no other teacher judges the gaze")
    labels = agree(opinions, np.degrees(angles_from_vector(faces.head_norm)).T, snapshots, down_gain)

    source, jobs = Source.of(faces), []
    for start in range(0, len(faces), JOB_SAMPLES):
        rows = range(start, min(start + JOB_SAMPLES, len(faces)))
        part = Labels(*(values[start : rows.stop] for values in labels))
        jobs.append(Job(partial(_samples, source, rows, part), len(rows)))
    note = f"Gaze is model-labelled, by {', '.join(Path(name).name for name in teachers)}."
    return write_store(derived_plan(faces, jobs, grey, [note]), output, workers, data)


def _samples(source: Source, rows: range, labels: Labels) -> Iterator[Sample]:
    data = source.open()
    for row, face, label in zip(rows, data.faces(rows), map(Labels._make, zip(*labels, strict=True)), strict=True):
        gaze_norm, head_norm, cells = data.gaze_norm[row], data.head_norm[row], copied_cells(data, row)
        if np.isnan(gaze_norm).any():
            gaze_norm, head_norm = vector_from_angles(*np.radians([label.gaze_deg, label.head_deg]).T)
            cells |= eye_columns(label.eyes_open, label.eyes_seen)
            cells |= {LABEL_ERROR_COLUMN: float(label.error_deg), "eye_contact": float(label.eye_contact)}
        gaze = None if np.isnan(gaze_norm).any() else gaze_norm
        yield Sample(face, data.eyes_px[row], gaze, head_norm, str(cells["subject"]), str(cells["source"]), cells)
