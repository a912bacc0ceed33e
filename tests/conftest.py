import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def children_hear_signals():
    """Under `nohup` or `&`, signals are ignored, and the commands that the tests start and stop would inherit that.

    A handler is not inherited, so one that does nothing shields this process alone.
    """
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)]
    ignored = [number for number in numbers if signal.getsignal(number) == signal.SIG_IGN]
    for number in ignored:
        signal.signal(number, lambda *_: None)
    yield
    for number in ignored:
        signal.signal(number, signal.SIG_IGN)
