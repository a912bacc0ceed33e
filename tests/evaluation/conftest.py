import sys
from typing import NamedTuple

import pytest

from gazeline.cli.app import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def gazeline(monkeypatch, capsys):
    """Run the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gazeline", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def no_curves(monkeypatch):
    """Drawing a run's learning curves takes longer than these trainings."""
    monkeypatch.setattr("gazeline.training.run.Run.write_curves", lambda self, history: None)
