"""What every reader hands to the writer, already in the project's axes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gazeline.geometry.normalization import FaceView, Normalization

Cell = str | int | float
JOB_SAMPLES = 250  # what a killed run loses per worker


@dataclass(frozen=True, eq=False)
class Sample:
    """One normalised face. Vectors are in the normalised camera's frame, and None where the data set has none."""

    face: np.ndarray  # uint8, (S, S, 3) RGB or (S, S) grey
    eyes_px: np.ndarray  # (2, 2): the person's right eye, then their left
    gaze_norm: np.ndarray | None
    head_norm: np.ndarray | None  # along which the face points
    subject: str
    source: str
    extra: Mapping[str, Cell] = field(default_factory=dict)  # further columns of samples.csv

    @classmethod
    def from_frame(
        cls,
        image: np.ndarray,
        view: FaceView,
        gaze_cam: np.ndarray | None,
        cam_from_head: np.ndarray,
        subject: str,
        source: str,
        extra: Mapping[str, Cell] | None = None,
    ) -> "Sample":
        """Cut the face from a whole frame and turn the labels with it."""
        gaze_norm = None if gaze_cam is None else view.gaze_to_norm(gaze_cam)
        head_norm = view.norm_from_cam @ -cam_from_head[:, 2]
        return cls(view.warp(image), view.eyes_px, gaze_norm, head_norm, subject, source, extra or {})


@dataclass(frozen=True)
class Skip:
    """Samples left out. Reasons are counted, so they name no file."""

    reason: str
    source: str
    count: int = 1


@dataclass(frozen=True)
class Job:
    """The work for one shard. It is done again only if `read`'s arguments or one of the `inputs` have changed."""

    read: Callable[[], Iterable[Sample | Skip]]  # a functools.partial of a module-level function
    count: int  # samples expected, for the progress bar
    inputs: Sequence[str | Path] = ()


@dataclass(frozen=True)
class Plan:
    """A data set, ready to be written. Samples keep the order of the jobs."""

    dataset: str  # its name, by which protocols and published figures are found
    jobs: Sequence[Job]
    normalization: Normalization = field(default_factory=Normalization)
    grey: bool = False
    skips: Sequence[Skip] = ()  # those known from the label files alone
    notes: Sequence[str] = ()  # what users of the result must know
    gaze_frame: str = "camera"  # or "head", where the labels are relative to the head
