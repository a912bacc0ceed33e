"""Photos and clips of a real face, and the command as a process of its own."""

import resource
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from media.clips import write_video
from PIL import Image
from skimage import data

COMMAND = [sys.executable, "-c", "from gazeline.cli.app import main; main()", "predict"]
BLANK = np.full((256, 256, 3), 120, np.uint8)


@cache
def portrait(shift_px=0):
    return np.ascontiguousarray(data.astronaut()[:256, 96 + shift_px : 352 + shift_px])


def save_photo(path, image=None, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(portrait() if image is None else image).save(path, **options)
    return Path(path)


def save_clip(path, frames=6, start_px=0, **options):
    images = [portrait(start_px + index % 30) for index in range(frames)]
    return write_video(Path(path), images, options={"preset": "ultrafast", "g": "5"}, **options)


def contents(folder, pattern="*"):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob(pattern) if path.is_file()
    }


def visible(folder):
    return sorted(name for name in contents(folder) if "/." not in f"/{name}")


def limit_file_size():
    """In a child process, makes writes fail beyond 8 kB, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))


def wait_until(condition, timeout_s=180):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.05)
    return result
