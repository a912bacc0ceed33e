"""`gazeline label`."""

from pathlib import Path
from typing import Annotated

import typer

from gazeline.errors import require_extra

_TEACHER = (
    "A gazeline model, Intel's gaze-estimation-adas-0002.xml, MediaPipe's face_landmarker.task, or a pretrained "
    "network such as facebook/dinov2-small. Repeat it for several. [default: the default model]"
)


def label(
    data: Annotated[Path, typer.Argument(help="A prepared folder, as from `gazeline prepare photos`.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    teacher: Annotated[list[str] | None, typer.Option(help=_TEACHER)] = None,
    examples: Annotated[
        list[Path] | None, typer.Option(help="A prepared folder whose labels a pretrained network learns first.")
    ] = None,
    snapshots: Annotated[
        bool, typer.Option("--snapshots", help="Many of these people look into the lens. Not for people at a screen.")
    ] = False,
    down_gain: Annotated[float, typer.Option(min=1, max=3, help="Stretch the teachers' looks down.")] = 1.0,
    grey: Annotated[bool, typer.Option("--grey", help="Store grey faces, in a third of the space.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. [default: one a core]")] = None,
) -> None:
    """Label the gaze, lids and head of prepared faces with teacher networks, to train on."""
    require_extra("train")
    import numpy as np

    from gazeline.datasets.writer import CONTACT_SHEET
    from gazeline.labelling.label import label_faces
    from gazeline.models.registry import DEFAULT_MODEL

    teachers = teacher or [DEFAULT_MODEL]
    labelled = label_faces(data, output, teachers, examples or (), snapshots, down_gain, grey, workers)
    typer.echo(
        f"Labelled the gaze of {(labelled.labelled & ~labelled.shut).sum():,} of {len(labelled):,} faces in {output}; "
        f"{labelled.shut.sum():,} have shut eyes. The labels are likely "
        f"{np.nanmedian(labelled.label_error_deg):.1f}° off. Check the arrows in {output / CONTACT_SHEET}."
    )
