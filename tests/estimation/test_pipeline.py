import threading
import weakref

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


@pytest.mark.parametrize("count", [0, 1, 8, 500])
@pytest.mark.parametrize("frugal", [False, True])
def test_every_frame_comes_in_order_before_the_sources_error(count, frugal):
    done = []
    with pytest.raises(OSError, match="cut short"):
        for job, answer in overlapped(frames(count, [], failure=OSError("cut short")), indices, sum, frugal):
            assert answer == sum(job)
            done += job
    assert done == list(range(count))


def test_an_error_in_tracking_comes_after_the_chunks_before_it():
    def prepare(chunk):
        if chunk[-1].index > 100:
            raise ValueError(chunk[0].index)
        return indices(chunk)

    done = []
    with pytest.raises(ValueError, match=r"\d+") as failure:
        for job, _ in overlapped(frames(500, []), prepare, sum):
            done += job
    assert done == list(range(failure.value.args[0]))


def test_the_caller_runs_the_network_while_the_decoder_is_busy():
    solved = threading.Event()

    def stalling():
        yield Frame(np.empty((4320, 3840), np.uint8))
        assert solved.wait(30)

    def solve(job):
        solved.set()
        return threading.current_thread()

    assert list(overlapped(stalling(), indices, solve)) == [([0], threading.current_thread())]


def test_frames_are_let_go_as_the_video_goes_on():
    alive = weakref.WeakSet()

    def source():
        for frame in frames(2000, [], (720, 1280)):
            alive.add(frame)
            yield frame

    assert max(len(alive) for _ in overlapped(source(), indices, sum)) <= 126


def test_an_error_in_the_network_is_raised():
    with pytest.raises(ZeroDivisionError):
        list(overlapped(frames(50, []), indices, lambda job: 1 / 0))


@pytest.mark.parametrize(
    ("shape", "frugal", "most"), [((720, 1280), False, 84), ((2160, 3840), False, 12), ((720, 1280), True, 16)]
)
def test_stopping_early_closes_the_source_after_a_bounded_read(shape, frugal, most):
    log, threads = [], threading.active_count()
    chunks = overlapped(frames(10_000, log, shape), indices, sum, frugal)
    next(chunks)
    chunks.close()
    assert log[-1] == "closed" and len(log) - 1 <= most
    assert threading.active_count() == threads


def test_what_tracking_held_back_comes_last_and_before_the_sources_error():
    done = []
    with pytest.raises(OSError, match="cut short"):
        for job, _ in overlapped(frames(40, [], failure=OSError("cut short")), indices, sum, finish=lambda: [40]):
            done += job
    assert done == list(range(41))
