"""How much of a recording is usable, in figures and in words."""

from dataclasses import dataclass

# A frame's gaze stands for the time since the frame before, up to this long.
_MAX_FRAME_S = 0.5
# Blinks take up to a tenth of the time, and none lasts this long.
_USABLE_SHARE, _LONG_GAP_S = 0.8, 2.0


@dataclass
class Quality:
    """A gap is time without the participant's gaze, whether or not frames came.

    >>> quality = Quality()
    >>> for frame in range(90):
    ...     quality.add_frame(1 / 30, has_gaze=frame < 15)
    >>> quality.problems()
    ['the gaze is known for only 17% of the time', 'the longest gap lasts 2.5 s']
    """

    frames: int = 0
    gaze_frames: int = 0
    duration_s: float = 0.0
    gaze_s: float = 0.0
    longest_gap_s: float = 0.0
    last_gaze_s: float = 0.0  # from the start

    def add_frame(self, elapsed_s: float, has_gaze: bool) -> None:
        self.wait(elapsed_s)
        self.frames += 1
        if has_gaze:
            self.gaze_frames += 1
            self.gaze_s += min(max(elapsed_s, 0), _MAX_FRAME_S)
            self.last_gaze_s = self.duration_s

    def wait(self, elapsed_s: float) -> None:
        self.duration_s += max(elapsed_s, 0)
        self.longest_gap_s = max(self.longest_gap_s, self.duration_s - self.last_gaze_s)

    @property
    def gaze_share(self) -> float:
        return self.gaze_s / self.duration_s if self.duration_s else float(bool(self.gaze_frames))

    def problems(self) -> list[str]:
        if not self.gaze_frames:
            return ["the participant's eyes were never seen" if self.frames else "no frame came from the camera"]
        lines = []
        if self.gaze_share < _USABLE_SHARE:
            lines.append(f"the gaze is known for only {self.gaze_share:.0%} of the time")
        if self.longest_gap_s > _LONG_GAP_S:
            lines.append(f"the longest gap lasts {self.longest_gap_s:.1f} s")
        return lines
