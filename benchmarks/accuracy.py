"""A model's accuracy, end to end, on people whom it was not trained on: rendered whole frames and real portraits.

python benchmarks/accuracy.py PORTRAITS [--frames 600] [--model NAME] [--snapshots FOLDER --groups CSV]

Frames are 640×480 with sensor noise, varied shape and light, and open eyes. The head turns to ±45° and ±25°, and the
eyes to ±30° and ±20° in the head, all evenly. A face that gets no gaze counts as a guess of "looks at the lens".

With FairFace's held-out photos and its labels.csv, it also gives the pitch of the eye-contact peak by age and race.
"""

import argparse
import csv
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from gazeline import Camera, GazeEstimator, Gazes, read_photo
from gazeline.datasets.eye_labels import looks_into_lens
from gazeline.geometry.angles import angle_between_deg, angles_from_vector, head_rotation, vector_from_angles
from gazeline.geometry.normalization import HeadPose, aim_at
from gazeline.synthesis.head import Head
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

CAMERA = Camera.guess(640, 480)
FACE_WIDTH_MM = 140
rng = np.random.default_rng(0)


def scene_at(face_px: float, head_deg: np.ndarray, eyes_deg: np.ndarray, glasses: bool = False) -> Scene:
    cam_from_head = head_rotation(*np.radians(head_deg))
    origin_mm = np.array([0, -15, CAMERA.matrix[0, 0] * FACE_WIDTH_MM / face_px])
    gaze_cam = cam_from_head @ vector_from_angles(*np.radians(eyes_deg))
    return Scene(HeadPose(cam_from_head, origin_mm), gaze_cam, int(rng.integers(2**31)), glasses=glasses)


def noisy(image: np.ndarray) -> np.ndarray:
    return np.clip(image + 2 * rng.standard_normal(image.shape, np.float32), 0, 255).astype(np.uint8)


def first(values: np.ndarray) -> np.ndarray:
    return values[0] if len(values) else np.full(values.shape[1:], np.nan)


def report_frames(estimator: GazeEstimator, heads: list[Head], count: int) -> None:
    lightness = np.array([head.lid_rgb.mean() for head in heads])
    tones = np.digitize(lightness, np.quantile(lightness, [1 / 3, 2 / 3]))
    groups = defaultdict(list)
    for number in range(count):
        who, face_px, glasses = number % len(heads), rng.choice([80, 120, 200]), rng.random() < 0.35
        head_deg = rng.uniform(-1, 1, 3) * (25, 45, 10)
        scene = scene_at(face_px, head_deg, rng.uniform(-1, 1, 2) * (20, 30), glasses)
        gazes = estimator.photo(noisy(render(heads[who], scene, CAMERA).image_rgb))
        found = np.isfinite(first(gazes.direction_cam)).all()
        error = angle_between_deg(gazes.direction_cam[0] if found else -scene.pose.origin_cam_mm, scene.gaze_cam)
        head_error = angle_between_deg(first(gazes.cam_from_head)[:, 2], scene.pose.cam_from_head[:, 2])
        names = [f"Faces {face_px:3} px wide"]
        if face_px > 80:
            yaw, pitch = 15 * int(abs(head_deg[1]) // 15), 12.5 * int(abs(head_deg[0]) // 12.5)
            names += ["All from 120 px", f"Head yaw {yaw:2}–{yaw + 15}°", f"Head pitch {pitch:4g}–{pitch + 12.5:g}°"]
            names += ["With glasses" if glasses else "Without glasses"]
            names += [f"Skin: {('darkest', 'middle', 'lightest')[tones[who]]} third"]
        for name in names:
            groups[name].append((error, found, error <= first(gazes.error_deg), head_error))
    print(
        "| Rendered frames | Count | Gaze error | Found | Within `error_deg` | Head error |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, rows in sorted(groups.items()):
        error, found, within, head_error = np.nanmean(rows, 0)
        print(f"| {name} | {len(rows)} | {error:.1f}° | {found:.0%} | {within:.0%} | {head_error:.1f}° |")


def report_lids(estimator: GazeEstimator, heads: list[Head]) -> None:
    cases = {"blink": ((1, 1), 0), "wink": ((1, 0), 0), "looking 30° down": ((0, 0), -30)}
    for name, (closed, pitch_deg) in cases.items():
        scenes = [replace(scene_at(160, rng.normal(0, 8, 3), np.array([pitch_deg, 0])), closed=closed) for _ in heads]
        images = (noisy(render(head, scene, CAMERA).image_rgb) for head, scene in zip(heads, scenes, strict=True))
        shut = sum("eyes_closed" in estimator.photo(image).status for image in images)
        print(f"{name}: eyes_closed for {shut} of {len(heads)}")


def report_portraits(estimator: GazeEstimator, photos: list[np.ndarray]) -> None:
    photos = [
        cv2.resize(photo, None, fx=(k := 480 / len(photo)), fy=k, interpolation=cv2.INTER_AREA) for photo in photos
    ]
    plain = [estimator.photo(photo) for photo in photos]
    print(f"real portraits: lens angle {np.nanmean([first(gazes.lens_angle_deg) for gazes in plain]):.1f}°")
    jitters = []
    for photo in photos:
        shifted = (noisy(np.roll(photo, rng.integers(-1, 2, 2), (0, 1))) for _ in range(8))
        directions = np.array([first(estimator.photo(image).direction_cam) for image in shifted])
        jitters.append(angle_between_deg(directions, directions.mean(0)).mean())
    print(f"jitter: {np.nanmean(jitters):.2f}°")

    def covered(photo: np.ndarray, gazes: Gazes) -> np.ndarray:
        right, left = gazes.eyes_px[0].astype(int).tolist()
        return cv2.line(photo.copy(), right, left, (40, 40, 40), (left[0] - right[0]) // 2)

    hindrances = {
        "as they are": lambda photo, _: photo,
        "eyes covered": covered,
        "a twentieth of the light": lambda photo, _: noisy(photo / 20),
        "blurred by 4 px": lambda photo, _: cv2.GaussianBlur(photo, (0, 0), 4),
        "a fifth of the size": lambda photo, _: cv2.resize(photo, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA),
    }
    for name, spoil in hindrances.items():
        claims = [first(estimator.photo(spoil(*pair)).error_deg) for pair in zip(photos, plain, strict=True)]
        given = [claim for claim in claims if np.isfinite(claim)]
        mean = f", with an error_deg of {np.mean(given):.1f}°" if given else ""
        print(f"{name}: a gaze for {len(given)} of {len(claims)}{mean}")


def report_groups(model: str, photos: Path, groups: Path) -> None:
    """The peak is the median pitch, from the line to the lens, of the faces that pass for eye contact."""
    with groups.open(encoding="utf-8", newline="") as file:
        labels = {Path(row["file"]).name: row for row in csv.DictReader(file)}
    estimator, faces = GazeEstimator(model, Camera.pinhole(5 * 224, 224, 224)), defaultdict(list)
    for path in sorted(photos.glob("*.jpg")):
        if len(gazes := estimator.photo(read_photo(path))):
            from_lens = aim_at(gazes.origin_cam_mm[0], gazes.cam_from_head[0]) @ gazes.direction_cam[0]
            for name in ("All", f"Age {labels[path.name]['age']}", labels[path.name]["race"]):
                faces[name].append((*np.degrees(angles_from_vector(from_lens)), gazes.status[0] == "eyes_closed"))
    print("| Group | Faces | With a gaze | `eyes_closed` | At the peak | Its pitch |\n|---|--:|--:|--:|--:|--:|")
    for name, rows in sorted(faces.items()):
        gaze_deg, shut = np.array(rows)[:, :2], np.array(rows)[:, 2]
        peak_deg = gaze_deg[looks_into_lens(gaze_deg), 0]
        shares = f"{np.isfinite(gaze_deg[:, 0]).mean():.0%} | {shut.mean():.0%}"
        print(f"| {name} | {len(rows)} | {shares} | {len(peak_deg)} | {np.median(peak_deg):+.1f}° |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("portraits", type=Path)
    parser.add_argument("--frames", type=int, default=600)
    parser.add_argument("--model", default="ares-gaze-small")
    parser.add_argument("--snapshots", type=Path)
    parser.add_argument("--groups", type=Path)
    options = parser.parse_args()
    if options.snapshots:
        report_groups(options.model, options.snapshots, options.groups)
    photos = [read_photo(path).rgb for path in sorted(options.portraits.glob("*.jpg"))]
    heads = [lift_portrait(photo) for photo in photos]
    estimator = GazeEstimator(options.model, CAMERA)
    report_frames(estimator, heads, options.frames)
    report_lids(estimator, heads)
    report_portraits(GazeEstimator(options.model), photos)


if __name__ == "__main__":
    main()
