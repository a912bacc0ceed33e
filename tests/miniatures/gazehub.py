"""GazeHub's layout for each of its data sets, with the quirks of its conversion scripts."""

from dataclasses import replace

import numpy as np

from miniatures.files import joined, save_image, save_lines
from miniatures.shots import SIX_POINT_CENTRE_MM, pitch_yaw, shots


def _yaw_pitch(direction):
    return joined(pitch_yaw(direction)[::-1])


def _mpiifacegaze(truth, name, number):
    face, head, side = f"{name}/face/{number + 1}.jpg", truth.head, ("left", "right")[number % 2]
    if side == "right":
        flip, eyes_px = np.array([-1, 1, 1]), truth.eyes_px[::-1] * [-1, 1] + [223, 0]
        truth = replace(truth, face=truth.face[:, ::-1], eyes_px=eyes_px, gaze=truth.gaze * flip, head=head * flip)
    scaled = truth.gaze * [1, 1, truth.zoom]
    scaled /= np.linalg.norm(scaled)
    row = {"Face": face.replace("/", "\\"), "Left": "l.jpg", "Right": "r.jpg", "Origin": "day01/0005.jpg"}
    row |= {"WhichEye": side, "3DGaze": joined(scaled), "3DHead": "0,0,0", "2DGaze": _yaw_pitch(scaled)}
    row |= {"2DHead": _yaw_pitch(head), "Rmat": "0,0,0", "Smat": joined([1, 1, truth.zoom]), "GazeOrigin": "0,0,600"}
    return f"Image/{face}", row, replace(truth, subject=name)


def _eyediap(truth, name, number):
    face = f"{name}/face/{number + 1}.jpg"
    row = {"Face": face, "Left": "l.jpg", "Right": "r.jpg", "metapath": f"{name[1:]}_A_CS_M_{15 * number + 1}"}
    row |= {"3DGaze": joined(truth.gaze), "3DHead": "3,0,0", "2DGaze": _yaw_pitch(truth.gaze)}
    row |= {"2DHead": _yaw_pitch(-truth.head), "Rvec": "0,0,0", "Svec": "1,1,0.7", "GazeOrigin": "0,0,600"}
    return f"Image/{face}", row, replace(truth, subject=name)


def _gaze360(truth, name, number):
    face, recording = f"{name}/Face/{number + 1}.jpg", f"rec_{name}{number % 2}"
    row = {"Face": face, "Left": "l.jpg", "Right": "r.jpg", "Origin": f"{recording}/head/000007/{number:06d}.jpg"}
    row |= {"3DGaze": joined(truth.gaze * [-1, -1, 1]), "2DGaze": _yaw_pitch(truth.gaze)}
    return f"Image/{face}", row, replace(truth, subject=recording, head=None)


def _rt_gene(truth, name, number):
    person = {"train1": "s001", "train2": "s003", "train3": "s005", "valid": "s014"}[name]
    face = f"{person}_glasses/original/face/face_{number:06d}_rgb.png"
    row = {"Face": face, "Left": "l.png", "Right": "r.png", "Origin": face, "3DGaze": joined(truth.gaze_in_head)}
    row |= {"3DHead": joined(truth.head), "2DGaze": _yaw_pitch(truth.gaze_in_head), "2DHead": _yaw_pitch(truth.head)}
    return face, row, replace(truth, subject=person)


def _eth_xgaze(truth, name, number):
    person = f"subject{number // 2 + (50 if name == 'test' else 0):04d}"
    face = f"{person}/{number}.jpg"
    row = {"face": face, "gaze": joined(pitch_yaw(truth.gaze)), "head": joined(pitch_yaw(truth.head))}
    row |= {"origin": f"{person}.h5", "cam_index": str(number), "frame_index": "0", "normmat": "1,0,0,0,1,0,0,0,1"}
    if name == "test":
        del row["gaze"]
        truth = replace(truth, gaze=None)
    return f"Image/{name}/{face}", row, replace(truth, subject=person)


def _pnp_ga(truth, name, number):
    face = f"{name}/face/{number + 1}.jpg"
    row = {"face": face, "gaze2d": _yaw_pitch(truth.gaze), "head2d": _yaw_pitch(truth.head), "origin": "x.jpg"}
    row |= {"gaze3d": joined(truth.gaze), "head3d": "0,0,0"}
    return f"Image/{face}", row, replace(truth, subject=name)


# The row writer and the label files of each.
GAZEHUB_SETS = {
    "mpiifacegaze": (_mpiifacegaze, ("p00", "p01", "p02")),
    "eyediap": (_eyediap, ("p7", "p9", "p14", "p15")),
    "gaze360": (_gaze360, ("val", "test", "train")),
    "rt-gene": (_rt_gene, ("train/valid", "train/train1", "train/train2", "train/train3")),
    "eth-xgaze": (_eth_xgaze, ("test", "train")),
    "gazehub": (_pnp_ga, ("p00", "p01")),
}


def write_gazehub(folder, dataset="mpiifacegaze", count=4):
    write_row, files = GAZEHUB_SETS[dataset]
    truths = []
    for file in files:
        rows = []
        for number, shot in enumerate(shots(count)):
            image, row, truth = write_row(shot.normalised("", SIX_POINT_CENTRE_MM), file.split("/")[-1], number)
            save_image(folder / image, truth.face)
            rows.append(row)
            truths.append(truth)
        save_lines(folder / f"Label/{file}.label", [" ".join(rows[0]), *(" ".join(row.values()) for row in rows)])
    return truths
