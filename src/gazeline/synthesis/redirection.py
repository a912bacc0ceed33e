"""One more training sample from a real, labelled face: its gaze redirected, its lids lowered, its eyes covered."""

from dataclasses import dataclass

import cv2
import numpy as np

from gazeline.datasets.eye_labels import SURELY_OPEN_APERTURE, aperture, eye_columns, seen_from_pose
from gazeline.datasets.samples import Cell, Sample
from gazeline.faces.litert import LiteNetwork
from gazeline.faces.picture import Picture, Square
from gazeline.geometry.angles import angles_from_vector, head_rotation, vector_from_angles
from gazeline.synthesis import ranges
from gazeline.synthesis.covers import cover_eyes
from gazeline.synthesis.eye_marks import EyeMarks, find_eye_points, marks_of
from gazeline.synthesis.eye_warp import EyeMotion, eye_flow, moved_lids, window_mm
from gazeline.synthesis.sensor import degrade
from gazeline.synthesis.surroundings import letterbox

_EYE_WIDTH_MM = 29.0


@dataclass(frozen=True, eq=False)
class RealFace:
    """A normalised face with its labels, which are NaN where unknown."""

    image: np.ndarray
    px_per_mm: float
    eyes_px: np.ndarray
    gaze_norm: np.ndarray
    head_norm: np.ndarray
    eyes_open: np.ndarray
    eyes_seen: np.ndarray
    cells: dict[str, Cell]  # its row of samples.csv


def measure_eyes(network: LiteNetwork, face: RealFace) -> list[EyeMarks] | None:
    """The right and left eye, or None where they cannot be redirected: unlabelled, half shut, covered or turned far."""
    turned_deg = np.degrees(np.arccos(-face.head_norm[2]))
    off_lens_deg = np.degrees(np.arccos(-face.gaze_norm[2]))
    in_reach = turned_deg < ranges.REDIRECTED_HEAD_DEG and off_lens_deg < ranges.REDIRECTED_GAZE_DEG
    if not in_reach or face.eyes_open.min() < SURELY_OPEN_APERTURE or not face.eyes_seen.all():
        return None
    picture, width_px = Picture(face.image), _EYE_WIDTH_MM * face.px_per_mm
    points_px = [
        find_eye_points(network, picture, Square(x, y, width_px), left=bool(side))
        for side, (x, y) in enumerate(face.eyes_px.tolist())
    ]
    return [marks_of(points / face.px_per_mm) for points in points_px]


def redirect_face(face: RealFace, eyes: list[EyeMarks] | None, rng: np.random.Generator, grey: bool) -> Sample:
    """`eyes` is what `measure_eyes` gave. Without them, only the framing and the camera change."""
    size, px_per_mm = len(face.image), face.px_per_mm
    image = cv2.cvtColor(face.image, cv2.COLOR_RGB2GRAY) if grey and face.image.ndim == 3 else face.image
    gaze_norm, eyes_open, eyes_px = face.gaze_norm, face.eyes_open, face.eyes_px.copy()
    ticks = np.arange(size, dtype=np.float32)
    sources = np.array(np.meshgrid(ticks, ticks))
    if eyes:
        gaze_norm = _new_gaze(face, rng)
        motions = _motions(face, eyes, gaze_norm, rng)
        eyes_open = np.array([_aperture(*eye) for eye in zip(eyes, motions, face.eyes_open, strict=True)])
        for marks, motion in zip(eyes, motions, strict=True):
            left, top, right, bottom = np.clip(np.multiply(window_mm(marks), px_per_mm), 0, size).astype(int)
            flow_mm = eye_flow(marks, motion, ticks[left:right] / px_per_mm, ticks[top:bottom] / px_per_mm)
            sources[:, top:bottom, left:right] += px_per_mm * flow_mm
        # Landmarks of the eye corners drift after the iris and the lids.
        eyes_px += px_per_mm * (rng.uniform(*ranges.LANDMARK_DRIFT) * motions[0].iris_mm + (0, motions[0].corners_mm))
        eyes_px[:, 1] += px_per_mm * rng.uniform(0, 2.5) * np.array([motion.closed for motion in motions])

    # One resampling for every sample, moved or not: its softness must not tell a network how far the gaze was moved.
    roll_deg, zoom = rng.normal(0, 2), np.exp(rng.normal(0, 0.04))
    new_from_old: np.ndarray = cv2.getRotationMatrix2D((size / 2, size / 2), roll_deg, zoom)
    new_from_old[:, 2] += px_per_mm * rng.normal(0, 1.5, 2)
    map_x, map_y = (
        cv2.warpAffine(part, new_from_old, (size, size), borderMode=cv2.BORDER_REPLICATE) for part in sources
    )
    image = cv2.remap(image, map_x, map_y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    # Where lids close, rows of the photo are skipped, and stray pixels of the sclera would sparkle.
    skipped = cv2.dilate((np.gradient(map_y, axis=0) > 2.5).astype(np.uint8), np.ones((3, 3), np.uint8))
    cv2.copyTo(cv2.min(image, cv2.GaussianBlur(cv2.erode(image, np.ones((2, 2), np.uint8)), (3, 3), 0)), skipped, image)
    eyes_px = eyes_px @ new_from_old[:, :2].T + new_from_old[:, 2]
    roll = np.eye(3)
    roll[:2, :2] = new_from_old[:, :2] / zoom

    eyes_seen = np.minimum(face.eyes_seen, seen_from_pose(face.head_norm))
    if rng.random() < ranges.COVERED_SHARE:
        eyes_seen = np.where(cover_eyes(image, eyes_px, px_per_mm, rng), 0, eyes_seen)
    if rng.random() < ranges.LETTERBOXED_SHARE:
        letterbox(image, eyes_px, px_per_mm, rng)
    if rng.random() < ranges.DEGRADED_SHARE:
        image = degrade(image, px_per_mm, rng)
    eyes_px += px_per_mm * (rng.normal(0, 0.6, 2) + rng.normal(0, 0.5, (2, 2)))
    gaze = None if np.isnan(gaze_norm).any() else roll @ gaze_norm
    cells = face.cells | eye_columns(eyes_open, eyes_seen) | {"redirected": int(bool(eyes))}
    return Sample(image, eyes_px, gaze, roll @ face.head_norm, str(cells["subject"]), str(cells["source"]), cells)


def _new_gaze(face: RealFace, rng: np.random.Generator) -> np.ndarray:
    """Flat over the range: a peak at the photo's own gaze would teach a network that real faces look there."""
    was_deg = np.degrees(angles_from_vector(face.gaze_norm))
    norm_from_head = head_rotation(*angles_from_vector(face.head_norm))
    for _ in range(20):
        gaze_norm = vector_from_angles(*np.radians(was_deg + rng.uniform(*ranges.REDIRECTION_DEG)))
        if ranges.eyes_can_reach(gaze_norm @ norm_from_head):
            return gaze_norm
    return face.gaze_norm


def _motions(face: RealFace, eyes: list[EyeMarks], gaze_norm: np.ndarray, rng: np.random.Generator) -> list[EyeMotion]:
    # The iris is the ruler, since children's eyes are large for their faces; it is measured roughly, so it counts half.
    scale = 0.5 + 0.5 * np.clip(np.mean([marks.iris_mm[2] for marks in eyes]) / ranges.IRIS_RADIUS_MM, 0.85, 1.3)
    across_mm, drop_mm = scale * np.array(ranges.IRIS_LEVERS_MM) * (gaze_norm - face.gaze_norm)[:2]
    narrowing = np.sqrt((1 - gaze_norm[:2] ** 2) / (1 - face.gaze_norm[:2] ** 2))
    down_gain, up_gain, lower_gain, corner_gain = rng.uniform(*ranges.REDIRECTED_LID_GAINS)
    droop_mm, sag_mm = rng.normal(*ranges.REDIRECTED_LID_REST_MM)
    motion = EyeMotion(
        (across_mm, drop_mm),
        tuple(narrowing),
        upper_mm=drop_mm * (down_gain if drop_mm > 0 else up_gain) + droop_mm,
        lower_mm=drop_mm * lower_gain + sag_mm,
        corners_mm=drop_mm * (lower_gain + corner_gain) + rng.normal(0, 0.2),
        lower_share=rng.uniform(0.05, 0.35),
        arch=rng.uniform(0.6, 1.1),
        slack_mm=tuple(rng.uniform((3, 4), (10, 11))),
    )
    outer_mm, inner_mm = rng.uniform((2, 0), (7, 3))
    closure = np.array(ranges.random_closure(rng, ranges.REDIRECTED_BLINK_SHARE, ranges.REDIRECTED_WINK_SHARE))
    # The other eye of a wink often narrows too.
    closure = np.maximum(closure, closure.max() * rng.uniform(-0.5, 0.7))
    sides = zip(closure, ((outer_mm, inner_mm), (inner_mm, outer_mm)), strict=True)
    return [motion._replace(closed=closed, overhang_mm=overhang_mm) for closed, overhang_mm in sides]


def _aperture(marks: EyeMarks, motion: EyeMotion, labelled: float) -> float:
    """The labelled aperture, narrowed as the measured one is."""
    rest, moved = (np.diff(lids, axis=0).max() for lids in moved_lids(marks, motion, marks.columns_x_mm))
    return float(min(labelled * moved / rest, 1) if labelled < 1 else aperture(moved / min(aperture(rest), 1)))
