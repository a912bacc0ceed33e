"""MPIIFaceGaze (Zhang et al. 2017), the original release: whole frames, calibrated cameras and 3D targets."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from gazeline.datasets.readers.cut_faces import CENTRE_BELOW_EYES_MM
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import (
    Photo,
    bad_line,
    find,
    one_root,
    parse_numbers,
    photo_jobs,
    read_lines,
    read_mat,
    reading,
)
from gazeline.datasets.samples import Job, Plan, Sample, Skip
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose, Normalization, view_face

_FIELDS = 28
_SUBSET = "Evaluation Subset/sample list for eye image"


def plan(raw: Path, options: PrepareOptions) -> Plan:
    expected = "MPIIFaceGaze's folders p00 to p14, each with its pXX.txt, Calibration/ and dayNN/"
    label_files = find(raw, "p[0-9][0-9]/p[0-9][0-9].txt", expected)
    root = one_root(raw, [path.parent.parent for path in label_files])
    normalization = options.normalized(CENTRE_BELOW_EYES_MM)
    has_subset = (root / _SUBSET).is_dir()
    jobs: list[Job] = []
    skips: list[Skip] = []
    for path in label_files:
        photos = _read_labels(path, skips)
        if has_subset:
            photos = _evaluation_subset(root / _SUBSET / path.name, photos, skips)
        camera = _read_camera(path.parent / "Calibration" / "Camera.mat")
        jobs += photo_jobs(root, photos, partial(_convert, normalization, camera))
    note = (
        f"Samples follow the lists in '{_SUBSET}', which repeat some images."
        if has_subset
        else f"Every labelled frame is taken once. For the usual 3,000 a person, copy in MPIIGaze's '{_SUBSET}'."
    )
    return Plan("mpiifacegaze", jobs, normalization, options.grey, skips, [note])


def _read_labels(path: Path, skips: list[Skip]) -> list[Photo]:
    subject, photos = path.parent.name, []
    for number, line in read_lines(path):
        fields = line.split()
        labels = parse_numbers(fields[1:27]) if len(fields) == _FIELDS else None
        if labels is None or labels[22] <= 0:  # a face behind the camera cannot be normalised
            skips.append(bad_line(path, number))
        else:
            photos.append(Photo(f"{subject}/{fields[0]}", subject, labels.tolist()))
    return photos


def _evaluation_subset(path: Path, photos: list[Photo], skips: list[Skip]) -> list[Photo]:
    by_source = {photo.source: photo for photo in photos}
    listed = [f"{path.stem}/{line.split()[0]}" for _, line in read_lines(path)]
    skips += [Skip("listed for evaluation but not labelled", source) for source in listed if source not in by_source]
    skips += [Skip("outside the evaluation subset", source) for source in sorted(set(by_source) - set(listed))]
    return [by_source[source] for source in listed if source in by_source]


def _read_camera(path: Path) -> Camera:
    content = read_mat(path)
    with reading(path, "cameraMatrix and distCoeffs"):
        return Camera(content["cameraMatrix"], content["distCoeffs"])


def _convert(normalization: Normalization, camera: Camera, image: np.ndarray, photo: Photo) -> Sample:
    screen_px, corners_px, rotation, origin_mm, centre_mm, target_mm = np.split(photo.labels, [2, 14, 17, 20, 23])
    # The authors' six-point face has our head frame's axes and origin.
    pose = HeadPose(cv2.Rodrigues(rotation)[0], origin_mm)
    view = view_face(normalization, camera, pose, corners_px[:8].reshape(2, 2, 2).mean(1), centre_mm)
    extra = {"target_x_px": screen_px[0], "target_y_px": screen_px[1]}
    return Sample.from_frame(image, view, target_mm - centre_mm, pose.cam_from_head, photo.subject, photo.source, extra)
