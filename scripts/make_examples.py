"""Renders examples/ and the README's overlay from the public-domain astronaut that scikit-image ships.

python scripts/make_examples.py
"""

import csv
from pathlib import Path

import av
import numpy as np
from PIL import Image
from skimage.data import astronaut

import gazeline
from gazeline.geometry.angles import head_rotation, vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

ROOT = Path(__file__).parents[1]
FPS = 30
# Pitch and yaw in degrees, for half a second each.
GLANCES = ((0, 0), (0, 22), (15, 0), (0, -22), (-18, 0), (0, 0))
BLINK_FRAMES = range(79, 84)


def main() -> None:
    head = lift_portrait(astronaut())

    def shot(
        head_deg: tuple[float, float], gaze_deg: tuple[int, int], size_wh: tuple[int, int], **looks: object
    ) -> np.ndarray:
        pose = HeadPose(head_rotation(*np.radians(head_deg)), np.array([0, -10, 480.0]))
        scene = Scene(pose, vector_from_angles(*np.radians(gaze_deg)), **{"seed": 2, "variety": 0.2} | looks)
        return render(head, scene, Camera.pinhole(640, *size_wh)).image_rgb

    Image.fromarray(shot((0, 8), (10, 25), (640, 480))).save(ROOT / "examples/sample.jpg", quality=92)

    with (
        av.open(ROOT / "examples/sample.mp4", "w") as video,
        (ROOT / "examples/sample-truth.csv").open("w", newline="") as file,
    ):
        stream, truth = video.add_stream("libx264", FPS, width=640, height=480), csv.writer(file, lineterminator="\n")
        truth.writerow(("frame", "pitch_deg", "yaw_deg"))
        for index in range(len(GLANCES) * FPS // 2):
            gaze_deg, shut = GLANCES[2 * index // FPS], float(index in BLINK_FRAMES)
            image = shot((0, 10 * np.sin(index / 14)), gaze_deg, (640, 480), closed=(shut, shut))
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            truth.writerow((index, *(("", "") if shut else gaze_deg)))
        video.mux(stream.encode())

    views = (((0, 10), (12, 30), False), ((0, -15), (0, 0), False), ((-5, -5), (-18, -25), True))
    panels = [shot(head_deg, gaze_deg, (360, 360), glasses=glasses) for head_deg, gaze_deg, glasses in views]
    estimator = gazeline.GazeEstimator(camera=Camera.pinhole(640, 360, 360))
    drawn = np.hstack([gazeline.draw_gazes(panel, estimator.photo(panel)) for panel in panels])
    Image.fromarray(drawn).save(ROOT / "docs/images/overlay.jpg", quality=90)


if __name__ == "__main__":
    main()
