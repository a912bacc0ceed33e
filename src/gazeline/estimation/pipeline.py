"""Runs decoding and the gaze network beside tracking.

Those two spend their time in native code, so on threads of their own they hardly compete for the interpreter with the
calling thread, where all else happens. Frames travel in chunks, since waking a thread costs as much as a small step.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from gazeline.media.frame import Frame

# Four frames of 1080p, or one of 4K.
_CHUNK_PIXELS = 8_400_000
_CHUNK_FRAMES = 4
_CHUNKS_AHEAD = 2

Job = TypeVar("Job")
Answer = TypeVar("Answer")


def overlapped(
    frames: Iterable[Frame], prepare: Callable[[list[Frame]], Job], solve: Callable[[Job], Answer]
) -> Generator[tuple[Job, Answer], None, None]:
    """For each chunk of frames in order, `prepare` on this thread and `solve` on another.

    An error from `frames` or `prepare` is raised after all that came before it has been yielded.
    """
    with ThreadPoolExecutor(1, "gazeline-network") as solver, closing(_read_ahead(iter(frames))) as chunks:
        pending: deque[tuple[Job, Future[Answer]]] = deque()
        jobs, failure = map(prepare, chunks), None
        while True:
            try:
                job = next(jobs)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            pending.append((job, solver.submit(solve, job)))
            while pending and (len(pending) > _CHUNKS_AHEAD or pending[0][1].done()):
                job, answer = pending.popleft()
                yield job, answer.result()
        for job, answer in pending:
            yield job, answer.result()
        if failure:
            raise failure


def _read_ahead(frames: Iterator[Frame]) -> Generator[list[Frame], None, None]:
    reader = ThreadPoolExecutor(1, "gazeline-decoder")
    try:
        pending = deque(reader.submit(_take_chunk, frames) for _ in range(_CHUNKS_AHEAD))
        while True:
            chunk, failure = pending.popleft().result()
            if chunk:
                pending.append(reader.submit(_take_chunk, frames))
                yield chunk
            if failure:
                raise failure
            if not chunk:
                return
    finally:
        reader.shutdown(cancel_futures=True)
        if isinstance(frames, Generator):
            frames.close()


def _take_chunk(frames: Iterator[Frame]) -> tuple[list[Frame], Exception | None]:
    chunk: list[Frame] = []
    try:
        for frame in frames:
            chunk.append(frame)
            if len(chunk) == _CHUNK_FRAMES or (len(chunk) + 1) * frame.pixels.size > _CHUNK_PIXELS:
                break
    except Exception as error:
        return chunk, error
    return chunk, None
