"""`gazeline summarize`."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from gazeline.events.rules import Rules


def summarize(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE|STUDY...", help="What gazeline predict has written.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For the CSV files and report.html.")],
    names: Annotated[Path | None, typer.Option(metavar="CSV", help="source, face_id, person.")] = None,
    trials: Annotated[
        Path | None, typer.Option(metavar="CSV", help="trial, start_s, end_s, and maybe source. Or a markers file.")
    ] = None,
    markers: Annotated[
        bool, typer.Option("--markers", help="Take each table's trials from the NAME.markers.csv beside it.")
    ] = False,
    areas: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV",
            help="area, then left_px, top_px, right_px, bottom_px, or yaw_min_deg, yaw_max_deg, pitch_min_deg, "
            "pitch_max_deg, and maybe trial. Default with --trials: left and right.",
        ),
    ] = None,
    elan: Annotated[bool, typer.Option("--elan", help="Also write an ELAN file for each recording.")] = False,
    bids: Annotated[bool, typer.Option("--bids", help="Also write a BIDS eye-tracking data set.")] = False,
    no_faces: Annotated[bool, typer.Option("--no-faces", help="Leave pictures of faces out of the report.")] = False,
    max_error_deg: Annotated[float, typer.Option(help="Use no gaze with a larger error_deg.")] = Rules.max_error_deg,
    min_look_s: Annotated[float, typer.Option(help="The shortest look.")] = Rules.min_look_s,
    max_blink_s: Annotated[float, typer.Option(help="The longest blink.")] = Rules.max_blink_s,
) -> None:
    """Find looks, mutual gaze and blinks in saved tables, and write a report."""
    from gazeline.summary import run

    logging.basicConfig(format="gazeline: %(message)s")
    summary = run.summarize(
        tables,
        output,
        names=names,
        trials=trials,
        areas=areas,
        markers=markers,
        elan=elan,
        bids=bids,
        faces=not no_faces,
        max_error_deg=max_error_deg,
        min_look_s=min_look_s,
        max_blink_s=max_blink_s,
    )
    print(summary, f"Report: {output / run.REPORT}", file=sys.stderr)
