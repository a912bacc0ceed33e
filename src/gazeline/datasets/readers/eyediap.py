"""EYEDIAP (Funes Mora et al. 2014): the VGA videos, with tracking in metres in a world frame."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import find, one_root, parse_numbers, read_lines, reading
from gazeline.datasets.samples import Cell, Job, Plan, Sample, Skip
from gazeline.errors import GazelineError
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose, Normalization, view_face
from gazeline.media.videos import read_video

RECORDING = re.compile(r"(?P<person>\d+)_[AB]_(?P<target>DS|CS|FT)_(?P<head>[SM])")

_VIDEO = "rgb_vga.mov"
_HEAD_AXES = np.diag([1, -1, -1])  # EYEDIAP's head has y up and z out of the face
_MAX_EYE_MISMATCH_PX = 5
_STATE_NAMES = {"BK": "blinking", "NL": "not looking at the target"}


@dataclass(frozen=True, eq=False)
class _Calibration:
    camera: Camera
    world_from_cam: np.ndarray
    camera_world_m: np.ndarray

    def to_cam_mm(self, points_world_m: np.ndarray) -> np.ndarray:
        return 1000 * (points_world_m - self.camera_world_m) @ self.world_from_cam


@dataclass(frozen=True, eq=False)
class _Label:
    cam_from_head: np.ndarray
    eyes_cam_mm: np.ndarray
    target_cam_mm: np.ndarray
    state: str


def plan(raw: Path, options: PrepareOptions) -> Plan:
    expected = f"EYEDIAP's Data/ with recordings such as 1_A_CS_M/, each with {_VIDEO} and head_pose.txt"
    folders = [path for path in find(raw, "[0-9]*_[AB]_[CDF][ST]_[SM]", expected) if RECORDING.fullmatch(path.name)]
    if not folders:
        raise GazelineError(f"{raw}: expected {expected}")
    data = one_root(raw, [folder.parent for folder in folders]).resolve()
    state_files = _find_state_files(raw, data)
    normalization = options.normalized()
    jobs, skips = [], []
    for folder in (data / folder.name for folder in folders):
        calibration = _read_calibration(folder / "rgb_vga_calibration.txt")
        labels, left_out = _read_labels(folder, calibration, state_files.get(folder.name), options)
        skips += [Skip(reason, folder.name, count) for reason, count in left_out.items()]
        read = partial(_read_video, folder, replace(calibration.camera), labels, normalization)
        jobs.append(Job(read, len(labels), [folder / _VIDEO]))
    notes = [f"One frame in {options.every} is taken, from frame 0."]
    if unchecked := sum(folder.name not in state_files for folder in folders):
        notes.append(f"{unchecked} of {len(folders)} recordings have no gaze_state.txt, so their blinks are kept.")
    return Plan("eyediap", jobs, normalization, options.grey, skips, notes)


def _find_state_files(raw: Path, data: Path) -> dict[str, Path]:
    """The annotations are also handed out apart, so they may lie anywhere in the download."""
    folders = [raw, *data.parent.glob("Annotations")]
    return {path.parent.name: path for folder in folders for path in sorted(folder.rglob("gaze_state.txt"))}


def _read_calibration(path: Path) -> _Calibration:
    text = "\n".join(line for _, line in read_lines(path))
    with reading(path, "the blocks [resolution], [intrinsics], [R] and [T]"):
        blocks = {
            name: np.array(body.replace(";", " ").split(), float) for name, body in re.findall(r"\[(\w+)]([^[]*)", text)
        }
        width, height = blocks["resolution"].astype(int).tolist()
        camera = Camera(blocks["intrinsics"], size_wh=(width, height))
        return _Calibration(camera, blocks["R"].reshape(3, 3), blocks["T"].reshape(3))


def _read_tracking(path: Path, field_count: int | None) -> dict[int, np.ndarray | None]:
    """The numbers after the frame index, by frame; None where the row is short or tracking was lost (zeros)."""
    rows = {}
    for _, line in read_lines(path):
        index, *fields = line.rstrip(";").split(";")
        if index.strip().isdecimal():
            rows[int(index)] = parse_numbers(fields)
    # The ball's file is undocumented, so its usual length is taken to be the right one.
    lengths = Counter(len(row) for row in rows.values() if row is not None)
    length = field_count - 1 if field_count else max([3, *(length for length, _ in lengths.most_common(1))])
    if lengths and length not in lengths:
        raise GazelineError(f"{path}: expected {length + 1} fields a row, separated by semicolons")
    return {index: row if row is not None and len(row) == length else None for index, row in rows.items()}


def _read_labels(
    folder: Path, calibration: _Calibration, state_file: Path | None, options: PrepareOptions
) -> tuple[dict[int, _Label], Counter[str]]:
    floating = "_FT_" in folder.name
    heads, eyes = _read_tracking(folder / "head_pose.txt", 13), _read_tracking(folder / "eye_tracking.txt", 19)
    targets = _read_tracking(
        *(folder / "ball_tracking.txt", None) if floating else (folder / "screen_coordinates.txt", 6)
    )
    states = _read_states(state_file) if state_file else {}
    labels, mismatches_px = {}, []
    left_out: Counter[str] = Counter()
    for frame in sorted(index for index in {*heads, *eyes, *targets} if index % options.every == 0):
        head, eye, target, state = heads.get(frame), eyes.get(frame), targets.get(frame), states.get(frame, "")
        if head is None or eye is None or not (head[:9].any() and eye[12:15].any() and eye[15:].any()):
            left_out["head or eyes not tracked"] += 1
        elif target is None or not target[-3:].any():
            left_out["target not tracked"] += 1
        elif state not in ("OK", "") and not options.keep_blinks:
            left_out[_STATE_NAMES.get(state, f"gaze state {state}")] += 1
        else:
            eyes_cam_mm = calibration.to_cam_mm(eye[12:].reshape(2, 3))
            # Screen targets alone are given in the camera's frame.
            target_cam_mm = calibration.to_cam_mm(target[-3:]) if floating else 1000 * target[-3:]
            cam_from_head = calibration.world_from_cam.T @ head[:9].reshape(3, 3) @ _HEAD_AXES
            labels[frame] = _Label(cam_from_head, eyes_cam_mm, target_cam_mm, state)
            mismatches_px.append(np.abs(calibration.camera.project(eyes_cam_mm) - eye[:4].reshape(2, 2)).max())
    if labels and not np.median(mismatches_px) <= _MAX_EYE_MISMATCH_PX:
        raise GazelineError(
            f"{folder / 'eye_tracking.txt'}: the 3D eyes project {np.median(mismatches_px):.0f} px from the 2D ones, "
            "so rgb_vga_calibration.txt does not fit them"
        )
    return labels, left_out


def _read_states(path: Path) -> dict[int, str]:
    rows = (line.split() for _, line in read_lines(path))
    return {int(row[0]): row[1] for row in rows if len(row) > 1 and row[0].isdecimal()}


def _read_video(
    folder: Path, camera: Camera, labels: dict[int, _Label], normalization: Normalization
) -> Iterator[Sample | Skip]:
    columns = recording_columns(folder.name)
    subject, waiting = folder.name.split("_")[0], dict(labels)
    with suppress(GazelineError), closing(read_video(folder / _VIDEO, threads=1)) as frames:
        while waiting and (frame := next(frames, None)):
            if (label := waiting.get(frame.index)) is None:
                continue
            lens, origin_mm = camera.for_size(*frame.size_wh), label.eyes_cam_mm.mean(0)
            eyes_px = lens.project(label.eyes_cam_mm)
            pose = HeadPose(label.cam_from_head, origin_mm)
            view = view_face(normalization, lens, pose, eyes_px[np.argsort(eyes_px[:, 0])])
            extra: dict[str, Cell] = {**columns, "frame": frame.index, "gaze_state": label.state}
            source, gaze_cam = f"{folder.name}/{_VIDEO}:{frame.index}", label.target_cam_mm - origin_mm
            yield Sample.from_frame(frame.rgb, view, gaze_cam, label.cam_from_head, subject, source, extra)
            del waiting[frame.index]
    if waiting:
        yield Skip("video is missing, unreadable or too short", f"{folder.name}/{_VIDEO}", len(waiting))


def recording_columns(text: str) -> dict[str, Cell]:
    """What the name of a recording, anywhere in the text, says about it."""
    match = RECORDING.search(text)
    return {"session": match[0], "target": match["target"], "head_motion": match["head"]} if match else {}
