"""`gazeline synthesize`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gazeline.errors import UsageError, require_extra


def synthesize(
    portraits: Annotated[Path, typer.Argument(help="A folder of photos; those that look into the lens are used.")],
    count: Annotated[int, typer.Option("-n", "--count", min=1, max=10_000_000, help="How many faces to render.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same images.")] = 0,
    prepared: Annotated[bool, typer.Option("--prepared", help="Write normalised faces, ready to train on.")] = False,
    grey: Annotated[bool, typer.Option("--grey", help="With --prepared: store grey faces, a third the size.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. [default: one a core]")] = None,
    model: Annotated[str | None, typer.Option(help="The model that judges who looks into the lens.")] = None,
    choose: Annotated[bool, typer.Option(help="With --no-choose, every photo is trusted to look there.")] = True,
) -> None:
    """Render faces with exactly known gaze from portraits."""
    require_extra("train")
    if grey and not prepared:
        raise UsageError("--grey goes with --prepared")
    from gazeline.datasets.writer import SKIPPED_TABLE
    from gazeline.synthesis import dataset

    used, skips, failures = dataset.synthesize(portraits, count, output, seed, prepared, grey, workers, model, choose)
    for failure in failures:
        print(f"gazeline: {failure}", file=sys.stderr)
    others = f"; {output / SKIPPED_TABLE} says why not the other {len(skips):,}" if skips else ""
    print(f"Rendered {count:,} faces into {output}, from {used:,} of the photos{others}", file=sys.stderr)
    raise typer.Exit(1 if failures else 0)
