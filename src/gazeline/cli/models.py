"""`gazeline models`."""

import json
import sys
from typing import Annotated

import typer


def models(as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False) -> None:
    """List the models: their size, their cost for one face, and the tags of the shipped weights."""
    from gazeline.estimation.catalogue import list_models

    rows = list_models()
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        print(f"{'name':<26}{'parameters':>12}{'multiply-adds':>15}  {'weights':<9}inputs (channels x height x width)")
        for row in rows:
            inputs = ", ".join(f"{name} {'x'.join(map(str, shape))}" for name, shape in row["inputs"].items())
            counts = f"{_millions(row['parameters'], 3):>12}{_millions(row['multiply_adds'], 0):>15}"
            tag = row["weights"].partition(".")[2] if row["weights"] else "-"
            print(f"{row['name']:<26}{counts}  {tag:<9}{inputs}")
    if any(row["parameters"] is None for row in rows):
        print("Counting and training the models without weights needs the extra 'train'.", file=sys.stderr)


def _millions(count: int | None, decimals: int) -> str:
    return "-" if count is None else f"{count / 1e6:,.{decimals}f} M"
