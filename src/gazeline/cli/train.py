"""`gazeline train`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from gazeline.errors import UsageError, require_extra

Modules = Annotated[
    list[str] | None,
    typer.Option("--module", metavar="FILE.py:NAME", help="Your own module, for a model that was trained with one."),
]


def train(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A YAML file, or a name: finetune, ares-gaze, cadse.")
    ],
    arguments: Annotated[
        list[str],
        typer.Argument(metavar="DATA... [KEY=VALUE...]", help="Prepared folders, and changes such as epochs=10."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="The run's folder.")],
) -> None:
    """Train or fine-tune a model. The same command again resumes an unfinished run."""
    require_extra("train")
    from gazeline.training.recipe import load_recipe

    overrides = [argument for argument in arguments if "=" in argument and not Path(argument).is_dir()]
    folders = [argument for argument in arguments if argument not in overrides]
    if not folders:
        raise UsageError("give at least one prepared folder to train on")
    loaded = load_recipe(recipe, overrides)

    from gazeline.training.fit import fit

    result = fit(loaded, folders, output, _report)
    if os.environ.get("RANK", "0") != "0":  # under torchrun, one process speaks
        return
    error_deg = result.validation_error_deg
    validated = "not validated" if error_deg is None else f"{error_deg:.2f}° on the validation people"
    start = "; no step did better than the start, whose weights are kept" if result.kept_step == 0 else ""
    print(f"{output}: kept step {result.kept_step} of {result.step}, {validated}{start}")


def _report(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
