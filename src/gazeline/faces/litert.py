"""Runs the bundled MediaPipe networks on LiteRT."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from gazeline.errors import GazelineError

_FOLDER = Path(__file__).parent / "networks"
_DARK_BELOW = 180
_MAX_BRIGHTENING = 10
_STDERR_LOCK = threading.Lock()


class LiteNetwork:
    """A bundled network by name, or a .tflite file's bytes, on one thread.

    Pixels 0 to 255 are scaled to `pixel_range`. Not to be shared between threads.
    """

    def __init__(self, network: str | bytes, pixel_range: tuple[float, float] = (0.0, 1.0), batch: int = 1) -> None:
        with _silenced_stderr():
            from ai_edge_litert.interpreter import Interpreter

        if isinstance(network, str):
            if not (path := _FOLDER / f"{network}.tflite").is_file():
                raise GazelineError(f"{path}: this face network is missing; install gazeline again")
            network = path.read_bytes()
        self._interpreter = Interpreter(model_content=network, num_threads=1)
        (details,) = self._interpreter.get_input_details()
        self._interpreter.resize_tensor_input(details["index"], [batch, *details["shape"][1:]])
        with _silenced_stderr():
            self._interpreter.allocate_tensors()
        self.size_px = int(details["shape"][1])
        self._input = self._interpreter.tensor(details["index"])
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]
        self._low, self._gain = pixel_range[0], (pixel_range[1] - pixel_range[0]) / 255

    def __call__(self, *images_rgb: np.ndarray) -> list[np.ndarray]:
        """The outputs, without their first axis, for a batch of (size_px, size_px, 3) uint8 images."""
        for at, image in enumerate(images_rgb):
            # The networks know little of underexposed pictures, so a dark crop is brightened.
            brightening = min(max(_DARK_BELOW / (int(image[::4].max()) + 1), 1), _MAX_BRIGHTENING)
            cv2.addWeighted(image, self._gain * brightening, image, 0, self._low, self._input()[at], cv2.CV_32F)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


@contextmanager
def _silenced_stderr() -> Iterator[None]:
    """LiteRT announces its CPU back end from C++, and has no switch for that."""
    if sys.__stderr__ is None:
        # A program without a console, as under pythonw on Windows.
        yield
        return
    with _STDERR_LOCK, Path(os.devnull).open("wb") as nowhere:
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
