"""`gazeline export`."""

from pathlib import Path
from typing import Annotated

import typer

from gazeline.cli.train import Modules
from gazeline.errors import UsageError, require_extra
from gazeline.storage.identity import is_among


def export(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A run's folder, a .safetensors file or a name.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.onnx", help="For `predict --model`.")],
    data: Annotated[Path | None, typer.Option(help="A prepared folder, on which to check the file.")] = None,
    int8: Annotated[bool, typer.Option("--int8", help="Quantise on --data: faster, and a little less exact.")] = False,
    name: Annotated[str | None, typer.Option(help="The name stored in the file.")] = None,
    error_scale: Annotated[float | None, typer.Option(help="Multiply the learned error_deg by this.")] = None,
    weights: Annotated[
        bool, typer.Option("--weights", help="Also write FILE.safetensors in half precision, to fine-tune or explain.")
    ] = False,
    module: Modules = None,
    untrained: Annotated[
        bool, typer.Option("--untrained", help="Give a named model random weights, to time it.")
    ] = False,
) -> None:
    """Write a trained model as ONNX, with its crop settings inside."""
    if output.suffix.lower() != ".onnx":
        raise UsageError(f"{output}: the output must end in .onnx")
    if error_scale is not None and not 0 < error_scale < float("inf"):
        raise UsageError("--error-scale must be positive")
    require_extra("train")
    from dataclasses import replace

    from gazeline.datasets.store import PreparedData
    from gazeline.models.network import create_model
    from gazeline.models.resolve import model_path
    from gazeline.models.weights import load_model, save_model
    from gazeline.training.export import export_onnx

    beside = output.with_suffix(".safetensors")
    inputs = [] if untrained else [model_path(model, trainable=True), Path(model)]
    for target in (output, beside) if weights else (output,):
        if is_among(target, inputs):
            raise UsageError(f"{target}: is the input; choose another output")
    if not weights and beside.exists() and not is_among(beside, inputs):
        # Training and explain take these weights for the ONNX file's.
        raise UsageError(f"{beside}: would not match the new {output.name}; add --weights, or choose another output")
    network = create_model(model) if untrained else load_model(model, module)
    spec = network.spec
    network.spec = replace(spec, name=name or spec.name, error_scale=error_scale or spec.error_scale)

    drift = export_onnx(network, output, PreparedData(data) if data else None, int8)
    if weights:
        save_model(beside, network.spec, network.state_dict(), half=True)
    size_mb = output.stat().st_size / 1e6
    print(f"{output}: {size_mb:.1f} MB, {drift.mean_deg:.4f}° from PyTorch (at most {drift.max_deg:.4f}°)")
