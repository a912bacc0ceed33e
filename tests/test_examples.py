"""The examples in docstrings."""

import doctest
import inspect
from importlib import import_module
from pathlib import Path

import pytest

import gazeline

PACKAGE = Path(gazeline.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if b">>> " in path.read_bytes()
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_hold(name, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    results = doctest.testmod(import_module(name), verbose=False)
    assert results.attempted
    assert not results.failed


def test_every_public_name_has_an_example():
    assert [name for name in gazeline.__all__ if ">>> " not in inspect.getsource(getattr(gazeline, name))] == []
