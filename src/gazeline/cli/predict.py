"""`gazeline predict`."""

import atexit
import gc
import os
import sys
from contextlib import nullcontext
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gazeline.errors import GazelineError, UsageError


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"


def predict(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Photos, videos, folders, or camera:0.")],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="TABLE|DIR/",
            help="A .csv or .jsonl file, or a folder for a resumable study. Default: standard output.",
        ),
    ] = None,
    overlay: Annotated[
        str | None, typer.Option(metavar="PATH", help="Draw the result into this file, or folder for several inputs.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A shipped model or an exported one.")] = None,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The lens, as OpenCV or ROS saves it. Default: a guess.")
    ] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="FILE|DIR", help="From gazeline calibrate: one person's, or a folder of everyone's."),
    ] = None,
    tiles: Annotated[
        str | None, typer.Option(metavar="CxR", help="A video call's gallery, with a camera in each tile: 3x3.")
    ] = None,
    one_person: Annotated[bool, typer.Option("--one-person", help="Follow the participant only.")] = False,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="The input is a mirror image.")] = False,
    smooth: Annotated[bool, typer.Option("--smooth", help="Steady the gaze between saccades.")] = False,
    device: Annotated[str, typer.Option(metavar="cpu|cuda", help="Where the gaze network runs.")] = "cpu",
    table_format: Annotated[
        Format | None,
        typer.Option("--format", help="For standard output and studies. Default: csv, but jsonl for a camera."),
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes for folders. Default: every core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run a study on this Dask cluster.")] = None,
    lsl: Annotated[bool, typer.Option("--lsl", help="Publish gaze to Lab Streaming Layer, and take markers.")] = False,
) -> None:
    """Estimate gaze in photos, videos, folders or a camera."""
    _start_quickly()
    from gazeline.batch.places import names_folder
    from gazeline.batch.signals import stop_like_ctrl_c
    from gazeline.media.inputs import find_inputs

    stop_like_ctrl_c()
    options: dict[str, Any] = {"model": model, "camera": camera, "calibration": calibration, "device": device}
    options |= {"one_person": one_person, "mirrored": mirrored, "smooth": smooth, "tiles": tiles}

    if lsl and (tiles or (output and names_folder(output))):
        raise UsageError("--lsl publishes one participant of one camera or video, so it takes no --tiles or -o DIR/")
    if output and names_folder(output):
        from gazeline.batch.study import run_study

        summary = run_study(
            inputs,
            output,
            table_format=_format(table_format, None, False),
            overlay=overlay,
            workers=workers,
            scheduler=scheduler,
            report=_report,
            **options,
        )
        print(summary, file=sys.stderr)
        raise typer.Exit(1 if summary.failures else 0)

    if scheduler:
        raise UsageError("--scheduler runs a study: give -o a folder, such as -o tables/")
    table = None if output in (None, "-") else Path(str(output))
    missing: list[GazelineError] = []
    found = find_inputs(inputs, missing.append)
    live = any(item.kind == "camera" for item in found)
    if live and len(inputs) > 1:
        raise UsageError("a camera has no end, so it must be the only input")
    chosen = _format(table_format, table, live)
    for error in missing:
        _report(str(error))
    if not found:
        raise typer.Exit(1)

    from gazeline.batch.settings import Settings
    from gazeline.batch.single import write_table
    from gazeline.live.relay import relay_to_lsl

    settings = Settings(**options)
    with relay_to_lsl(found, table, _report) if lsl else nullcontext() as relay:
        tally = write_table(found, table or chosen, settings, overlay, workers, _report, bool(missing), relay)
    tally.failures += map(str, missing)
    if tally.people_set_aside:
        print(tally, file=sys.stderr)
    raise typer.Exit(1 if tally.failures else 0)


def _start_quickly() -> None:
    # The matrices and crops are tiny, and pools of threads for them only fight ours.
    for variable in "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM":
        os.environ.setdefault(variable, "1")
    # Searching all that is imported for garbage would take a tenth of the start, and some more at the exit.
    gc.disable()
    import_module("gazeline.batch.writer")
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)


def _format(asked: Format | None, table: Path | None, live: bool) -> Literal["csv", "jsonl"]:
    name = table.suffix[1:].lower() if table else asked or ("jsonl" if live else "csv")
    if name not in ("csv", "jsonl"):
        raise UsageError(f"{table}: a table ends in .csv or .jsonl, and a study's folder in /")
    if asked and asked != name:
        raise UsageError(f"{table}: its name does not fit --format {asked}")
    return "csv" if name == "csv" else "jsonl"


def _report(message: str) -> None:
    print("gazeline:", " ".join(message.splitlines()), file=sys.stderr)
