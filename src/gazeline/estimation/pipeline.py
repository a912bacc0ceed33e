"""Runs decoding and the gaze network beside tracking.

A second thread decodes while the calling thread tracks. Which of the two is busier changes with the scene, so the gaze
network runs on whichever would otherwise wait. Frames travel in chunks, since waking a thread costs as much as a small
step.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from gazeline.media.frame import Frame

# Nine frames of 720p, or one of 4K.
_CHUNK_PIXELS = 8_400_000
_CHUNK_FRAMES = 12
# Tracking comes in bursts, and a core idles unless the chunks under way outlast them.
_CHUNKS = 12
# A prepared chunk may hold its frames in RGB too.
_MAX_UNSOLVED = 2

Job = TypeVar("Job")
Answer = TypeVar("Answer")


def overlapped(
    frames: Iterable[Frame], prepare: Callable[[list[Frame]], Job], solve: Callable[[Job], Answer]
) -> Generator[tuple[Job, Answer], None, None]:
    """For each chunk of frames in order, `prepare` on this thread and `solve` on either, perhaps on both at once.

    An error from `frames` or `prepare` is raised after all that came before it has been yielded.
    """
    source, worker = iter(frames), ThreadPoolExecutor(1, "gazeline-decoder")
    unsolved: deque[tuple[Job, Future[Answer]]] = deque()

    def finish_oldest() -> tuple[Job, Answer]:
        job, answer = unsolved.popleft()
        return job, solve(job) if answer.cancel() else answer.result()

    try:
        reads = deque(worker.submit(_take_chunk, source) for _ in range(_CHUNKS))
        # The decoder never frees a buffer. Holding the first chunks until all are read brings its memory to the bound
        # now, not at the first slow moment of a long video.
        held = list(reads)
        reads[-1].add_done_callback(lambda _: held.clear())
        while True:
            chunk, failure = reads.popleft().result()
            if chunk:
                try:
                    job = prepare(chunk)
                except Exception as error:
                    failure = error
                else:
                    unsolved.append((job, worker.submit(solve, job)))
            if failure or not chunk:
                break
            while unsolved and (len(unsolved) > _MAX_UNSOLVED or unsolved[0][1].done() or not reads[0].done()):
                yield finish_oldest()
                reads.append(worker.submit(_take_chunk, source))
        while unsolved:
            yield finish_oldest()
        if failure:
            raise failure
    finally:
        worker.shutdown(cancel_futures=True)
        if isinstance(source, Generator):
            source.close()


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
