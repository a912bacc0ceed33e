"""Finding a teacher by its name, and asking it about every face of a prepared folder, once."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gazeline import __version__
from gazeline.datasets.derived import Source
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError, require_extra
from gazeline.labelling.dark_lenses import dark_lens_teacher
from gazeline.labelling.opinion import Faces, Opinion, Teacher, on_both_sides
from gazeline.models.resolve import model_path
from gazeline.parallel import map_unordered
from gazeline.progress import progress_bar
from gazeline.storage.atomic import atomic_path
from gazeline.storage.identity import file_sha256

_FACES_PER_TASK = 250


class TeacherSpec(NamedTuple):
    kind: str
    source: str
    examples: tuple[str, ...] = ()

    def identity(self) -> list[str]:
        path = Path(self.source)
        files = [path, path.with_suffix(".bin"), path / "model.safetensors"]
        contents = [file_sha256(file) for file in files if file.is_file()] or [self.source]
        return contents + [Source.of(PreparedData(folder)).sha256 for folder in self.examples]


DARK_LENSES = TeacherSpec("dark lenses", "dark lenses")


def find_teachers(name: str | Path, examples: Sequence[str | Path] = (), snapshots: bool = False) -> list[TeacherSpec]:
    """A gazeline model, Intel's .xml, MediaPipe's .task, or a pretrained network, which can serve in two ways.

    >>> [teacher.kind for teacher in find_teachers("facebook/dinov2-small", ["renders"], snapshots=True)]
    ['probe', 'appearance']
    """
    path = Path(name)
    if kind := {".xml": "intel", ".task": "mediapipe"}.get(path.suffix.lower()):
        if not path.is_file():
            raise GazelineError(f"{name}: no such file")
        return [TeacherSpec(kind, str(path))]
    on_hub = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(name)) and not Path(path.parts[0]).exists()
    if not (on_hub or (path / "config.json").is_file()) or path.suffix.lower() == ".onnx":
        return [TeacherSpec("gazeline", str(model_path(name)))]
    if not (examples or snapshots):
        raise UsageError(f"{name}: a pretrained network needs --examples to learn from, or --snapshots")
    probe = [TeacherSpec("probe", str(name), tuple(map(str, examples)))] if examples else []
    return probe + ([TeacherSpec("appearance", str(name))] if snapshots else [])


def ask(teacher: TeacherSpec, data: PreparedData, notes: Path, workers: int | None = None) -> Opinion:
    """Answers are noted in the folder `notes` as they come, so a second run asks only what is missing."""
    key = hashlib.sha256(repr((teacher.identity(), Source.of(data).sha256, __version__)).encode()).hexdigest()[:20]
    parts = np.split(np.arange(len(data)), range(_FACES_PER_TASK, len(data), _FACES_PER_TASK))
    tasks = [(rows, notes / f"{key}.{number}.npz") for number, rows in enumerate(parts)]
    missing = [task for task in tasks if not task[1].is_file()]
    # Torch spreads over the cores by itself, and the examples are learnt once.
    workers = 1 if teacher.kind in ("probe", "appearance") else workers
    try:
        with progress_bar(f"Asking {Path(teacher.source).name}", sum(len(rows) for rows, _ in missing)) as advance:
            for position, _ in map_unordered(partial(_note, teacher, data.folder), missing, workers):
                advance(len(missing[position][0]))
    finally:
        _open.cache_clear()
    noted = [_read_note(path) for _, path in tasks]
    return Opinion(**{field: np.concatenate([part[field] for part in noted]) for field in noted[0]})


def _note(spec: TeacherSpec, folder: Path, task: tuple[np.ndarray, Path]) -> None:
    (teacher, data), (rows, path) = _open(spec, folder), task
    faces = Faces.of(data, rows)
    opinion = teacher(faces) if spec.kind == "appearance" else on_both_sides(teacher, faces)
    with atomic_path(path) as partial_path, partial_path.open("wb") as file:
        np.savez(file, **{field: values for field, values in opinion._asdict().items() if values is not None})


def _read_note(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as note:
        return dict(note)


@cache
def _open(spec: TeacherSpec, folder: Path) -> tuple[Teacher, PreparedData]:
    data = PreparedData(folder)
    if spec == DARK_LENSES:
        return dark_lens_teacher, data
    if spec.kind == "gazeline":
        from gazeline.labelling.own_teacher import OwnTeacher

        return OwnTeacher(spec.source, data), data
    if spec.kind == "mediapipe":
        from gazeline.labelling.mesh_teacher import MeshTeacher

        return MeshTeacher(Path(spec.source)), data
    require_extra("teachers")
    if spec.kind == "intel":
        from gazeline.labelling.intel_teacher import IntelTeacher

        return IntelTeacher(Path(spec.source)), data
    if spec.kind == "appearance":
        from gazeline.labelling.appearance_teacher import AppearanceTeacher

        return AppearanceTeacher(spec.source), data
    from gazeline.labelling.probe_teacher import ProbeTeacher

    return ProbeTeacher(spec.source, spec.examples), data
