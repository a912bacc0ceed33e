import multiprocessing
import os
import time
from concurrent.futures import wait
from functools import partial

import pytest

from gazeline.errors import GazelineError
from gazeline.parallel import Helpers, in_background, map_unordered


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


def test_a_helper_that_is_not_ready_delays_nothing():
    with Helpers(2) as helpers:
        results = helpers.map_unordered(abs, abs, [-1, -2, -3], 1, partial(time.sleep, 3600))
        assert list(results) == [(0, 1), (1, 2), (2, 3)]
    assert not multiprocessing.active_children()


def test_a_dead_helper_is_reported_and_replaced():
    def here(task):
        wait(helpers._starts)
        return "here"

    with Helpers(2) as helpers:
        with pytest.raises(GazelineError, match="worker process died"):
            list(helpers.map_unordered(here, os._exit, [1, 1, 1], 1, int))
        results = dict(helpers.map_unordered(here, abs, [0, -1, -2], 1, int))
    assert (len(results), results[1], results[2]) == (3, 1, "here")


@pytest.mark.parametrize("count", [1, 50])
def test_an_error_in_the_background_is_raised_early_or_at_the_end(count):
    submitted = []
    with pytest.raises(ZeroDivisionError), in_background(lambda number: 1 / number, lambda number: 3) as submit:
        for number in range(count):
            submit(number)
            submitted.append(number)
    assert len(submitted) <= 3
