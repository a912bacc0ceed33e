"""`gazeline crossval`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gazeline.errors import UsageError, require_extra


def crossval(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A YAML file, or a name: finetune, ares-gaze, cadse.")
    ],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A prepared folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For the folds' runs and the report.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE...]", help="Changes to the recipe, such as epochs=10.")
    ] = None,
    protocol: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="k-fold, leave-one-out, split, or a data set's own, which is the default."),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="K", help="The number of folds for k-fold.  [default: 5]")
    ] = None,
    fold: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Run only this fold, counted from 1: one cluster job.")
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(min=1, max=100, metavar="N", help="Train each fold N times. A verdict needs several."),
    ] = None,
    test_on: Annotated[
        list[str] | None,
        typer.Option(metavar="[PROTOCOL=]DIR", help="Train once on DATA and test on this prepared folder. Repeatable."),
    ] = None,
    list_folds: Annotated[bool, typer.Option("--list", help="Print who is in each fold, and train nothing.")] = False,
    examples: Annotated[int, typer.Option(min=0, max=100, metavar="N", help="Best and worst faces in the report.")] = 6,
) -> None:
    """Train and test on every fold of a protocol, and write a report. The same command again does what is missing."""
    require_extra("train")
    from gazeline.datasets.protocols import PROTOCOLS, usual_protocol
    from gazeline.datasets.store import PreparedData
    from gazeline.training.recipe import load_recipe

    loaded, prepared = load_recipe(recipe, overrides or ()), PreparedData(data)
    protocol = protocol or ("k-fold" if folds is not None else usual_protocol(prepared))
    tests = [_split_test_option(option, list(PROTOCOLS)) for option in test_on or ()]
    targets = [output / f"on-{folder.resolve().name}" for _, folder in tests] or [output]
    if len(set(targets)) < len(targets):
        raise UsageError("the folders of --test-on need different names, which name their reports")

    from gazeline.evaluation.output import check_output_folder, summarise, write_evaluation
    from gazeline.evaluation.sources import gather_predictions
    from gazeline.training.crossval import CrossValidation, OtherData, is_first_process

    others = [OtherData(PreparedData(folder), name) for name, folder in tests]
    job = CrossValidation(loaded, prepared, protocol, output, folds, others, seeds)
    if list_folds:
        for number, people in enumerate(job.folds, 1):
            print(f"fold {number}", *(f"  {role}: {' '.join(names)}" for role, names in vars(people).items()), sep="\n")
        return
    for target in targets:
        check_output_folder(target)
    job.run(fold or (), partial(print, file=sys.stderr, flush=True))
    if not is_first_process():
        return
    if unfinished := job.results.unfinished:
        print(f"{output}: the report follows once these folds are done too: {', '.join(map(str, unfinished))}")
        return
    for target, tested in zip(targets, [other.data for other in others] or [prepared], strict=True):
        print(summarise(write_evaluation(gather_predictions([output], tested), target, examples), target))


def _split_test_option(option: str, protocols: list[str]) -> tuple[str | None, Path]:
    protocol, equals, folder = option.partition("=")
    if equals and (protocol in protocols or not Path(option).is_dir()):
        return protocol, Path(folder).expanduser()
    return None, Path(option)
