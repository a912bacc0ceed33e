"""`gazeline prepare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from gazeline.errors import require_extra

_FORMATS = (
    "mpiifacegaze, mpiifacegaze-normalized, eyediap, gaze360, rt-gene, eth-xgaze, columbia, gazehub, csv, "
    "or photos for a folder without labels."
)


def prepare(
    format: Annotated[str, typer.Argument(help=_FORMATS)],
    raw: Annotated[Path, typer.Argument(help="The data set's folder as downloaded; for csv, the table or its folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    normalization: Annotated[
        Literal["virtual", "affine"], typer.Option(help="The virtual camera of Zhang 2018, or ARes-gaze's affine crop.")
    ] = "virtual",
    size: Annotated[int, typer.Option(help="Side of the stored faces, in pixels.")] = 224,
    grey: Annotated[bool, typer.Option("--grey", help="Store grey faces, in a third of the space.")] = False,
    scaled: Annotated[bool, typer.Option("--scaled", help="Scale the gaze with the distance (Sugano 2014).")] = False,
    camera: Annotated[
        Path | None, typer.Option(help="csv and photos: the camera file, if not camera.yaml beside the table.")
    ] = None,
    every: Annotated[int, typer.Option(help="eyediap: take one frame in this many.")] = 5,
    keep_blinks: Annotated[
        bool, typer.Option("--keep-blinks", help="eyediap: keep frames marked as blinking or looking away.")
    ] = False,
    head_relative: Annotated[
        bool, typer.Option("--head-relative", help="rt-gene: keep gaze relative to the head, as its benchmark does.")
    ] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes; by default one a core, up to 8.")] = None,
) -> None:
    """Turn a gaze data set into normalised faces and labels for train, crossval and evaluate."""
    require_extra("train")
    from gazeline.datasets import prepare as library
    from gazeline.datasets.readers.options import PrepareOptions
    from gazeline.datasets.writer import CONTACT_SHEET, DISTRIBUTIONS, SKIPPED_TABLE

    options = PrepareOptions(normalization, size, grey, scaled, camera, every, keep_blinks, head_relative)
    data = library.prepare(format, raw, output, options, workers)
    people = len(set(data.columns["subject"].tolist()))
    samples = "1 sample" if len(data) == 1 else f"{len(data):,} samples"
    lines = [f"Prepared {samples} of {'1 person' if people == 1 else f'{people} people'} in {output}."]
    if data.skipped:
        lines.append(f"Skipped {sum(data.skipped.values()):,}, listed in {output / SKIPPED_TABLE}:")
        lines += [f"{count:>9,}  {reason}" for reason, count in data.skipped.items()]
    lines += [*data.notes, f"Check the arrows in {output / CONTACT_SHEET} and the ranges in {output / DISTRIBUTIONS}."]
    typer.echo("\n".join(lines))
