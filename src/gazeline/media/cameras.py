"""Webcams, through OpenCV, which numbers them alike on every platform."""

import queue
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import count

import cv2

from gazeline.errors import GazelineError
from gazeline.media.frame import Frame, quiet_opencv


def read_camera(number: int) -> Generator[Frame, None, None]:
    """The newest frame, each time that one is asked for. A thread keeps the driver's queue empty meanwhile.

    The camera is opened at once, on the caller's thread: macOS asks the user's permission only from the main one.
    """
    source = f"camera:{number}"
    with quiet_opencv():
        capture = cv2.VideoCapture(number)
    if not capture.isOpened():
        capture.release()
        raise GazelineError(f"{source}: no such camera, or it is in use, or access to it is denied")
    return _newest_frames(capture, source)


def _newest_frames(capture: cv2.VideoCapture, source: str) -> Generator[Frame, None, None]:
    newest: queue.Queue[Frame | Exception] = queue.Queue(1)
    stop = threading.Event()

    def watch() -> None:
        try:
            with closing(_every_frame(capture, source)) as frames:
                for frame in frames:
                    if stop.is_set():
                        return
                    with suppress(queue.Empty):
                        newest.get_nowait()
                    newest.put(frame)
        except Exception as error:
            newest.put(error)

    thread = threading.Thread(target=watch, name="gazeline-camera", daemon=True)
    thread.start()
    try:
        while True:
            try:
                # On Windows, Ctrl-C cannot break an endless wait.
                item = newest.get(timeout=0.5)
            except queue.Empty:
                continue
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        stop.set()
        with suppress(queue.Empty):
            newest.get_nowait()
        # Bounded, since a stalled camera may never return.
        thread.join(timeout=2)


def _every_frame(capture: cv2.VideoCapture, source: str) -> Generator[Frame, None, None]:
    """Each is stamped with the Unix time of its capture."""
    try:
        # One offset for the whole recording, so that times never step back when the system clock is set.
        # `perf_counter` is the monotonic clock on Linux. On Windows `monotonic` may tick only every 16 ms.
        epoch_s = time.time() - time.perf_counter()
        for index in count():
            grabbed = capture.grab()
            now_s = time.perf_counter()
            # Linux drivers stamp each buffer on the monotonic clock. Elsewhere, its arrival is the best we know.
            driver_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            decoded, image_bgr = capture.retrieve() if grabbed else (False, None)
            if not decoded or image_bgr is None:
                raise GazelineError(f"{source}: the camera stopped sending frames")
            time_s = epoch_s + (driver_s if 0 <= now_s - driver_s < 1 else now_s)
            yield Frame(cv2.cvtColor(image_bgr, cv2.COLOR_BGR2RGB), source, index, time_s)
    finally:
        capture.release()
