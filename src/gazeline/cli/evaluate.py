"""`gazeline evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from gazeline.cli.train import Modules


def evaluate(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL...",
            help="Folders of crossval or train, ONNX files, shipped names, or CSV files with source, pitch_deg and "
            "yaw_deg. The others are compared with the first.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For report.html, results.json and predictions.csv.")
    ],
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The prepared folder to test on. A crossval folder knows its own."),
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help="Score only this protocol's test samples.")
    ] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Also score people whom a model trained or validated on.")
    ] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Divide the error by this column of samples.csv. Default: your own."),
    ] = None,
    module: Modules = None,
    examples: Annotated[int, typer.Option(min=0, max=100, metavar="N", help="Best and worst faces in the report.")] = 6,
    device: Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda or mps.")] = "auto",
) -> None:
    """Score models on people they have not seen, and write a report."""
    from gazeline.datasets.store import PreparedData
    from gazeline.evaluation.groups import column_names
    from gazeline.evaluation.output import check_output_folder, summarise, write_evaluation
    from gazeline.evaluation.sources import gather_predictions, tested_data

    check_output_folder(output)
    prepared = PreparedData(data) if data else tested_data(models)
    columns = column_names(prepared, by or ())
    predictions = gather_predictions(models, prepared, protocol, device, include_seen, module or ())
    print(summarise(write_evaluation(predictions, output, examples, columns), output))
