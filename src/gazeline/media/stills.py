"""Single frames of a video, found by seeking."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av

from gazeline.errors import GazelineError
from gazeline.media.frame import Frame
from gazeline.media.planes import frames_of
from gazeline.media.videos import open_video, timed_pictures

_SAME_TIME_S = 0.002
# Some containers seek to a point after the key frame that a picture needs.
_RUN_UPS_S = (0, 3, 12)


def frames_at(path: str | Path, times_s: Iterable[float]) -> Iterator[Frame | None]:
    """The frame with each `time_s`, or None if the video has none that can be reached."""
    with open_video(path) as (container, stream):

        def find(time_s: float, run_up_s: float) -> Frame | None:
            try:
                container.seek(round((time_s - run_up_s) * av.time_base))
                pictures = timed_pictures(container, stream, str(path), [])
                found = next((one for one in pictures if one.time_s > time_s - _SAME_TIME_S), None)
                if found and found.time_s < time_s + _SAME_TIME_S:
                    return next(frames_of([found], str(path)))
            except (av.FFmpegError, GazelineError, OverflowError):
                pass
            return None

        for time_s in times_s:
            yield next(filter(None, (find(time_s, run_up_s) for run_up_s in _RUN_UPS_S)), None)
