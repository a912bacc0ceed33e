"""Predictions on a prepared data set, and their scores as plain data: what results.json holds."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from gazeline.datasets.store import PreparedData
from gazeline.evaluation import metrics
from gazeline.evaluation.metrics import BrightnessBin, HeadPoseBin, Interval, PersonError
from gazeline.evaluation.published import Published, departure, published_figures
from gazeline.geometry.angles import angle_between_deg

_FACES_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Predictions:
    """Several models' (models, N, 3) gaze on the same N rows of one data set. The first model is the baseline.

    `architectures` holds the name under which a paper's figure may stand beside each model, or None. `trained_on` is
    the training set's protocol where that is another data set. `cross_validated` says that training followed it too.
    """

    data: PreparedData
    rows: np.ndarray
    gaze_norm: np.ndarray
    names: tuple[str, ...]
    architectures: tuple[str | None, ...]
    protocol: str | None = None
    trained_on: str | None = None
    cross_validated: bool = False
    notes: tuple[str, ...] = ()

    @property
    def error_deg(self) -> np.ndarray:
        """(models, N); NaN where the data set has no label, or both eyes are shut."""
        error_deg = angle_between_deg(self.gaze_norm, self.data.gaze_norm[self.rows])
        return np.where(self.data.shut[self.rows], np.nan, error_deg)


@dataclass(frozen=True)
class ModelScore:
    name: str
    architecture: str | None
    mean_error_deg: float
    median_error_deg: float
    over_people: Interval
    published_deg: float | None
    people: list[PersonError]
    head_pose: list[HeadPoseBin]
    brightness: list[BrightnessBin]
    brightness_slope_deg_per_level: float | None


@dataclass(frozen=True)
class Difference:
    """A model's error minus the baseline's on the same samples: negative is better."""

    name: str
    baseline: str
    over_people: Interval
    people_improved: int
    head_pose: list[HeadPoseBin]


@dataclass(frozen=True)
class Scores:
    """Without labels there are no `models`. `unlike_published` says why the papers' figures are not comparable."""

    data: str
    protocol: str | None
    trained_on: str | None
    samples: int
    models: list[ModelScore]
    differences: list[Difference]
    published: list[Published]
    unlike_published: str | None
    notes: list[str]


def score(predictions: Predictions) -> Scores:
    data = predictions.data
    labelled, shut = data.labelled[predictions.rows], data.shut[predictions.rows]
    rows, errors = predictions.rows[labelled & ~shut], predictions.error_deg[:, labelled & ~shut]
    blinks = [f"Samples with both eyes shut are not scored: {shut.sum():,}."] if shut.any() else []
    subjects, head_norm = data.columns["subject"][rows], data.head_norm[rows]
    protocol = predictions.protocol if predictions.cross_validated else None
    published = published_figures(protocol, predictions.trained_on)
    unlike = departure(published[0], len(np.unique(subjects)), len(rows), data.gaze_frame) if published else None
    comparable: dict[str | None, float] = {} if unlike else {figure.model: figure.error_deg for figure in published}
    scores = Scores(
        data.folder.resolve().name,
        predictions.protocol,
        predictions.trained_on,
        len(rows),
        models=[],
        differences=[],
        published=published,
        unlike_published=unlike,
        notes=[*predictions.notes, *blinks, *data.notes],
    )
    if not len(rows):
        return scores
    brightness = mean_grey_levels(data, rows)
    for name, architecture, error_deg in zip(predictions.names, predictions.architectures, errors, strict=True):
        people = metrics.error_by_person(subjects, error_deg)
        bins = metrics.error_by_brightness(brightness, error_deg)
        line = metrics.brightness_line(bins)
        scores.models.append(
            ModelScore(
                name,
                architecture,
                mean_error_deg=float(error_deg.mean()),
                median_error_deg=float(np.median(error_deg)),
                over_people=_over(people),
                published_deg=comparable.get(architecture),
                people=people,
                head_pose=metrics.error_by_head_pose(head_norm, error_deg),
                brightness=bins,
                brightness_slope_deg_per_level=line[0] if line else None,
            )
        )
    for name, change_deg in zip(predictions.names[1:], errors[1:] - errors[0], strict=True):
        people = metrics.error_by_person(subjects, change_deg)
        improved = sum(person.error_deg < 0 for person in people)
        by_pose = metrics.error_by_head_pose(head_norm, change_deg)
        scores.differences.append(Difference(name, predictions.names[0], _over(people), improved, by_pose))
    return scores


def mean_grey_levels(data: PreparedData, rows: np.ndarray) -> np.ndarray:
    """Each normalised face's brightness, 0 to 255."""
    return np.array(
        [
            cv2.mean(face if data.grey else cv2.cvtColor(face, cv2.COLOR_RGB2GRAY))[0]
            for start in range(0, len(rows), _FACES_AT_ONCE)
            for face in data.faces(rows[start : start + _FACES_AT_ONCE])
        ]
    )


def _over(people: Sequence[PersonError]) -> Interval:
    return metrics.interval_over_people([person.error_deg for person in people])
