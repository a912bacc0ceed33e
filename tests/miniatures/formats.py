"""One writer per format. Each returns the `Truth` of every usable sample, in the order in which they should be read."""

import json
from dataclasses import replace
from functools import cache

import av
import cv2
import h5py
import numpy as np
from scipy.io import savemat

from gazeline.geometry.camera import Camera
from miniatures.files import joined, save_image, save_lines
from miniatures.gazehub import write_gazehub
from miniatures.shots import CAMERA, SIX_POINT_CENTRE_MM, pitch_yaw, shoot, shots, vector

MPII_PEOPLE = ("p00", "p01", "p02")
EYEDIAP_STEP = 5


def write_mpiifacegaze(folder, people=MPII_PEOPLE, count=4):
    truths = []
    for person in people:
        home, lines = folder / "MPIIFaceGaze" / person, []
        (home / "Calibration").mkdir(parents=True)
        savemat(home / "Calibration/Camera.mat", {"cameraMatrix": CAMERA.matrix, "distCoeffs": np.zeros((1, 5))})
        for number, shot in enumerate(shots(count)):
            name = f"day01/{number:04d}.jpg"
            save_image(home / name, shot.rgb)
            right, left = shot.eyes_px
            half = (left - right) / 5.5
            corners = np.r_[right - half, right + half, left - half, left + half, np.r_[right, left] + [0, 80, 0, 80]]
            centre, rotation = shot.below_eyes(SIX_POINT_CENTRE_MM), cv2.Rodrigues(shot.cam_from_head)[0].ravel()
            numbers = np.r_[476, 758, corners.round(), rotation, shot.origin_mm, centre, centre + 550 * shot.gaze_cam]
            lines.append(f"{name} {joined(numbers, ' ')} {('left', 'right')[number % 2]}")
            truths.append(shot.normalised(person, SIX_POINT_CENTRE_MM))
        save_lines(home / f"{person}.txt", lines)
    return truths


def write_mpiifacegaze_normalized(folder, people=MPII_PEOPLE, count=4):
    home = folder / "MPIIFaceGaze_normalizad"
    home.mkdir(parents=True)
    large = [shot.normalised("", SIX_POINT_CENTRE_MM, 448) for shot in shots(count)]
    for person in people:
        with h5py.File(home / f"{person}.mat", "w", userblock_size=512) as file:
            file["Data/data"] = np.array([truth.face[..., ::-1].transpose(2, 0, 1) for truth in large], np.float32)
            labels = [np.r_[pitch_yaw(truth.gaze), pitch_yaw(truth.head), np.zeros(12)] for truth in large]
            file["Data/label"] = np.array(labels, np.float32)
    return [shot.normalised(person, SIX_POINT_CENTRE_MM) for person in people for shot in shots(count)]


def write_eyediap(
    folder, people=(7, 9, 14, 15), count=4, session="A_CS_M", blinks=(), world_from_cam=None, camera_m=(0, 0, 1)
):
    """Frames 0, 5, 10, ... are the samples; the others show the next shot. `blinks` are sample numbers."""
    rotation = np.diag([1.0, -1, -1]) if world_from_cam is None else world_from_cam

    def to_world(point_mm):
        return rotation @ point_mm / 1000 + camera_m

    frames = [shots(count + 1)[-(-index // EYEDIAP_STEP)] for index in range(count * EYEDIAP_STEP)]
    heads, eyes, targets = [], [], []
    for index, shot in enumerate(frames):
        head_to_world = rotation @ shot.cam_from_head @ np.diag([1, -1, -1])
        heads.append(joined(np.r_[index, head_to_world.ravel(), to_world(shot.below_eyes(35))], ";"))
        left, right = (shot.origin_mm + side * 31.5 * shot.cam_from_head[:, 0] for side in (1, -1))
        pixels = CAMERA.project([left, right]).ravel()
        eyes.append(joined(np.r_[index, pixels, pixels, 3 * pixels, to_world(left), to_world(right)], ";"))
        target = shot.origin_mm + 500 * shot.gaze_cam
        floating = np.r_[index, np.ones(6), to_world(target)]
        targets.append(joined(floating if "FT" in session else np.r_[index, 640, 512, target / 1000], ";"))
    calibration = [
        *("[resolution]", joined(CAMERA.size_wh, ";"), "[intrinsics]", *(joined(row, ";") for row in CAMERA.matrix)),
        *("[R]", *(joined(row, ";") for row in rotation), "[T]", *map(str, camera_m)),
    ]
    states = [f"{index}\t{'BK' if index / EYEDIAP_STEP in blinks else 'OK'}" for index in range(len(frames))]
    video = None
    for person in people:
        home = folder / "EYEDIAP/Data" / f"{person}_{session}"
        save_lines(home / "rgb_vga_calibration.txt", calibration)
        target_file = "ball_tracking.txt" if "FT" in session else "screen_coordinates.txt"
        for name, lines in (("head_pose.txt", heads), ("eye_tracking.txt", eyes), (target_file, targets)):
            save_lines(home / name, ["Frame;values", *lines])
        if "DS" not in session:
            save_lines(
                folder / "EYEDIAP/Annotations/GazeState/GazeStateExport/Data" / home.name / "gaze_state.txt", states
            )
        video = video or _encode(home / "rgb_vga.mov", frames)
        (home / "rgb_vga.mov").write_bytes(video)
    kept = [shot for number, shot in enumerate(shots(count)) if number not in blinks]
    return [shot.normalised(str(person)) for person in sorted(people) for shot in kept]


def _encode(path, frames):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "ultrafast", "crf": "14"})
        stream.width, stream.height = CAMERA.size_wh
        for shot in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(shot.rgb, "rgb24")))
        container.mux(stream.encode())
    return path.read_bytes()


def write_gaze360(folder, splits=("train", "train", "val", "test", "unused"), count=4):
    """One recording for each of `splits`. The last sample of each has no face box and looks away from the camera."""
    names, rows, truths = ["train", "val", "test", "unused"], [], []
    head_box = np.array([0.4, 0.3, 0.05, 0.06])

    def box(left, top, width, height):
        return (
            np.r_[head_box[:2], 0, 0]
            + np.array([left, top, width, height]) / [300, 320, 300, 320] * head_box[[2, 3, 2, 3]]
        )

    for recording, split in enumerate(splits):
        for frame, shot in enumerate(shots(count)):
            truth = replace(shot.normalised(f"rec_{recording:03d}"), head=None)
            head = cv2.copyMakeBorder(truth.face, 70, 26, 20, 56, cv2.BORDER_REPLICATE)
            boxes = [box(20, 70, 224, 224), *(box(x + 10.5, y + 65.5, 20, 10) for x, y in truth.eyes_px[::-1])]
            if frame == count - 1:
                head, boxes = truth.face, [np.full(4, -1.0)] * 3
                truth = replace(truth, gaze=vector(*np.radians([12, 130])))
            save_image(folder / f"imgs/{truth.subject}/head/000007/{frame:06d}.jpg", head)
            rows.append((recording, 7, frame, names.index(split), truth.gaze * [-1, -1, 1], head_box, *boxes))
            truths += [truth] * (split != "unused")
    keys = ("recording", "person_identity", "frame", "split", "gaze_dir")
    keys += tuple(f"person_{part}_bbox" for part in ("head", "face", "eye_left", "eye_right"))
    metadata = {key: np.array(values) for key, values in zip(keys, zip(*rows, strict=True), strict=True)}
    recordings = np.array([f"rec_{number:03d}" for number in range(len(splits))], object)
    savemat(folder / "metadata.mat", metadata | {"recordings": recordings, "splits": np.array(names, object)})
    return truths


def write_rt_gene(folder, people=("s001", "s003", "s005", "s014"), count=4):
    truths = []
    for person in people:
        home, lines = folder / f"{person}_glasses", []
        for number, shot in enumerate(shots(count)):
            truth, index = shot.normalised(person), 2 * number + 1
            save_image(home / f"inpainted/face/face_{index:06d}_rgb.png", truth.face)
            save_image(home / f"original/face/face_{index:06d}_rgb.png", 255 - truth.face)
            head, gaze = (joined(pitch_yaw(direction)[::-1], ", ") for direction in (truth.head, truth.gaze_in_head))
            lines.append(f"{index}, [{head}], [{gaze}], 1504190788.51")
            truths.append(truth)
        save_lines(home / "label_combined.txt", lines)
    return truths


def write_eth_xgaze(folder, train=(3, 0, 8), test=(22, 1), count=4, size_px=224):
    """The split file lists people out of order, as the real one may."""
    truths, lists = [], {"train": [], "test": []}
    cut = [shot.normalised("", SIX_POINT_CENTRE_MM, size_px) for shot in shots(count)]
    for split, people in (("train", train), ("test", test)):
        (folder / split).mkdir(parents=True)
        for person in (f"subject{number:04d}" for number in people):
            lists[split].append(f"{person}.h5")
            with h5py.File(folder / split / f"{person}.h5", "w") as file:
                file["face_patch"] = [truth.face[..., ::-1] for truth in cut]
                file["face_head_pose"] = [pitch_yaw(truth.head) for truth in cut]
                file["frame_index"], file["cam_index"] = np.divmod(np.arange(count)[:, None], 18)
                if split == "train":
                    file["face_gaze"] = [pitch_yaw(truth.gaze) for truth in cut]
            own = [shot.normalised(person, SIX_POINT_CENTRE_MM) for shot in shots(count)]
            truths += own if split == "train" else [replace(truth, gaze=None) for truth in own]
    (folder / "train_test_split.json").write_text(json.dumps(lists))
    return truths


# P, V and H, in the order of their file names.
_COLUMBIA = ((-15, -10, 15), (-15, 10, -5), (15, -10, -15), (15, 0, 10), (0, 10, 15), (0, 0, -10))


@cache
def _columbia_shot(head_right, up, right):
    return shoot((up, -right), (0, -head_right, 0), (0, -20, 2000), Camera.pinhole(4500, 810, 540))


def write_columbia(folder, people=("0001", "0002", "0003"), count=4, bands=False):
    truths = []
    for person in people:
        for label in sorted(_COLUMBIA[:count]):
            shot = _columbia_shot(*label)
            image = shot.rgb
            if bands:
                image = np.dstack([cv2.cvtColor(image[160:300, 255:555], cv2.COLOR_RGB2GRAY)] * 3)
                canvas = np.full_like(shot.rgb, 128)
                canvas[160:300, 255:555] = image
                shot = replace(shot, rgb=canvas)
            save_image(
                folder / "Columbia Gaze Data Set" / person / "{}_2m_{}P_{}V_{}H.jpg".format(person, *label), image
            )
            truths.append(shot.normalised(person))
    return truths


def write_csv(folder, people=("ana", "bo", "chen"), count=4):
    lines = ["source,subject,pitch_deg,yaw_deg"]
    for person in people:
        for number, shot in enumerate(shots(count)):
            save_image(folder / f"{person}/{number}.jpg", shot.rgb)
            lines.append(f"{person}/{number}.jpg,{person},{joined(np.degrees(pitch_yaw(shot.gaze_cam)).round(2), ',')}")
    save_lines(folder / "labels.csv", lines)
    CAMERA.save(folder / "camera.yaml")
    return [shot.normalised(person) for person in people for shot in shots(count)]


WRITERS = {
    "mpiifacegaze": write_mpiifacegaze,
    "mpiifacegaze-normalized": write_mpiifacegaze_normalized,
    "eyediap": write_eyediap,
    "gaze360": write_gaze360,
    "rt-gene": write_rt_gene,
    "eth-xgaze": write_eth_xgaze,
    "columbia": write_columbia,
    "gazehub": write_gazehub,
    "csv": write_csv,
}
