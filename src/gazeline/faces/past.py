"""The latest frames of a video, into which a newcomer is traced back to where they appeared."""

from bisect import insort
from collections import deque
from typing import NamedTuple

from gazeline.faces.track import Step, Track, TrackedFace

_MOST_S = 0.9
_MOST_PIXELS = 28_000_000  # thirty frames of 720p
_FEWEST_FRAMES = 7  # fewer, as of 4K, save less searching than tracing costs


class _Moment(NamedTuple):
    step: Step
    faces: list[TrackedFace]


class Past:
    """Its length is the number of latest frames that may yet gain a face."""

    def __init__(self, size_wh: tuple[int, int], kept: bool) -> None:
        fitting = _MOST_PIXELS // (size_wh[0] * size_wh[1])
        self._most_frames = fitting if kept and fitting >= _FEWEST_FRAMES else 0
        self._moments: deque[_Moment] = deque(maxlen=self._most_frames)

    def __len__(self) -> int:
        return len(self._moments)

    @property
    def latest(self) -> Step | None:
        return self._moments[-1].step if self._moments else None

    def reach_s(self, frame_s: float) -> float:
        """How far back it goes at this frame rate."""
        return min(self._most_frames * frame_s, _MOST_S)

    def add(self, step: Step, faces: list[TrackedFace]) -> None:
        if step.jumped:
            self._moments.clear()
        self._moments.append(_Moment(step._replace(before=None), faces))
        while self._moments and step.now_s - self._moments[0].step.now_s > _MOST_S:
            self._moments.popleft()

    def trace(self, track: Track, found: Step) -> None:
        """Add a face that has just been found to these frames, as far back as it can be followed."""
        if found.jumped:
            return
        track, later = track.fork(), found.picture
        for step, faces in reversed(self._moments):
            # The track's clock runs on, while the video's runs back.
            back = Step(later, step.picture, 2 * found.now_s - step.now_s, jumped=False)
            if any(known.face_id == track.face_id for known in faces) or not track.follow(back, []):
                return
            if any(track.square.coincides(known.motion.of_square(known.face.square)) for known in faces):
                return
            insort(faces, track.latest, key=lambda face: face.face_id)
            later = step.picture
