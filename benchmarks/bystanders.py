"""How many small faces beside a large one a photo's search finds, and how many every search of every tile would.

python benchmarks/bystanders.py --photos WEBCAM_FRAMES --portraits PORTRAIT... [--count 100]

One portrait is pasted into each frame, at a random place and with a face of 40 to 80 px.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from timing import print_header, print_row

from gazeline.faces import FaceFinder, Picture
from gazeline.faces.searches import plan_photo
from gazeline.media.photos import read_photo

_LONGER_SIDES_PX = 640, 1280, 1920
_FACE_PX = 40, 80


def resized(image: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def found(finder: FaceFinder, image: np.ndarray, portrait: np.ndarray, random: np.random.Generator) -> list[bool]:
    sitter = finder(Picture(image))[0].square
    small = resized(portrait, random.uniform(*_FACE_PX) / finder(Picture(portrait))[0].square.side_px)
    side = len(small)
    places = random.integers(np.subtract(image.shape[1::-1], side), size=(50, 2))
    # The first place that is clear of the sitter, or else the clearest.
    apart_px = np.linalg.norm(places + side / 2 - sitter[:2], axis=1)
    left, top = places[np.minimum(apart_px, (sitter.side_px + side) / 2).argmax()]
    image[top : top + side, left : left + side] = small
    picture = Picture(image)
    survey, rest = plan_photo(picture.width_px, picture.height_px)
    return [len(finder(picture)) > 1, bool(finder.search(picture, survey + rest, [sitter]))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--photos", type=Path, required=True, help="a folder of webcam frames, as .jpg")
    parser.add_argument("--portraits", type=Path, nargs="+", required=True, help="square, with one face each")
    parser.add_argument("--count", type=int, default=100)
    args = parser.parse_args()
    finder, random, photos = FaceFinder(quick=True), np.random.default_rng(0), sorted(args.photos.rglob("*.jpg"))
    print_header(f"Of {args.count} small faces, in photos of", "Found", "By every search")
    for side_px in _LONGER_SIDES_PX:
        counts = np.zeros(2, int)
        for _ in range(args.count):
            image, portrait = (read_photo(random.choice(paths)).rgb for paths in (photos, args.portraits))
            counts += found(finder, resized(image, side_px / max(image.shape)), resized(portrait, 0.3), random)
        print_row(f"{side_px:,} px", *map(str, counts))


if __name__ == "__main__":
    main()
