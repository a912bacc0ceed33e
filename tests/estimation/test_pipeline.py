import threading

import numpy as np
import pytest

from gazeline.estimation.pipeline import overlapped
from gazeline.media.frame import Frame


def frames(count, log, shape=(4, 4), failure=None):
    try:
        for index in range(count):
            log.append(index)
            yield Frame(np.empty(shape, np.uint8), index=index)
        if failure:
            raise failure
    finally:
        log.append("closed")


def indices(chunk):
    return [frame.index for frame in chunk]


@pytest.mark.parametrize("count", [0, 1, 8, 50])
def test_every_frame_comes_in_order_before_the_sources_error(count):
    done = []
    with pytest.raises(OSError, match="cut short"):
        for job, answer in overlapped(frames(count, [], failure=OSError("cut short")), indices, sum):
            assert answer == sum(job)
            done += job
    assert done == list(range(count))


def test_an_error_in_the_network_is_raised():
    with pytest.raises(ZeroDivisionError):
        list(overlapped(frames(50, []), indices, lambda job: 1 / 0))


@pytest.mark.parametrize(("shape", "most"), [((720, 1280), 20), ((2160, 3840), 6)])
def test_stopping_early_closes_the_source_after_little_reading(shape, most):
    log, threads = [], threading.active_count()
    chunks = overlapped(frames(10_000, log, shape), indices, sum)
    next(chunks)
    chunks.close()
    assert log[-1] == "closed" and len(log) - 1 <= most
    assert threading.active_count() == threads
