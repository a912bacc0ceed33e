"""Holds a video's raw estimates until its end, when it is known who the participant was."""

import pickle
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import IO

import numpy as np

from gazeline.errors import GazelineError
from gazeline.estimation.reader import RawChunk
from gazeline.estimation.result import Gazes
from gazeline.media.frame import Frame


class Backlog:
    """Kept in a nameless temporary `file` of this process's own, so that memory does not grow with the video."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._chunks = file, 0

    def add(self, frames: Iterable[Frame], chunk: RawChunk) -> None:
        labels = [(frame.size_wh, frame.source, frame.index, frame.time_s) for frame in frames]
        pickle.dump((labels, chunk), self._file, pickle.HIGHEST_PROTOCOL)
        self._chunks += 1

    def replay(self) -> Iterator[tuple[Frame, Gazes, float]]:
        """Each frame, black, with its gazes and the seconds since the frame before."""
        self._file.seek(0)
        for _ in range(self._chunks):
            labels, chunk = pickle.load(self._file)
            for (size_wh, *label), (gazes, elapsed_s) in zip(labels, chunk.frames(), strict=True):
                yield Frame(np.broadcast_to(np.uint8(0), size_wh[::-1]), *label), gazes, elapsed_s


def with_pixels(
    results: Iterable[tuple[Frame, Gazes]], frames: Generator[Frame, None, None]
) -> Generator[tuple[Frame, Gazes], None, None]:
    """Put the frames of a second reading in the place of the black ones."""
    with closing(frames):
        for black, gazes in results:
            frame = next(frames, None)
            if frame is None or (frame.index, frame.time_s) != (black.index, black.time_s):
                raise GazelineError(f"{black.source}: it changed while it was being read")
            yield frame, gazes
