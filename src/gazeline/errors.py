"""Errors whose message is one line meant for the user."""

from importlib.util import find_spec

_EXTRA_MODULES = {
    "train": ("torch", "lightning", "numba", "h5py", "matplotlib", "onnx", "safetensors"),
    "teachers": ("openvino", "transformers"),
    "live": ("starlette", "uvicorn", "websockets"),
    "lsl": ("pylsl",),
    "cluster": ("distributed",),
}


class GazelineError(Exception):
    """Bad input. The message names the file and the cause; the command exits with status 1.

    >>> import gazeline
    >>> gazeline.predict("examples")
    Traceback (most recent call last):
    gazeline.errors.GazelineError: examples: this is a folder; predict takes one photo
    """


class UsageError(GazelineError):
    """Options that cannot work; the command exits with status 2."""


def require_extra(extra: str) -> None:
    """Raise, naming the extra, unless its libraries are installed."""
    if missing := [name for name in _EXTRA_MODULES[extra] if find_spec(name) is None]:
        raise GazelineError(
            f"this needs the extra '{extra}' ({missing[0]} is missing): in a clone of gazeline, "
            f'run pip install ".[{extra}]"'
        )
