"""What tracking costs in accuracy, on rendered people who move and whose gaze is known.

python benchmarks/tracking.py PORTRAIT... [--frames 90] [--model FILE]

Each person turns, nods and sways for some seconds at 30 frames a second, and looks somewhere new every 0.4 s.
`tracked` is the default for video. `every_frame` has no memory: it detects each face and places its landmarks afresh.
`photo` also averages with the mirror image. Prints the mean errors over the frames where all three have a gaze.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.result import Gazes
from gazeline.geometry.angles import angle_between_deg, head_rotation, vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose
from gazeline.media.photos import read_photo
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

CAMERA = Camera.guess(640, 480)
FPS = 30


def film(portrait: Path, seed: int, frames: int) -> Iterator[tuple[np.ndarray, Scene]]:
    random, head = np.random.default_rng(seed), lift_portrait(read_photo(portrait).rgb)
    rates_hz, phases = random.uniform(0.1, 0.4, 6), random.uniform(0, 2 * np.pi, 6)
    depth_mm = random.uniform(500, 900)
    for index in range(frames):
        swing = np.sin(2 * np.pi * rates_hz * index / FPS + phases)
        cam_from_head = head_rotation(*np.radians(swing[:3] * (12, 30, 8)))
        if index % 12 == 0:
            gaze_cam = cam_from_head @ vector_from_angles(*np.radians(random.uniform(-1, 1, 2) * (15, 20)))
        pose = HeadPose(cam_from_head, swing[3:] * (60, 25, 50) + (0, 0, depth_mm))
        scene = Scene(pose, gaze_cam, seed, glasses=seed % 3 == 0, variety=0.5)
        image = render(head, scene, CAMERA).image_rgb
        yield np.clip(image + random.normal(0, 2, image.shape), 0, 255).astype(np.uint8), scene


def errors(gazes: Gazes, scene: Scene) -> list[float]:
    """Of the gaze and the head's direction in degrees, and of the distance in per cent."""
    if len(gazes) != 1:
        return [np.nan] * 3
    return [
        angle_between_deg(gazes.direction_cam[0], scene.gaze_cam),
        angle_between_deg(gazes.cam_from_head[0, :, 2], scene.pose.cam_from_head[:, 2]),
        100 * abs(gazes.origin_cam_mm[0, 2] / scene.pose.origin_cam_mm[2] - 1),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("portraits", type=Path, nargs="+")
    parser.add_argument("--frames", type=int, default=90)
    parser.add_argument("--model")
    args = parser.parse_args()
    tracked = GazeEstimator(args.model, CAMERA)
    forgetful = GazeEstimator(tracked.model, CAMERA)
    rows = []
    for seed, portrait in enumerate(args.portraits):
        tracked.reset()
        for image, scene in film(portrait, seed, args.frames):
            forgetful.reset()
            rows.append([errors(way(image), scene) for way in (tracked.step, forgetful.step, forgetful.photo)])
    table = np.array(rows)
    known = np.isfinite(table).all(2)
    for column, way in enumerate(("tracked", "every_frame", "photo")):
        means = table[known.all(1), column].mean(0).round(2).tolist()
        figures = dict(zip(("gaze_deg", "head_deg", "distance_percent"), means, strict=True))
        print(json.dumps({"way": way, "frames_with_gaze": int(known[:, column].sum()), "of": len(table)} | figures))


if __name__ == "__main__":
    main()
