"""A folder of photos without labels, for `gazeline label` to label."""

import math
import re
from functools import partial
from pathlib import Path

import numpy as np

from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import Photo, photo_jobs
from gazeline.datasets.samples import Plan, Sample, Skip
from gazeline.datasets.writer import CONTACT_SHEET, SKIPPED_TABLE
from gazeline.errors import GazelineError
from gazeline.faces import Face, find_faces
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import fit_head_pose
from gazeline.geometry.normalization import Normalization, view_face
from gazeline.media.inputs import Input, find_inputs

DATASET = "photos"
# A face that fills the picture was cropped, not photographed from a hand's breadth away.
_MIN_FOCAL_PER_FACE = 4.0


def plan(raw: Path, options: PrepareOptions) -> Plan:
    found = [one.relative for one in find_photos(raw)]
    if not raw.is_dir() or not found:
        raise GazelineError(f"{raw}: expected a folder with photos in it")
    photos = [Photo(path.as_posix(), subject_of(path), None) for path in found]
    camera, normalization = Camera.load(options.camera) if options.camera else None, options.normalized()
    jobs = photo_jobs(raw, photos, partial(_convert, normalization, camera))
    return Plan(DATASET, jobs, normalization, options.grey, notes=["The faces have no gaze labels."])


def find_photos(folder: str | Path) -> list[Input]:
    """Less the contact sheets and renders that earlier runs wrote below the folder."""
    photos = [one for one in find_inputs([folder]) if one.kind == "photo"]
    sheets = [one.relative for one in photos if one.relative.name == CONTACT_SHEET]
    outputs = {sheet.parent for sheet in sheets if Path(folder, sheet.parent, SKIPPED_TABLE).is_file()} - {Path()}
    return [one for one in photos if one.relative not in sheets and outputs.isdisjoint(one.relative.parents)]


def subject_of(relative: Path) -> str:
    """Whom a photo shows, by its path below the folder of photos.

    >>> [subject_of(Path(name)) for name in ("ada/1.jpg", "ada.jpg", "007_03.jpg")]
    ['ada', 'ada', '007']
    """
    if len(relative.parts) > 1:
        return relative.parts[0]
    return match[1] if (match := re.fullmatch(r"(\d+)_\d+", relative.stem)) else relative.stem


def _guess_camera(face: Face, width_px: int, height_px: int) -> Camera:
    return Camera.pinhole(max(width_px, height_px, _MIN_FOCAL_PER_FACE * face.square.side_px), width_px, height_px)


def _convert(normalization: Normalization, camera: Camera | None, image: np.ndarray, photo: Photo) -> Sample | Skip:
    """The largest face."""
    if not (faces := find_faces(image)):
        return Skip("no face found", photo.source)
    height, width = image.shape[:2]
    try:
        lens = camera.for_size(width, height) if camera else _guess_camera(faces[0], width, height)
    except GazelineError:
        return Skip("image has another shape than the camera file's", photo.source)
    pose = fit_head_pose(faces[0].landmarks_px, lens)
    view = view_face(normalization, lens, pose, faces[0].eyes_px)
    extra = {"eye_gap_px": math.dist(*faces[0].eyes_px)}
    return Sample.from_frame(image, view, None, pose.cam_from_head, photo.subject, photo.source, extra)
