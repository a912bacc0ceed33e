"""Error near the screen's corners after nine photos, for rendered people who then move 5 cm and turn 15°.

python benchmarks/calibration.py PORTRAIT... [--model NAME|FILE] [--guess-camera]
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np

import gazeline
from gazeline.estimation.calibration_run import fit_to_gazes
from gazeline.estimation.calibration_targets import Target
from gazeline.geometry.angles import angle_between_deg, head_rotation, unit
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

SCREEN = gazeline.Screen((1920, 1080), (480, 270))
WEBCAM = gazeline.Camera.pinhole(1000, 1280, 720)
SEAT_MM = np.array([0.0, 20, 600])
GRID_PX = list(product((120, 960, 1800), (70, 540, 1010)))
CORNERS_PX = list(product((190, 1730), (110, 970)))
# Millimetres sideways and degrees of yaw.
POSES = {"still": [(0, 0)] * 4, "moved": list(product((-50, 50), (-15, 15)))}


def score_person(portrait: Path, seed: int, estimator: gazeline.GazeEstimator) -> dict[str, float]:
    head, random = lift_portrait(gazeline.read_photo(portrait).rgb), np.random.default_rng(seed)

    def see(target_px: tuple[int, int], shift_mm: float = 0, yaw_deg: float = 0) -> tuple[np.ndarray, gazeline.Gazes]:
        # Nobody sits perfectly still.
        origin_mm = SEAT_MM + np.array([shift_mm, 0, 0]) + random.normal(0, 2, 3)
        pose = HeadPose(head_rotation(*np.radians(random.normal((-7, yaw_deg), 0.5))), origin_mm)
        scene = Scene(pose, unit(SCREEN.to_cam_mm(target_px) - origin_mm), seed, glasses=seed % 3 == 2)
        image = render(head, scene, WEBCAM).image_rgb + random.normal(0, 3, (720, 1280, 1))
        return origin_mm, estimator.photo(image.clip(0, 255).astype(np.uint8))

    targets = [Target(str(point), point) for point in GRID_PX]
    calibration = fit_to_gazes(targets, [[see(point)[1]] for point in GRID_PX], SCREEN, estimator).calibration
    figures = {"reported": calibration.error.deg}
    for name, poses in POSES.items():
        errors = []
        for target_px, pose in product(CORNERS_PX, poses):
            origin_mm, face = see(target_px, *pose)
            corrected = calibration.correct(face.origin_cam_mm, face.direction_cam, face.cam_from_head)
            raw_px = SCREEN.intersect(face.origin_cam_mm, face.direction_cam)
            points_px = raw_px[0], calibration.screen_px(face.origin_cam_mm, corrected)[0]
            errors.append(
                angle_between_deg(SCREEN.to_cam_mm(points_px) - origin_mm, SCREEN.to_cam_mm(target_px) - origin_mm)
            )
        figures[f"{name}_uncalibrated"], figures[name] = np.nanmean(errors, 0)
        figures[f"{name}_found"] = float(np.isfinite(errors).mean())
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("portraits", nargs="+", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--guess-camera", action="store_true", help="withhold the true lens")
    args = parser.parse_args()
    estimator = gazeline.GazeEstimator(args.model, None if args.guess_camera else WEBCAM)
    people = [score_person(portrait, seed, estimator) for seed, portrait in enumerate(args.portraits)]
    means = {name: np.mean([person[name] for person in people]) for name in people[0]}
    means["growth"] = means["moved"] / means["still"] - 1
    print(json.dumps({"people": len(people)} | {name: round(float(mean), 2) for name, mean in means.items()}))


if __name__ == "__main__":
    main()
