"""Gaze360 (Kellnhofer et al. 2019): head crops from every side, labelled along the ray from the camera to the eyes."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from gazeline.datasets.readers.cut_faces import cut_face_sample
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import Photo, find, one_root, photo_jobs, read_mat, reading
from gazeline.datasets.samples import Cell, Plan, Sample, Skip
from gazeline.datasets.splits import TEST, TRAIN, VALIDATION
from gazeline.geometry.normalization import Normalization

# Gaze360's x points to image-left and its y up.
OWN_AXES = np.array([-1, -1, 1])
SPLITS = (TRAIN, VALIDATION, TEST)  # in the order of the metadata's numbers
NOTE = "Faces are square box crops (the whole head where no face was detected), so head roll is not normalised."

_BOXES = ("person_head_bbox", "person_face_bbox", "person_eye_left_bbox", "person_eye_right_bbox")


def plan(raw: Path, options: PrepareOptions) -> Plan:
    found = find(raw, "metadata.mat", "Gaze360's metadata.mat beside imgs/")
    root = one_root(raw, [path.parent for path in found])
    metadata = read_mat(found[0])
    with reading(found[0], "Gaze360's metadata"):
        names = [str(np.ravel(name)[0]) for name in metadata["recordings"].ravel()]
        recordings = [names[index] for index in metadata["recording"].astype(int).ravel()]
        tracks, frames, splits = (
            metadata[key].astype(int).ravel().tolist() for key in ("person_identity", "frame", "split")
        )
        gazes = (metadata["gaze_dir"] * OWN_AXES).tolist()
        boxes = np.stack([metadata[key] for key in _BOXES], 1).astype(float)
        rows = list(zip(recordings, tracks, frames, splits, gazes, boxes, strict=True))
    divided = divided_recordings((row[0], SPLITS[row[3]]) for row in rows if row[3] in range(len(SPLITS)))
    photos, skips = [], []
    for recording, track, frame, split, gaze, box in rows:
        source = f"imgs/{recording}/head/{track:06d}/{frame:06d}.jpg"
        if split in range(len(SPLITS)):
            subject = f"{recording}/{track:06d}" if recording in divided else recording
            photos.append(Photo(source, subject, (gaze, box, SPLITS[split], track, frame)))
        else:
            skips.append(Skip("in the authors' unused split", source))
    normalization = options.normalized()
    jobs = photo_jobs(root, photos, partial(_convert, normalization))
    return Plan("gaze360", jobs, normalization, options.grey, skips, [NOTE])


def divided_recordings(recordings_and_splits: Iterable[tuple[str, str]]) -> set[str]:
    """The recordings that the authors spread over splits.

    Two tracks of a recording can be one person, so the recording is the subject. In these, it has to be the track.
    """
    splits = defaultdict(set)
    for recording, split in recordings_and_splits:
        splits[recording].add(split)
    return {recording for recording, own in splits.items() if len(own) > 1}


def _convert(normalization: Normalization, image: np.ndarray, photo: Photo) -> Sample:
    gaze, boxes, split, track, frame = photo.labels
    size_wh = np.array(image.shape[1::-1])
    detected = (boxes[:, 2:] > 0).all(1) & np.isfinite(boxes).all(1)
    has_face, has_eyes = detected[:2].all(), detected.all()
    centre_px, side_px, eyes_px = size_wh / 2, size_wh.max(), None
    if has_face:
        # Boxes are shares of the whole frame, of which the image shows the head's box.
        scale = size_wh / boxes[0, 2:]
        centres_px = (boxes[:, :2] + boxes[:, 2:] / 2 - boxes[0, :2]) * scale
        centre_px, side_px = centres_px[1].clip(0, size_wh), np.clip((boxes[1, 2:] * scale).max(), 2, side_px)
    side = round(float(side_px))
    corner = np.rint(centre_px - side / 2)
    if has_eyes:
        eyes_px = centres_px[2:][np.argsort(centres_px[2:, 0])] - corner - 0.5
    face = cv2.warpAffine(image, np.c_[np.eye(2), -corner], (side, side), borderMode=cv2.BORDER_REPLICATE)
    extra: dict[str, Cell] = {"split": split, "face_detected": int(has_face), "track": track, "frame": frame}
    return cut_face_sample(face, normalization, np.array(gaze), None, photo.subject, photo.source, extra, eyes_px)
