"""How often two people pass for one, and how many faces of a time-lapse the tracker finds.

python benchmarks/identity.py [--portraits PERSON_N.jpg...] [--clips VIDEO...] [--every 20]
"""

import argparse
import json
from itertools import combinations, islice, pairwise
from pathlib import Path

import cv2
import numpy as np

import gazeline
from gazeline.estimation.people import PLAINLY_DIFFERENT
from gazeline.faces import FaceFinder, Picture
from gazeline.faces.signature import unlikeness
from gazeline.faces.tracker import FaceTracker

FRAME_S = 1 / 30
SIDE_PX = 340


def score_portraits(portraits: list[Path], finder: FaceFinder, grey: bool) -> dict[str, float]:
    """A video that cuts from each portrait to the next, after two frames."""
    tracker, shots = FaceTracker(finder), []
    for path in portraits:
        image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR_RGB)
        scale = SIDE_PX / max(image.shape)
        picture = Picture(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        shots.append((path.name.split("_")[0], tracker(picture, FRAME_S) + tracker(picture, FRAME_S)))
    cuts = [
        bool({face.face_id for face in before} & {face.face_id for face in after})
        for (one, before), (other, after) in pairwise(shots)
        if one != other
    ]
    signed = [(name, faces[-1].signature) for name, faces in shots if faces and faces[-1].signature is not None]
    alike = [unlikeness(a, b) < PLAINLY_DIFFERENT for (one, a), (other, b) in combinations(signed, 2) if one != other]
    return {
        "cuts": len(cuts),
        "cuts_that_keep_an_id": sum(cuts),
        "frames_without_a_face": sum(2 - len(faces) for _, faces in shots),
        "share_of_pairs_taken_for_one": round(float(np.mean(alike)), 3),
    }


def score_time_lapse(clip: Path, every: int, finder: FaceFinder) -> dict[str, int]:
    tracker, counts = FaceTracker(finder), np.zeros(3, int)
    for frame in islice(gazeline.read_frames(clip), 0, None, every):
        picture = Picture(frame.rgb.copy())
        counts += 1, len(tracker(picture, FRAME_S)), len(finder(picture))
    return dict(zip(("frames", "faces_tracked", "faces_as_photos"), counts.tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--portraits", nargs="+", type=Path, default=[], help="named PERSON_ANYTHING")
    parser.add_argument("--clips", nargs="+", type=Path, default=[])
    parser.add_argument("--every", type=int, default=20, help="a time-lapse keeps every Nth frame")
    args, finder = parser.parse_args(), FaceFinder()
    for clip in args.clips:
        print(json.dumps({"clip": clip.name} | score_time_lapse(clip, args.every, finder)), flush=True)
    for grey in (False, True) if args.portraits else ():
        print(json.dumps({"grey": grey} | score_portraits(args.portraits, finder, grey)), flush=True)


if __name__ == "__main__":
    main()
