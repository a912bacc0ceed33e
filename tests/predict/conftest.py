import signal
import sys
from types import SimpleNamespace

import pytest

from gazeline.cli.app import main


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs `gazeline predict` in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}

    def predict(*arguments):
        monkeypatch.setattr(sys, "argv", ["gazeline", "predict", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, errors=err.splitlines())

    yield predict
    for number, handler in handlers.items():
        signal.signal(number, handler)
