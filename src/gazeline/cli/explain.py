"""`gazeline explain`."""

from pathlib import Path
from typing import Annotated

import typer

from gazeline.cli.train import Modules
from gazeline.errors import UsageError, require_extra
from gazeline.storage.identity import is_among

_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def explain(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A photo or a prepared folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PICTURE", help="A .png, .jpg, .svg or .pdf file.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A shipped name, a run or a .safetensors file. Repeat it to set their heads side by side."),
    ] = None,
    index: Annotated[int, typer.Option(help="Which sample, or which face by size, from 0.")] = 0,
    layer: Annotated[int, typer.Option(help="Which attention layer, from 1; -1 is the last.")] = 1,
    head: Annotated[int | None, typer.Option(help="The head to overlay, from 1. Default: the mean of all.")] = None,
    query: Annotated[
        str | None, typer.Option(metavar="X,Y", help="Show one position's attention; 0.5,0.5 is the crop's middle.")
    ] = None,
    module: Modules = None,
) -> None:
    """Draw where a model attends: each head's map, and the overlay on the face."""
    if output.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"{output}: the output must end in {', '.join(_SUFFIXES)}")
    if is_among(output, [source]):
        raise UsageError(f"{output}: is the input; choose another output")
    if model and model[1:] and head is not None:
        raise UsageError("--head is for one model; several are drawn with all their heads")
    query_xy = None if query is None else _parse_query(query)
    require_extra("train")
    from gazeline.evaluation.attention import explain_face
    from gazeline.evaluation.attention_figure import find_subject, write_comparison, write_figure
    from gazeline.models.registry import DEFAULT_MODEL
    from gazeline.models.weights import load_model

    explanations = {}
    for name in model or [DEFAULT_MODEL]:
        network = load_model(name, module)
        subject = find_subject(source, index, network.spec.crop.normalization)
        explanations[name] = explain_face(network, subject.image, subject.eyes_px, layer, query_xy)
    if len(explanations) > 1:
        write_comparison(output, explanations)
    else:
        write_figure(output, subject, explanations[name], head)


def _parse_query(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError as error:
        raise UsageError(f"--query takes two numbers such as 0.3,0.4, not '{text}'") from error
    return x, y
