"""GazeHub's preprocessed layout (Cheng et al. 2021): Image/ and Label/, whose conventions vary by data set."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from gazeline.datasets.readers import eyediap, gaze360, rt_gene
from gazeline.datasets.readers.cut_faces import CENTRE_BELOW_EYES_MM, face_in_crop, square_sample
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import Photo, bad_line, find, one_root, parse_numbers, photo_jobs, read_lines
from gazeline.datasets.samples import Cell, Job, Plan, Sample, Skip
from gazeline.datasets.splits import TRAIN, UNUSED
from gazeline.errors import GazelineError, UsageError
from gazeline.geometry.angles import angle_between_deg, unit, vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import fit_head_pose
from gazeline.geometry.normalization import Normalization

_EXPECTED = "GazeHub's Label/ with .label files, beside Image/"
# The first column that a header has tells the data set.
_DATASET_BY_COLUMN = {
    "whicheye": "mpiifacegaze",
    "metapath": "eyediap",
    "cam_index": "eth-xgaze",
    "2dhead": "rt-gene",
    "2dgaze": "gaze360",
    "gaze2d": "gazehub",
}
_SYNONYMS = {"2dgaze": "gaze", "gaze2d": "gaze", "2dhead": "head", "head2d": "head", "3dgaze": "gaze3d"}
_LENGTHS = {"gaze": (2,), "head": (2,), "gaze3d": (3,), "smat": (3, 9), "cam_index": (1,), "frame_index": (1,)}
_ROWS_TO_CHECK = 200
_AGREEMENT_DEG = 1.0


@dataclass(frozen=True)
class _Layout:
    """How to read the rows of one label file."""

    dataset: str
    columns: tuple[str, ...]
    split: str
    pitch_first: bool = False

    def parse(self, line: str) -> tuple[dict[str, str], dict[str, np.ndarray]] | None:
        """A row's fields as text, and those that are numbers; None if it is malformed."""
        fields = line.replace("\\", "/").split()
        if len(fields) != len(self.columns):
            return None
        texts, numbers = dict(zip(self.columns, fields, strict=True)), {}
        for name in _LENGTHS.keys() & texts.keys():
            values = parse_numbers(texts[name].split(","))
            if values is None or len(values) not in _LENGTHS[name]:
                return None
            numbers[name] = values
        return texts, numbers

    def direction(self, pair: np.ndarray) -> np.ndarray:
        return vector_from_angles(*(pair if self.pitch_first else pair[::-1]))


def plan(raw: Path, options: PrepareOptions) -> Plan:
    root, paths = _find_label_files(raw)
    layouts = [_read_layout(path) for path in paths]
    dataset = layouts[0].dataset
    for path, layout in zip(paths, layouts, strict=True):
        if layout.dataset != dataset:
            raise GazelineError(f"{path}: has the columns of {layout.dataset}, but {paths[0].name} those of {dataset}")
    if (options.scaled and dataset != "mpiifacegaze") or (options.head_relative and dataset != "rt-gene"):
        raise UsageError(f"--scaled is for MPIIFaceGaze and --head-relative for RT-GENE, but {raw} holds {dataset}")

    boxed = dataset in ("gaze360", "rt-gene")
    normalization = options.normalized() if boxed else options.normalized(CENTRE_BELOW_EYES_MM)
    skips: list[Skip] = []
    seen: set[str] = set()
    listings = [_list_photos(root, path, layout, seen, skips) for path, layout in zip(paths, layouts, strict=True)]
    if dataset == "gaze360":
        listings = _name_gaze360_subjects(listings, layouts)
    jobs: list[Job] = []
    for layout, photos in zip(layouts, listings, strict=True):
        jobs += photo_jobs(root, photos, partial(_convert, layout, normalization, options.head_relative))
    frame = "head" if options.head_relative else "camera"
    notes = _notes(dataset, options)
    if dataset == "rt-gene" and (worn := sum("/original/" in source for source in seen)):
        notes.append(
            f"{worn:,} faces are RT-GENE's originals, which show the worn eye tracker; "
            "prepare rt-gene reads the inpainted ones."
        )
    return Plan(dataset, jobs, normalization, options.grey, skips, notes, frame)


def _find_label_files(raw: Path) -> tuple[Path, list[Path]]:
    folders = find(raw, "*[Ll]abel*/", _EXPECTED)
    root = one_root(raw, [folder.parent for folder in folders])
    # ClusterLabel/ repeats rows of Label/, and a YP file repeats its twin with the angles swapped.
    folder = next((folder for folder in folders if folder.name.lower() == "label"), folders[0])
    paths = sorted((path for path in folder.rglob("*.label") if path.name[0] != "."), key=lambda p: (len(p.name), p))
    paths = [path for path in paths if not (path.stem.endswith("YP") and path.with_stem(path.stem[:-2]).exists())]
    if not paths:
        raise GazelineError(f"{raw}: expected {_EXPECTED}")
    return root, paths


def _read_layout(path: Path) -> _Layout:
    lines = [line for _, line in read_lines(path)]
    header = lines[0].lower().split() if lines else []
    dataset = next((name for column, name in _DATASET_BY_COLUMN.items() if column in header), None)
    if dataset is None or "face" not in header:
        raise GazelineError(f"{path}: expected a GazeHub header, such as 'Face Left Right Origin 3DGaze 2DGaze'")
    columns, split = tuple(_SYNONYMS.get(name, name) for name in header), path.stem.removesuffix("YP")
    if "gaze" not in columns and (dataset != "eth-xgaze" or split == TRAIN):
        cause = "holds points on a screen" if "2dpoint" in columns else "has no column 2DGaze"
        raise GazelineError(f"{path}: {cause}, and so no gaze direction; use GazeHub's labels for 3D gaze")
    layouts = [_Layout(dataset, columns, split, pitch_first) for pitch_first in (False, True)]
    if dataset == "eth-xgaze" and not path.stem.endswith("YP"):
        layouts.reverse()
    rows = [row[1] for line in lines[1 :: len(lines) // _ROWS_TO_CHECK + 1] if (row := layouts[0].parse(line))]
    if not rows or not {"gaze", "gaze3d"} <= set(columns):
        return layouts[0]
    # Modified scripts circulate, so the vectors decide the order of the angles.
    axes = {"gaze360": [gaze360.OWN_AXES, 1], "gazehub": [1, gaze360.OWN_AXES]}.get(dataset, [1])
    vectors = np.array([row["gaze3d"] for row in rows])
    for signs in axes:
        errors = [
            np.median(angle_between_deg([own.direction(row["gaze"]) for row in rows], vectors * signs))
            for own in layouts
        ]
        if min(errors) < _AGREEMENT_DEG:
            return layouts[int(errors[1] < errors[0] - 1e-3)]
    raise GazelineError(f"{path}: the 2D gaze disagrees with the 3D gaze, whether yaw or pitch comes first")


def _list_photos(root: Path, path: Path, layout: _Layout, seen: set[str], skips: list[Skip]) -> list[Photo]:
    """Lines stay text until a worker needs them: ETH-XGaze has 750,000."""
    photos, prefix = [], None
    for number, line in read_lines(path)[1:]:
        fields = dict(zip(layout.columns, line.replace("\\", "/").split(), strict=False))
        if len(fields) < len(layout.columns):
            skips.append(bad_line(path, number))
            continue
        face = fields["face"]
        if prefix is None:
            prefixes = ("Image/", f"Image/{layout.split}/", "")
            prefix = next((start for start in prefixes if (root / f"{start}{face}").exists()), None)
        source = f"{'Image/' if prefix is None else prefix}{face}"
        if layout.split == UNUSED:
            skips.append(Skip("in the authors' unused split", source))
        elif source in seen:
            skips.append(Skip("listed twice", source))
        else:
            seen.add(source)
            photos.append(Photo(source, _subject(layout, fields), line))
    return photos


def _subject(layout: _Layout, fields: dict[str, str]) -> str:
    if layout.dataset == "gaze360" and (match := re.search(r"([^/]+)/head/(\d+)/", fields.get("origin", ""))):
        return f"{match[1]}/{match[2]}"
    match = re.search(r"(?:^|/)((?:p|s|subject)\d+)(?:_glasses)?/", fields["face"])
    return match[1] if match else layout.split


def _name_gaze360_subjects(listings: list[list[Photo]], layouts: list[_Layout]) -> list[list[Photo]]:
    def recording(photo: Photo) -> str:
        return photo.subject.split("/")[0]

    pairs = zip(listings, layouts, strict=True)
    divided = gaze360.divided_recordings((recording(photo), own.split) for photos, own in pairs for photo in photos)
    return [
        [photo if recording(photo) in divided else photo._replace(subject=recording(photo)) for photo in photos]
        for photos in listings
    ]


def _convert(
    layout: _Layout, normalization: Normalization, head_relative: bool, image: np.ndarray, photo: Photo
) -> Sample | Skip:
    if (row := layout.parse(photo.labels)) is None:
        return Skip("label line is malformed", photo.source)
    texts, numbers = row
    gaze, head = (layout.direction(numbers[name]) if name in numbers else None for name in ("gaze", "head"))
    if head is not None and head[2] > 0 and layout.dataset in ("eyediap", "gazehub"):
        head = -head  # EYEDIAP's z axis points out of the face
    if head is not None and texts.get("whicheye") == "right":
        head = _head_as_shown(image, head)
    if gaze is not None and layout.dataset == "mpiifacegaze" and "smat" in numbers and not normalization.scaled:
        gaze = unit(gaze / (1, 1, numbers["smat"][-1]))
    if gaze is not None and head is not None and layout.dataset == "rt-gene" and not head_relative:
        gaze = rt_gene.gaze_from_head(gaze, head)
    return square_sample(image, normalization, gaze, head, photo, _columns(layout, texts, numbers))


def _head_as_shown(image: np.ndarray, head: np.ndarray) -> np.ndarray:
    """The script mirrors these images and reportedly not their head labels. Where the face is clear, it decides."""
    mirrored = head * (-1, 1, 1)
    if (face := face_in_crop(image)) is None:
        return mirrored
    size = image.shape[0]
    camera = Camera.pinhole(Normalization.focal_px * size / Normalization.size_px, size, size)
    seen = -fit_head_pose(face.landmarks_px, camera).cam_from_head[:, 2]
    return head if seen[0] * head[0] > 0 else mirrored


def _columns(layout: _Layout, texts: dict[str, str], numbers: dict[str, np.ndarray]) -> dict[str, Cell]:
    if layout.dataset == "mpiifacegaze":
        return {"mirrored": int(texts["whicheye"] == "right")}
    if layout.dataset == "gaze360":
        return {"split": layout.split, "face_detected": 1}
    if layout.dataset == "eth-xgaze":
        names = {"frame": "frame_index", "camera": "cam_index"}
        return {"split": layout.split, **{name: int(numbers[key][0]) for name, key in names.items() if key in numbers}}
    if layout.dataset == "eyediap" and (counted := re.search(r"\d+$", texts["metapath"])):
        return eyediap.recording_columns(texts["metapath"]) | {"frame": int(counted[0]) - 1, "gaze_state": ""}
    return {}


def _notes(dataset: str, options: PrepareOptions) -> list[str]:
    scaling = (
        "stays scaled, as published" if options.scaled else "is unscaled with Smat; --scaled keeps it as published"
    )
    notes = {
        "mpiifacegaze": f"Gaze {scaling}. Rows marked right stay mirrored.",
        "eyediap": "GazeHub takes every fifteenth frame and keeps blinks.",
        "eth-xgaze": "Without 3D gaze, the order of these files' angles cannot be checked: see the contact sheet.",
        "gaze360": gaze360.NOTE,
        "rt-gene": rt_gene.gaze_note(options.head_relative),
    }
    return [notes[dataset]] if dataset in notes else []
