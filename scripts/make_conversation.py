"""Renders two people who follow a script of looks and blinks, and writes that script beside the video.

python scripts/make_conversation.py examples/conversations/pair.mp4 [--portraits A.jpg B.jpg] [--seed 0]

Without portraits, both faces come from the public-domain astronaut that scikit-image ships.
"""

import argparse
import csv
from functools import cache
from itertools import groupby
from pathlib import Path

import av
import cv2
import numpy as np
from skimage.data import astronaut

from gazeline import Camera, read_photo
from gazeline.geometry.angles import angles_from_vector, head_rotation, unit
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render_projected
from gazeline.synthesis.scene import Scene

FPS = 30
WIDTH, HEIGHT = 960, 540
CAMERA = Camera.guess(WIDTH, HEIGHT)
NAMES = ("Ann", "Bea")
SEATS_MM = np.array([(-300, -30, 900), (310, -20, 940)], float)
TABLE_MM = np.array((0, 330, 450))
# What each looks at, until when. The shortest are glances of 300 ms.
_SCRIPT = (
    "lens 2, partner 5.5, table 7.5, partner 10, lens 10.3, partner 12, aside 14, partner 17, lens 20",
    "lens 1.2, table 3, partner 6.5, lens 8.5, partner 13, table 15, partner 15.3, table 16, partner 18.2, lens 20",
)
LOOKS = [[(target, float(until_s)) for target, until_s in map(str.split, line.split(","))] for line in _SCRIPT]
BLINKS_S = ((1.0, 4.2, 13.0, 18.5), (0.6, 7.4, 11.0, 19.2))
LIDS = (0.55, 1.0, 1.0, 1.0, 0.55)  # frame by frame
HEAD_SHARE = 0.65  # of a turn from the lens; the eyes do the rest
HEAD_STEP = 0.25  # the eyes jump, and the head follows by this share of the turn each frame
EYES_REACH_DEG = 45


def look_at(person: int, frame: int) -> str:
    return next(target for target, until_s in LOOKS[person] if frame < round(until_s * FPS))


def direction(person: int, target: str) -> np.ndarray:
    seat_mm = SEATS_MM[person]
    places_mm = {"lens": 0, "partner": SEATS_MM[1 - person], "table": TABLE_MM, "aside": seat_mm * (1.8, 5, 0)}
    return unit(places_mm[target] - seat_mm)


def head_direction(person: int, target: str) -> np.ndarray:
    return unit(HEAD_SHARE * direction(person, target) + (1 - HEAD_SHARE) * direction(person, "lens"))


def write_script(path: Path) -> None:
    frames = range(round(LOOKS[0][-1][1] * FPS))
    rows = []
    for person, name in enumerate(NAMES):
        words = {"lens": "lens", "partner": NAMES[1 - person], "table": "away", "aside": "away"}
        starts_s = [0, *(until_s for _, until_s in LOOKS[person])]
        rows += [
            (name, "look", words[target], starts_s[place], end_s) for place, (target, end_s) in enumerate(LOOKS[person])
        ]
        rows += [(name, "blink", "", start_s, round(start_s + len(LIDS) / FPS, 3)) for start_s in BLINKS_S[person]]
    for mutual, group in groupby(frames, lambda frame: look_at(0, frame) == look_at(1, frame) == "partner"):
        if mutual:
            first, *_, last = group
            rows.append((NAMES[0], "mutual_gaze", NAMES[1], round(first / FPS, 3), round((last + 1) / FPS, 3)))
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("person", "event", "target", "start_s", "end_s"), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--portraits", nargs=2, type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    photos = (
        [read_photo(path).rgb for path in args.portraits]
        if args.portraits
        else [astronaut(), astronaut()[:, ::-1].copy()]
    )
    heads = [lift_portrait(photo) for photo in photos]
    rng = np.random.default_rng(args.seed)

    @cache
    def half(person: int, before: str, target: str, turned: float, lid: float) -> np.ndarray:
        facing = unit((1 - turned) * head_direction(person, before) + turned * head_direction(person, target))
        gaze = direction(person, target)
        if (apart_rad := np.arccos(min(facing @ gaze, 1))) > np.radians(EYES_REACH_DEG):
            gaze = unit(facing + (gaze - facing) * np.radians(EYES_REACH_DEG) / apart_rad)
        pose = HeadPose(head_rotation(*angles_from_vector(facing)), SEATS_MM[person])
        scene = Scene(pose, gaze, 2 + 2 * args.seed + person, (lid, lid), glasses=bool(person), variety=0.3)
        projection = np.array([(1, 0, -person * WIDTH / 2), (0, 1, 0), (0, 0, 1)]) @ CAMERA.matrix
        return render_projected(heads[person], scene, projection, (WIDTH // 2, HEIGHT)).image_rgb

    def swaying(person: int, frame: int) -> np.ndarray:
        target = look_at(person, frame)
        earlier = [look_at(person, max(frame - back, 0)) for back in range(1, round(1 / HEAD_STEP))]
        since, before = next(((back, one) for back, one in enumerate(earlier, 1) if one != target), (0, target))
        steps = (frame - round(start_s * FPS) for start_s in BLINKS_S[person])
        lid = next((LIDS[step] for step in steps if 0 <= step < len(LIDS)), 0.0)
        shift_px = 4 * np.sin(frame / np.array([23, 37]) + person)
        image = half(person, before, target, since * HEAD_STEP, lid)
        return cv2.warpAffine(image, np.c_[np.eye(2), shift_px], image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)

    args.video.parent.mkdir(parents=True, exist_ok=True)
    noise = rng.normal(0, 2, (2 * HEIGHT, WIDTH, 3)).astype(np.int16)
    with av.open(args.video, "w") as video:
        stream = video.add_stream("libx264", FPS, {"crf": "25", "preset": "fast"}, width=WIDTH, height=HEIGHT)
        for frame in range(round(LOOKS[0][-1][1] * FPS)):
            image = np.hstack([swaying(person, frame) for person in range(2)]) + noise[rng.integers(HEIGHT) :][:HEIGHT]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image.clip(0, 255).astype(np.uint8), "rgb24")))
        video.mux(stream.encode())
    write_script(args.video.with_name(f"{args.video.stem}-script.csv"))


if __name__ == "__main__":
    main()
