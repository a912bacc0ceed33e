"""Spreading independent tasks over processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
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
    # Forking would copy the locks of OpenCV's and torch's threads without the threads.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), start_worker)
    try:
        while True:
            for position, task in islice(waiting, 2 * workers - len(running)):
                running[pool.submit(function, task)] = position
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    except BrokenProcessPool as error:
        raise GazelineError("a worker process died, perhaps for lack of memory: try fewer workers") from error
    except BaseException:
        # Shutting down alone would wait for the tasks under way, which can take an hour.
        for process in list(pool._processes.values()):
            process.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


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
