"""`gazeline augment`."""

from pathlib import Path
from typing import Annotated

import typer

from gazeline.errors import require_extra


def augment(
    data: Annotated[Path, typer.Argument(help="A prepared folder of real faces with labels.")],
    count: Annotated[int, typer.Option("-n", "--count", min=1, max=10_000_000, help="How many copies in all.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same images.")] = 0,
    grey: Annotated[bool, typer.Option("--grey", help="Store grey faces, in a third of the space.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. [default: one a core]")] = None,
) -> None:
    """Make varied copies of labelled faces: other cameras, turned eyes, blinks and covered eyes."""
    require_extra("train")
    from gazeline.datasets.writer import CONTACT_SHEET
    from gazeline.synthesis.augmented import augment_faces

    copies = augment_faces(data, count, output, seed, grey, workers)
    typer.echo(f"Wrote {len(copies):,} faces into {output}. Check the arrows in {output / CONTACT_SHEET}.")
