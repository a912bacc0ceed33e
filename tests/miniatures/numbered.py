"""A plan of numbered samples, whose every pixel and label follows from the number."""

import time
from functools import partial

import numpy as np

from gazeline.datasets.samples import Job, Plan, Sample, Skip
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.normalization import Normalization

SIZE_PX = 32


def numbered_face(number):
    return np.random.default_rng(number).integers(0, 256, (SIZE_PX, SIZE_PX, 3), dtype=np.uint8)


def numbered_samples(numbers, gate=None):
    """If the file `gate` exists, its text says what goes wrong: `fail` or `hang`."""
    for number in numbers:
        if gate and gate.exists():
            if gate.read_text() == "fail":
                raise OSError(28, "No space left on device")
            time.sleep(60)
        if number < 0:
            yield Skip("negative", f"{number}.png")
            continue
        gaze = vector_from_angles(np.radians(number), np.radians(-2 * number))
        eyes = np.array([[10 + number / 10, 12], [22, 12]])
        extra = {"frame": number, "openness": number / 4, "split": "train"}
        yield Sample(numbered_face(number), eyes, gaze, None, f"{number % 3:04d}", f"{number}.png", extra)


def numbered_plan(*groups, gate=None, grey=False):
    """One job per group of numbers. The gate applies to the last job."""
    gates = [None] * (len(groups) - 1) + [gate]
    jobs = [Job(partial(numbered_samples, list(group), gates[at]), len(group)) for at, group in enumerate(groups)]
    return Plan("numbered", jobs, Normalization(size_px=SIZE_PX), grey)
