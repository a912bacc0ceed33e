"""Derive src/gazeline/faces/signature_basis.csv, the linear map that makes a face's signature.

python scripts/derive_signature_basis.py --portraits PERSON_N.jpg... --faces FACE.jpg... --credit "Who took them"

Renders of each portrait show what pose, light and glasses change. Photos of many people show what tells them apart.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy.linalg import eigh

from gazeline.faces import FaceFinder, Picture
from gazeline.faces.signature import BASIS_FILE, SIGNATURE_LENGTH, edge_directions, is_clear
from gazeline.geometry.angles import head_rotation, vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose
from gazeline.media.photos import read_photo
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene
from gazeline.synthesis.sensor import degrade

RENDERS = 5
CAMERA = Camera.pinhole(480, 256, 256)
SHRINKAGE = 0.3


def views(portrait_rgb: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The portrait, then its renders."""
    yield portrait_rgb
    head = lift_portrait(portrait_rgb)
    for _ in range(RENDERS):
        turn_rad = np.radians(rng.uniform(-1, 1, 2) * (20, 30))
        pose = HeadPose(head_rotation(*turn_rad), np.array([0, -20, 600.0]))
        gaze = vector_from_angles(*rng.normal(turn_rad, 0.2))
        scene = Scene(pose, gaze, int(rng.integers(2**62)), glasses=rng.random() < 0.25, variety=rng.uniform(0, 0.7))
        shot = render(head, scene, CAMERA)
        yield degrade(shot.image_rgb, shot.px_per_mm, rng)


def measure(images_rgb: Iterable[np.ndarray], finder: FaceFinder) -> list[np.ndarray]:
    return [
        edge_directions(picture, face)
        for picture in map(Picture, images_rgb)
        for face in finder(picture)[:1]
        if is_clear(picture, face)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--portraits", type=Path, nargs="+", required=True, help="frontal, named PERSON_ANYTHING")
    parser.add_argument("--faces", type=Path, nargs="+", required=True, help="one photo each of many people")
    parser.add_argument("--credit", required=True, help="the photos' sources and licences, for the file's header")
    args = parser.parse_args()
    finder, rng, people, portraits = FaceFinder(), np.random.default_rng(0), defaultdict(list), []
    for path in args.portraits:
        measured = measure(views(read_photo(path).rgb, rng), finder)
        people[path.name.split("_")[0]] += measured
        portraits.append(measured[0])
    faces = np.array(measure((read_photo(path).rgb for path in args.faces), finder))

    # Studio portraits count for a third, so that what they all share does not pass for a likeness.
    everyone = np.r_[faces, portraits]
    weights = np.r_[np.full(len(faces), 2 / len(faces)), np.full(len(portraits), 1 / len(portraits))]
    total = np.cov(everyone.T, aweights=weights)
    within = np.cov(np.concatenate([own - np.mean(own, 0) for own in people.values()]).T)
    within += SHRINKAGE * within.diagonal().mean() * np.eye(len(within))
    # Fisher's discriminants, each scaled to the same spread over everyone.
    ratios, axes = eigh(total, within, subset_by_index=(len(total) - SIGNATURE_LENGTH, len(total) - 1))
    header = (
        f"From {len(people)} people's portraits and {len(faces)} faces: {args.credit}\nThe mean, then one axis a row"
    )
    rows = np.vstack([np.average(everyone, 0, weights), (axes / np.sqrt(ratios)).T])
    np.savetxt(BASIS_FILE, rows, "%.3f", ",", header=header)


if __name__ == "__main__":
    main()
