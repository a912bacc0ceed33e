"""A stand-in for `cv2.VideoCapture`."""

import threading
import time

from media.clips import quadrants


class FakeWebcam:
    def __init__(self, image_rgb=None, frames=10**6, driver_delay_s=None):
        self.image_bgr = (quadrants() if image_rgb is None else image_rgb)[..., ::-1].copy()
        self.frames, self.driver_delay_s = frames, driver_delay_s
        self.grabbed_at_s, self.released = [], threading.Event()

    def __call__(self, number):
        self.opened_on = threading.current_thread()
        return self

    def isOpened(self):
        return self.frames > 0

    def grab(self):
        time.sleep(0.005)
        self.grabbed_at_s.append(time.time())
        self.monotonic_s = time.perf_counter()
        return len(self.grabbed_at_s) <= self.frames

    def get(self, _):
        return 0 if self.driver_delay_s is None else 1000 * (self.monotonic_s - self.driver_delay_s)

    def retrieve(self):
        return True, self.image_bgr

    def release(self):
        self.released.set()

    def wait_for_frames(self, count):
        goal = len(self.grabbed_at_s) + count
        while len(self.grabbed_at_s) < goal:
            time.sleep(0.005)
