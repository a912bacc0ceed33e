"""RT-GENE (Fischer et al. 2018). Its gaze comes from a worn tracker, so it is relative to the head."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from gazeline.datasets.readers.cut_faces import square_sample
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import Photo, bad_line, find, one_root, parse_numbers, photo_jobs, read_lines
from gazeline.datasets.samples import Plan, Sample, Skip
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angles_from_vector, head_rotation, vector_from_angles
from gazeline.geometry.normalization import Normalization

_IMAGE_FOLDERS = ("inpainted/face", "inpainted/face_after_inpainting", "original/face")
_IMAGE_NAME = re.compile(r"(?:face_)?(\d+)(?:_rgb)?\.png")


def plan(raw: Path, options: PrepareOptions) -> Plan:
    expected = "RT-GENE's folders s000_glasses to s016_glasses, each with label_combined.txt and inpainted/face/"
    label_files = find(raw, "s[0-9][0-9][0-9]_glasses/label_combined.txt", expected)
    root = one_root(raw, [path.parent.parent for path in label_files])
    photos, skips, notes = [], [], [gaze_note(options.head_relative)]
    for path in label_files:
        person = path.parent
        folder = next((person / name for name in _IMAGE_FOLDERS if (person / name).is_dir()), None)
        if folder is None:
            raise GazelineError(f"{person}: expected the faces in {' or '.join(_IMAGE_FOLDERS)}")
        if folder.parent.name == "original":
            notes.append(f"{person.name} has no inpainted faces; its originals show the eye tracker.")
        names = {int(match[1]): match[0] for file in folder.iterdir() if (match := _IMAGE_NAME.fullmatch(file.name))}
        for number, line in read_lines(path):
            labels = parse_numbers(re.sub(r"[\[\]]", "", line).split(","))
            if labels is None or len(labels) != 6:
                skips.append(bad_line(path, number))
                continue
            index = int(labels[0])
            source = (folder / names.get(index, f"face_{index:06d}_rgb.png")).relative_to(root).as_posix()
            photos.append(Photo(source, person.name.removesuffix("_glasses"), (index, *labels[1:5].tolist())))
    normalization = options.normalized()
    jobs = photo_jobs(root, photos, partial(_convert, normalization, options.head_relative))
    frame = "head" if options.head_relative else "camera"
    return Plan("rt-gene", jobs, normalization, options.grey, skips, notes, frame)


def gaze_note(head_relative: bool) -> str:
    if head_relative:
        return "Gaze is relative to the head, as the benchmark has it: not for other data sets or for predict."
    return "Gaze is turned by the head's pitch and yaw into the camera's frame; the benchmark uses --head-relative."


def gaze_from_head(gaze_in_head: np.ndarray, head: np.ndarray) -> np.ndarray:
    """Compose the two rotations. The labels have no roll, so it is taken as zero."""
    return head_rotation(*angles_from_vector(head)) @ gaze_in_head


def _convert(normalization: Normalization, head_relative: bool, image: np.ndarray, photo: Photo) -> Sample | Skip:
    index, head_yaw, head_pitch, yaw, pitch = photo.labels
    gaze, head = vector_from_angles(pitch, yaw), vector_from_angles(head_pitch, head_yaw)
    gaze = gaze if head_relative else gaze_from_head(gaze, head)
    extra = {"frame": index, "eye_in_head_pitch_deg": np.degrees(pitch), "eye_in_head_yaw_deg": np.degrees(yaw)}
    return square_sample(image, normalization, gaze, head, photo, extra)
