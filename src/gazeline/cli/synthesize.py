"""`gazeline synthesize`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gazeline.errors import UsageError, require_extra


def synthesize(
    portraits: Annotated[Path, typer.Argument(help="A folder of frontal portraits of people who look at the lens.")],
    count: Annotated[int, typer.Option("-n", "--count", min=1, max=10_000_000, help="How many faces to render.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same images.")] = 0,
    prepared: Annotated[bool, typer.Option("--prepared", help="Write normalised faces, ready to train on.")] = False,
    grey: Annotated[bool, typer.Option("--grey", help="With --prepared: store grey faces, a third the size.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. [default: one a core]")] = None,
) -> None:
    """Render faces with exactly known gaze from portraits."""
    require_extra("train")
    if grey and not prepared:
        raise UsageError("--grey goes with --prepared")
    from gazeline.synthesis import dataset

    failures = dataset.synthesize(portraits, count, output, seed, prepared, grey, workers)
    for failure in failures:
        print(f"gazeline: {failure}", file=sys.stderr)
    print(f"Rendered {count} faces into {output}", file=sys.stderr)
    raise typer.Exit(1 if failures else 0)
