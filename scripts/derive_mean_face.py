"""Derive src/gazeline/geometry/mean_face.csv from a folder of frontal portraits.

python scripts/derive_mean_face.py PORTRAITS src/gazeline/geometry/mean_face.csv --credit "Who took them"
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from gazeline.faces import FaceDetector, Landmarker, Picture
from gazeline.faces.eyes import EyeLocator, refined
from gazeline.geometry.head_pose import EYE_CORNERS, EYE_GAP_MM


def level(landmarks: np.ndarray) -> np.ndarray:
    """Centre on the eyes, turn them onto the x axis and scale to millimetres. Pitch stays as photographed."""
    right, left = landmarks[EYE_CORNERS].mean(1)
    gap = np.linalg.norm(left - right)
    across = (left - right) / gap
    back = np.cross(across, (0, 1, 0))
    back /= np.linalg.norm(back)
    return (landmarks - (right + left) / 2) @ np.array([across, np.cross(back, across), back]).T * EYE_GAP_MM / gap


def measure(paths: list[Path]) -> np.ndarray:
    """(portraits, 2, 468, 3): the landmarks of each portrait and of its mirror image."""
    detector, landmarker, eye_locator = FaceDetector("near"), Landmarker(), EyeLocator()
    shapes = []
    for path in paths:
        image_rgb = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        for picture in Picture(image_rgb), Picture(image_rgb[:, ::-1]):
            square = detector(picture)[0].square
            for _ in range(3):
                face = landmarker(picture, square)
                square = face.square
            shapes.append(level(refined(picture, face, eye_locator).landmarks_px))
    return np.reshape(shapes, (len(paths), 2, -1, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("portraits", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--credit", required=True, help="the portraits' source and licence, for the file's header")
    args = parser.parse_args()
    shapes = measure(sorted(args.portraits.glob("*.jpg")))
    # A landmark's twin is the one that takes its place in the mirror images, over all portraits at once.
    plain, reflected = (np.hstack(list(stack)) for stack in (shapes[:, 0], shapes[:, 1] * (-1, 1, 1)))
    _, twins = linear_sum_assignment(cdist(plain, reflected, "sqeuclidean"))
    if (twins[twins] != np.arange(len(twins))).any():
        raise SystemExit("the landmarks do not pair up: use more portraits, some with an open mouth")
    mean = shapes.mean((0, 1))
    mean = (mean + mean[twins] * (-1, 1, 1)) / 2
    header = f"Mean of {len(shapes)} portraits: {args.credit}\nx_mm,y_mm,z_mm,mirror_twin"
    np.savetxt(args.output, np.c_[mean, twins], "%.2f,%.2f,%.2f,%d", header=header)


if __name__ == "__main__":
    main()
