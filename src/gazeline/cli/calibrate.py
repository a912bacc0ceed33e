"""`gazeline calibrate`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gazeline.errors import UsageError
from gazeline.storage.atomic import atomic_path
from gazeline.storage.identity import is_among

if TYPE_CHECKING:
    from gazeline.geometry.screen import Screen
    from gazeline.procedures.study import Outcome


def calibrate(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Photos, clips, a video, or folders.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE|DIR/", help="The calibration, or one for each participant.")
    ],
    targets: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="x_px, y_px, and source or start_s, end_s. [for DIR/: those beside videos]"),
    ] = None,
    screen_px: Annotated[str | None, typer.Option(metavar="WxH", help="The screen's size in pixels.")] = None,
    screen_mm: Annotated[str | None, typer.Option(metavar="WxH", help="The size of its lit area.")] = None,
    screen_inches: Annotated[
        str | None, typer.Option(metavar="N", help="Or its diagonal. [default: estimated]")
    ] = None,
    lens_px: Annotated[
        str | None, typer.Option(metavar="X,Y", help="Where the lens is. [default: the middle of the top edge]")
    ] = None,
    at_lens: Annotated[bool, typer.Option("--at-lens", help="No screen: everyone looks into the camera.")] = False,
    start_s: Annotated[
        list[float] | None, typer.Option(metavar="S", help="When that look starts. Repeat it if people take turns.")
    ] = None,
    end_s: Annotated[list[float] | None, typer.Option(metavar="S", help="When it ends.")] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="PNG", help="The picture of the errors. [default: FILE-errors.png]")
    ] = None,
    camera: Annotated[Path | None, typer.Option(metavar="FILE", help="An OpenCV or ROS camera file.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A shipped model or an ONNX file.")] = None,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="The recording is a mirror image.")] = False,
) -> None:
    """Fit a person and a screen, so that predict corrects their gaze and can tell where on it they look."""
    from gazeline.batch.places import names_folder

    options: dict[str, Any] = {"model": model, "camera": camera, "mirrored": mirrored}
    if at_lens:
        if targets or screen_px or screen_mm or screen_inches or lens_px or picture or names_folder(output):
            raise UsageError("--at-lens writes one file, and takes no targets, screen or picture")
        _at_lens(inputs, _spans_s(start_s or [], end_s or []), Path(output), options)
        return
    if start_s or end_s:
        raise UsageError("--start-s and --end-s go with --at-lens; targets have their times in their table")
    screen = _screen(screen_px, screen_mm, screen_inches, lens_px)
    if names_folder(output):
        if picture:
            raise UsageError("--picture is for one calibration; in a folder, each gets its own")
        _study(inputs, targets, screen, Path(output), options)
    elif targets:
        _at_targets(inputs, targets, screen, Path(output), picture, options)
    else:
        raise UsageError("give --targets, or --at-lens; for a study with a table beside each video, end -o in /")


def _at_targets(
    inputs: list[str],
    targets: Path,
    screen: "Screen | None",
    output: Path,
    picture: Path | None,
    options: dict[str, Any],
) -> None:
    from gazeline.calibration.picture import save_report
    from gazeline.procedures import recordings

    picture = picture or output.parent / f"{output.stem}-errors.png"
    if picture.suffix.lower() != ".png" or picture.resolve() == output.resolve():
        raise UsageError(f"{picture}: the picture must be a .png file of its own")
    _check_outputs([output, picture], inputs, targets, options["camera"], options["model"])
    report = recordings.calibrate(inputs, targets, screen, **options)
    with atomic_path(picture) as partial:
        save_report(report, partial)
        report.calibration.save(output)
    _warn(*report.warnings)
    typer.echo(f"Mean error on {len(report.checks)} targets, each left out of the fit: {report.calibration.error}")
    typer.echo(f"Wrote {output} and {picture}")


def _at_lens(inputs: list[str], spans_s: list[tuple[float, float]], output: Path, options: dict[str, Any]) -> None:
    from gazeline.procedures.at_lens import calibrate_at_lens

    _check_outputs([output], inputs, options["camera"], options["model"])
    report = calibrate_at_lens(inputs, spans_s, **options)
    report.calibration.save(output)
    _warn(*report.warnings)
    typer.echo("\n".join([*report.people, f"Wrote {output}"]))


def _study(
    inputs: list[str], targets: Path | None, screen: "Screen | None", folder: Path, options: dict[str, Any]
) -> None:
    from gazeline.calibration.fit import list_some
    from gazeline.calibration.matching import OVERVIEW
    from gazeline.procedures.study import calibrate_study

    def report(outcome: "Outcome") -> None:
        _warn(*(f"{outcome.participant}: {line}" for line in (*outcome.warnings, outcome.problem) if line))
        if outcome.calibration:
            typer.echo(f"{outcome.participant}: {outcome.calibration.error} on left-out targets")

    study = calibrate_study(inputs, folder, screen, targets=targets, report=report, **options)
    if study.unmatched:
        _warn(f"no calibration's name, or more than one, is in the path of {list_some(study.unmatched)}")
    failed = f" Failed: {', '.join(one.participant for one in study.failed)}." if study.failed else ""
    done = len(study.outcomes) - len(study.failed)
    typer.echo(f"Calibrated {done} of {len(study.outcomes)} participants.{failed} See {folder / OVERVIEW}")
    if failed:
        raise typer.Exit(1)


def _screen(size_px: str | None, size_mm: str | None, inches: str | None, lens_px: str | None) -> "Screen | None":
    from gazeline.geometry.screen import Screen

    if not size_px:
        if size_mm or inches or lens_px:
            raise UsageError("--screen-mm, --screen-inches and --lens-px need --screen-px")
        return None
    if size_mm and inches:
        raise UsageError("give --screen-mm or --screen-inches, not both")
    if inches and not re.fullmatch(r"\d+([.,]\d*)?", inches):
        raise UsageError(f"--screen-inches takes the diagonal, as in 15.6, not {inches!r}")
    pixels = parse_pair(size_px, "--screen-px", "1920x1080")
    lens = parse_pair(lens_px, "--lens-px", "960,-20") if lens_px else None
    try:
        if size_mm:
            return Screen(pixels, parse_pair(size_mm, "--screen-mm", "527x296"), lens)
        return (
            Screen.from_diagonal(pixels, float(inches.replace(",", ".")), lens)
            if inches
            else Screen.guess(pixels, lens)
        )
    except ValueError as error:
        raise UsageError(str(error)) from error


def _spans_s(starts_s: list[float], ends_s: list[float]) -> list[tuple[float, float]]:
    if len(starts_s) != len(ends_s):
        raise UsageError("each --start-s needs an --end-s")
    return list(zip(starts_s, ends_s, strict=True))


def _warn(*lines: str) -> None:
    for line in lines:
        typer.echo(f"gazeline: {line}", err=True)


def parse_pair(text: str, option: str, example: str) -> tuple[float, float]:
    """Two numbers, as in 1920x1080, 52,7×29,6 or 960,-20."""
    parts = re.split("[x×*;]", text.lower())
    try:
        first, second = (float(part.replace(",", ".")) for part in (parts if len(parts) > 1 else text.split(",")))
    except ValueError as error:
        raise UsageError(f"{option} takes two numbers, as in {example}, not {text!r}") from error
    return first, second


def _check_outputs(outputs: list[Path], inputs: list[str], *other_files: str | Path | None) -> None:
    from gazeline.calibration.picture import is_report
    from gazeline.media.inputs import find_inputs

    sources = [Path(name) for name in (*other_files, *(item.source for item in find_inputs(inputs))) if name]
    for path in outputs:
        if path.is_dir():
            raise UsageError(f"{path} is a folder")
        # The picture of an earlier run may lie among the photos.
        if is_among(path, sources) and not is_report(path):
            raise UsageError(f"{path} is an input, and would be replaced")
