"""Runs decoding and the gaze network beside tracking.

A second thread decodes while the calling thread tracks. Which of the two is busier changes with the scene, so the gaze
network runs on whichever would otherwise wait. Frames travel in chunks, since waking a thread costs as much as a small
step.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Semaphore
from typing import TypeVar

import numpy as np

from gazeline.media.frame import Frame

# Fourteen frames of 720p, or two of 4K.
_CHUNK_PIXELS = 12_000_000
# Frames in a chunk, and chunks under way. Tracking comes in bursts, and a core idles unless the queue outlasts them.
_DEEP = (14, 6)
_SHALLOW = (4, 4)
# A prepared chunk may hold its frames in RGB too.
_MAX_UNSOLVED = 2

Job = TypeVar("Job")
Answer = TypeVar("Answer")


def overlapped(
    frames: Iterable[Frame],
    prepare: Callable[[list[Frame]], Job],
    solve: Callable[[Job], Answer],
    frugal: bool = False,
    finish: Callable[[], Job] | None = None,
) -> Generator[tuple[Job, Answer], None, None]:
    """For each chunk of frames in order, `prepare` on this thread and `solve` on either, perhaps on both at once.

    `frugal` is for when other work fills the cores anyway: it keeps the queue short, and solves one chunk at a time.
    `finish` gives a last job, of what `prepare` has held back.
    An error from `frames` or `prepare` is raised after all that came before it has been yielded.
    """
    source, worker = iter(frames), ThreadPoolExecutor(1, "gazeline-decoder")
    (chunk_frames, chunks), turns = _SHALLOW if frugal else _DEEP, Semaphore(1 if frugal else 2)
    unsolved: deque[tuple[Job, Future[Answer]]] = deque()

    def solve_in_turn(job: Job) -> Answer:
        with turns:
            return solve(job)

    def finish_oldest() -> tuple[Job, Answer]:
        job, answer = unsolved.popleft()
        return job, solve_in_turn(job) if answer.cancel() else answer.result()

    try:
        reads = deque(worker.submit(_take_chunk, source, chunk_frames) for _ in range(chunks))
        # The decoder never frees a buffer. Holding the first chunks until all are read brings its memory to the bound
        # now, not at the first slow moment of a long video.
        held: list[np.ndarray] = []
        all_read = worker.submit(lambda: None)
        while True:
            chunk, failure = reads.popleft().result()
            held = [] if all_read.done() else held + [frame.pixels for frame in chunk]
            if chunk:
                try:
                    job = prepare(chunk)
                except Exception as error:
                    failure = error
                else:
                    unsolved.append((job, worker.submit(solve_in_turn, job)))
            if failure or not chunk:
                break
            while unsolved and (len(unsolved) > _MAX_UNSOLVED or unsolved[0][1].done() or not reads[0].done()):
                yield finish_oldest()
                reads.append(worker.submit(_take_chunk, source, chunk_frames))
        if finish:
            job = finish()
            unsolved.append((job, worker.submit(solve_in_turn, job)))
        while unsolved:
            yield finish_oldest()
        if failure:
            raise failure
    finally:
        worker.shutdown(cancel_futures=True)
        if isinstance(source, Generator):
            source.close()


def _take_chunk(frames: Iterator[Frame], most: int) -> tuple[list[Frame], Exception | None]:
    chunk: list[Frame] = []
    try:
        for frame in frames:
            chunk.append(frame)
            if len(chunk) == most or len(chunk) * frame.pixels.size >= _CHUNK_PIXELS:
                break
    except Exception as error:
        return chunk, error
    return chunk, None
