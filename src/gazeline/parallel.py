"""Spreading independent tasks over processes, and a stage of work over a thread."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import TypeVar

from gazeline.errors import GazelineError

Task = TypeVar("Task")
Result = TypeVar("Result")

_MAX_WORKERS = 61 if sys.platform == "win32" else sys.maxsize  # Windows waits for at most 63 things at once


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_unordered(
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield each task's position and result as it finishes. One worker means this process; None, every core."""
    workers = min(workers or core_count(), len(tasks), _MAX_WORKERS)
    if workers <= 1:
        yield from enumerate(map(function, tasks))
        return
    waiting = enumerate(tasks)
    running: dict[Future[Result], int] = {}
    with _pool(workers) as pool:
        while True:
            for position, task in islice(waiting, 2 * workers - len(running)):
                running[pool.submit(function, task)] = position
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


class Helpers(ExitStack):
    """Processes that work beside this one on short tasks, up to `workers` in all. They serve until the block ends.

    A helper gets no task until it is ready, so starting one never delays the work.
    """

    def __init__(self, workers: int | None) -> None:
        super().__init__()
        self.most = min(workers or core_count(), _MAX_WORKERS) - 1
        self._pool: ProcessPoolExecutor | None = None
        self._starts: list[Future[object]] = []

    def start(self, count: int, get_ready: Callable[[], object]) -> ProcessPoolExecutor:
        """Have this many get ready, unless they have."""
        if self._pool is None:
            self._pool = self.enter_context(_pool(self.most))
            self.callback(_kill, self._pool)
        self._starts += [self._pool.submit(get_ready) for _ in range(min(count, self.most) - len(self._starts))]
        return self._pool

    def map_unordered(
        self,
        here: Callable[[Task], Result],
        there: Callable[[Task], Result],
        tasks: Sequence[Task],
        count: int,
        get_ready: Callable[[], object],
    ) -> Iterator[tuple[int, Result]]:
        """Yield each task's position and result, from `here` in this process or from `there` in one of `count` more."""
        waiting = deque(enumerate(tasks))
        running: dict[Future[Result], int] = {}
        try:
            pool = self.start(count, get_ready)
            while waiting or running:
                ready = [start.result() for start in self._starts if start.done()]
                # Each has one task in reserve, for while this process is busy.
                while len(waiting) > 1 and len(running) < 2 * len(ready):
                    position, task = waiting.popleft()
                    running[pool.submit(there, task)] = position
                if waiting:
                    position, task = waiting.popleft()
                    yield position, here(task)
                for future in wait(running, 0 if waiting else None, FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        except BaseException:
            # The next call starts afresh.
            self._pool, self._starts = None, []
            self.__exit__(*sys.exc_info())
            raise


@contextmanager
def in_background(
    function: Callable[[Task], object], most_waiting: Callable[[Task], int]
) -> Iterator[Callable[[Task], None]]:
    """Yield `submit(task)`. Another thread does the tasks in order, and all are done when the block ends well.

    `most_waiting` says how many tasks like this one may wait.
    A task's error is raised by a later `submit`, or at the end.

    >>> done = []
    >>> with in_background(done.append, lambda number: 2) as submit:
    ...     for number in range(4):
    ...         submit(number)
    >>> done
    [0, 1, 2, 3]
    """
    thread = ThreadPoolExecutor(1, "gazeline-background")
    waiting: deque[Future[None]] = deque()

    def run(task: Task, before: Future[None] | None) -> None:
        if before:
            before.result()  # nothing is done after a failure
        function(task)

    def submit(task: Task) -> None:
        waiting.append(thread.submit(run, task, waiting[-1] if waiting else None))
        while len(waiting) > most_waiting(task):
            waiting.popleft().result()

    try:
        yield submit
        for future in waiting:
            future.result()
    finally:
        thread.shutdown(cancel_futures=True)


@contextmanager
def _pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    # Forking would copy the locks of OpenCV's and torch's threads without the threads.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), start_worker)
    try:
        yield pool
    except BrokenProcessPool as error:
        raise GazelineError("a worker process died, perhaps for lack of memory: try fewer workers") from error
    except BaseException:
        _kill(pool)
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _kill(pool: ProcessPoolExecutor) -> None:
    """Shutting down alone would wait for the tasks under way, which can take an hour, and for a process to start."""
    for process in list(pool._processes.values()):
        process.kill()


def start_worker() -> None:
    """Keep a pool's process to one core, and let it end quietly on Ctrl-C or with its parent."""
    import cv2

    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
