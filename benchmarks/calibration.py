"""Error near the screen's corners after nine photos, for rendered people who then move 5 cm and turn 15°.

python benchmarks/calibration.py PORTRAIT... [--model NAME|FILE] [--guess-camera] [--variety 0..1]
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np

import gazeline
from gazeline.calibration.targets import Target
from gazeline.geometry.angles import angle_between_deg, head_rotation, unit
from gazeline.geometry.normalization import HeadPose
from gazeline.procedures.sampling import fit_to_gazes
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

SCREEN = gazeline.Screen((1920, 1080), (480, 270))
WEBCAM = gazeline.Camera.pinhole(700, 640, 480)
SEAT_MM = np.array([0.0, 20, 600])
GRID_PX = list(product((120, 960, 1800), (70, 540, 1010)))
CORNERS_PX = list(product((190, 1730), (110, 970)))
# Millimetres sideways and degrees of yaw.
POSES = {"still": [(0, 0)] * 4, "moved": list(product((-50, 50), (-15, 15)))}
# With the head straight throughout, and turned for four targets as on the live page.
CALIBRATION_YAWS_DEG = {"straight": [0] * 9, "turning": [0, -15, 0, -15, 0, 15, 0, 15, 0]}


def score_person(portrait: Path, seed: int, variety: float, estimator: gazeline.GazeEstimator) -> dict[str, float]:
    head, random = lift_portrait(gazeline.read_photo(portrait).rgb), np.random.default_rng(seed)

    def see(target_px: tuple[int, int], shift_mm: float = 0, yaw_deg: float = 0) -> tuple[np.ndarray, gazeline.Gazes]:
        # Nobody sits perfectly still.
        origin_mm = SEAT_MM + np.array([shift_mm, 0, 0]) + random.normal(0, 2, 3)
        pose = HeadPose(head_rotation(*np.radians(random.normal((-7, yaw_deg), 0.5))), origin_mm)
        scene = Scene(pose, unit(SCREEN.to_cam_mm(target_px) - origin_mm), seed, glasses=seed % 3 == 2, variety=variety)
        image = render(head, scene, WEBCAM).image_rgb + random.normal(0, 3, (480, 640, 1))
        return origin_mm, estimator.photo(image.clip(0, 255).astype(np.uint8))

    tests = {
        name: [(point, *see(point, *pose)) for point, pose in product(CORNERS_PX, poses)]
        for name, poses in POSES.items()
    }
    figures = {f"uncalibrated_{name}": mean_error_deg(photos, None) for name, photos in tests.items()}
    targets = [Target(str(point), point) for point in GRID_PX]
    for way, yaws_deg in CALIBRATION_YAWS_DEG.items():
        groups = [[see(point, 0, yaw_deg)[1]] for point, yaw_deg in zip(GRID_PX, yaws_deg, strict=True)]
        calibration = fit_to_gazes(targets, groups, SCREEN, estimator).calibration
        figures |= {f"{way}_{name}": mean_error_deg(photos, calibration) for name, photos in tests.items()}
    return figures


def mean_error_deg(photos: list[tuple], calibration: gazeline.Calibration | None) -> float:
    """As seen from the true place of the eyes. A photo with no estimate counts as the screen's centre."""
    errors = []
    for target_px, origin_mm, face in photos:
        origin, gaze = face.origin_cam_mm, face.direction_cam
        if not face.has_gaze.any():
            point_px = np.divide(SCREEN.size_px, 2)
        elif calibration:
            point_px = calibration.screen_px(
                origin, calibration.correct(origin, gaze, face.cam_from_head, face.features)
            )[0]
        else:
            point_px = SCREEN.intersect(origin, gaze)[0]
        errors.append(angle_between_deg(*(SCREEN.to_cam_mm([point_px, target_px]) - origin_mm)))
    return float(np.mean(errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("portraits", nargs="+", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--guess-camera", action="store_true", help="withhold the true lens")
    parser.add_argument("--variety", type=float, default=1, help="0 keeps each portrait's own shape and light")
    args = parser.parse_args()
    estimator = gazeline.GazeEstimator(args.model, None if args.guess_camera else WEBCAM)
    people = [score_person(portrait, seed, args.variety, estimator) for seed, portrait in enumerate(args.portraits)]
    means = {name: np.mean([person[name] for person in people]) for name in people[0]}
    means |= {f"{way}_growth": means[f"{way}_moved"] / means[f"{way}_still"] - 1 for way in CALIBRATION_YAWS_DEG}
    print(json.dumps({"people": len(people)} | {name: round(float(mean), 2) for name, mean in means.items()}))


if __name__ == "__main__":
    main()
