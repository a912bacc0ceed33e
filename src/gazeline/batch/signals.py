"""Stopping a run from outside."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

# By name, since Windows lacks some of these and lists others that cannot be handled.
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


def stop_like_ctrl_c() -> None:
    """Let a batch system's stop, a closed terminal and Ctrl-Break end a run as Ctrl-C does."""
    for number in _STOPS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and its like back, so that a recording ends on a whole frame."""
    held = []
    stops = [number for number in _STOPS if signal.getsignal(number) is signal.default_int_handler]
    for number in stops:
        signal.signal(number, lambda number, _: held.append(number))
    try:
        yield
    finally:
        for number in stops:
            signal.signal(number, signal.default_int_handler)
    if held:
        raise KeyboardInterrupt
