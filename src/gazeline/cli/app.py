"""The `gazeline` command."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from gazeline import __version__
from gazeline.errors import GazelineError, UsageError

# Each is the function of that name in the module of that name.
COMMANDS = (
    "predict",
    "summarize",
    "calibrate",
    "live",
    "synthesize",
    "prepare",
    "label",
    "augment",
    "train",
    "crossval",
    "evaluate",
    "explain",
    "export",
    "models",
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gazeline {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Where people look, from ordinary photos, videos and webcams."""


for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"gazeline.cli.{_name}"), _name))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected on Windows, it has a legacy encoding, which may lack a degree sign or the letters of a file's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except GazelineError as error:
        print(f"gazeline: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        print(f"gazeline: {cause}", file=sys.stderr)
        sys.exit(1)
