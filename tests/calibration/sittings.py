"""Short videos of the rendered sitter, and the command run in this process."""

import sys
from fractions import Fraction
from functools import cache
from pathlib import Path
from unittest import mock

import av
import pytest
from rendered_sitter import GRID_PX, SCREEN_PX, looking_at

from gazeline.cli.app import main

PIXELS = "--screen-px", "{}x{}".format(*SCREEN_PX)
FIVE_PX = GRID_PX[::2].tolist()
FOUR_DEGREES_PX = 110


@cache
def seen_at(x_px, y_px):
    return looking_at((x_px, y_px))


def save_video(path, images, fps=2, start_s=0.0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as video:
        height, width = images[0].shape[:2]
        stream = video.add_stream("libx264", 10, {"preset": "ultrafast", "crf": "16"}, width=width, height=height)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = round(10 * (start_s + index / fps)), Fraction(1, 10)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def save_sitting(video, points_px=FIVE_PX, start_s=0.0, table_start_s=0.0):
    """After a second, one for each of `FIVE_PX`, while the eyes go to `points_px`. The table lies beside the video."""
    points_px = [FIVE_PX[2], *points_px, FIVE_PX[2]]
    save_video(video, [seen_at(*point) for point in points_px for _ in range(2)], start_s=start_s)
    lines = [f"{n + table_start_s},{n + 1 + table_start_s},{x},{y}" for n, (x, y) in enumerate(FIVE_PX, 1)]
    video.with_suffix(".csv").write_text("\n".join(["start_s,end_s,x_px,y_px", *lines]))
    return video, video.with_suffix(".csv")


def status_of(*arguments):
    with mock.patch.object(sys, "argv", ["gazeline", *map(str, arguments)]), pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code
