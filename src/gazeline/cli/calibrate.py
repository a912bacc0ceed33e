"""`gazeline calibrate`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from gazeline.errors import UsageError
from gazeline.storage.atomic import atomic_path
from gazeline.storage.identity import is_among


def calibrate(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Photos, a folder of them, or one video.")],
    targets: Annotated[Path, typer.Option(metavar="CSV", help="x_px, y_px, and source or start_s, end_s.")],
    screen_px: Annotated[str, typer.Option(metavar="WxH", help="The screen's size in pixels.")],
    screen_mm: Annotated[str, typer.Option(metavar="WxH", help="The size of its lit area in millimetres.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The calibration, as JSON.")],
    lens_px: Annotated[
        str | None, typer.Option(metavar="X,Y", help="Where the lens is. [default: the middle of the top edge]")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="PNG", help="The picture of the errors. [default: FILE-errors.png]")
    ] = None,
    camera: Annotated[Path | None, typer.Option(metavar="FILE", help="An OpenCV or ROS camera file.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A shipped model or an ONNX file.")] = None,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="The recording is a mirror image.")] = False,
) -> None:
    """Fit a person and a screen, so that predict can tell where on it they look."""
    from gazeline.calibration.picture import save_report
    from gazeline.geometry.screen import Screen
    from gazeline.media.inputs import find_inputs
    from gazeline.procedures import recordings

    try:
        lens = parse_pair(lens_px, "--lens-px", "960,-20") if lens_px else None
        sizes = parse_pair(screen_px, "--screen-px", "1920x1080"), parse_pair(screen_mm, "--screen-mm", "527x296")
        screen = Screen(*sizes, lens)
    except ValueError as error:
        raise UsageError(str(error)) from error
    picture = picture or output.parent / f"{output.stem}-errors.png"
    sources = [Path(name) for name in (targets, camera, model, *(item.source for item in find_inputs(inputs))) if name]
    _check_outputs(output, picture, sources)

    report = recordings.calibrate(inputs, targets, screen, model=model, camera=camera, mirrored=mirrored)
    with atomic_path(picture) as partial:
        save_report(report, partial)
        report.calibration.save(output)
    for warning in report.warnings:
        typer.echo(f"gazeline: {warning}", err=True)
    typer.echo(f"Mean error on {len(report.checks)} targets, each left out of the fit: {report.calibration.error}")
    typer.echo(f"Wrote {output} and {picture}")


def parse_pair(text: str, option: str, example: str) -> tuple[float, float]:
    """Two numbers, as in 1920x1080, 52,7×29,6 or 960,-20."""
    parts = re.split("[x×*;]", text.lower())
    try:
        first, second = (float(part.replace(",", ".")) for part in (parts if len(parts) > 1 else text.split(",")))
    except ValueError as error:
        raise UsageError(f"{option} takes two numbers, as in {example}, not {text!r}") from error
    return first, second


def _check_outputs(output: Path, picture: Path, sources: list[Path]) -> None:
    from gazeline.calibration.picture import is_report

    if picture.suffix.lower() != ".png" or picture.resolve() == output.resolve():
        raise UsageError(f"{picture}: the picture must be a .png file of its own")
    for path in (output, picture):
        if path.is_dir():
            raise UsageError(f"{path} is a folder")
        # The picture of an earlier run may lie among the photos.
        if is_among(path, sources) and not is_report(path):
            raise UsageError(f"{path} is an input, and would be replaced")
