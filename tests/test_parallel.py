import multiprocessing
import os
import time

import pytest

from gazeline.errors import GazelineError
from gazeline.parallel import map_unordered


@pytest.mark.parametrize("workers", [1, 2])
def test_every_result_comes_with_its_position(workers):
    assert sorted(map_unordered(abs, range(0, -9, -1), workers)) == [(number, number) for number in range(9)]


def test_a_failure_ends_the_tasks_under_way():
    with pytest.raises(ValueError, match="non-negative"):
        list(map_unordered(time.sleep, [3600, -1], workers=2))
    assert not multiprocessing.active_children()


def test_a_dead_worker_is_reported():
    with pytest.raises(GazelineError, match="worker process died"):
        list(map_unordered(os._exit, [1, 1], workers=2))
