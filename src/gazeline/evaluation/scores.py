"""The scores of predictions as plain data: what results.json holds. Fields with defaults are absent from 0.2.0's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from gazeline import __version__
from gazeline.datasets.store import PreparedData
from gazeline.evaluation import metrics
from gazeline.evaluation.groups import GroupError, groupings
from gazeline.evaluation.metrics import AngleFit, BrightnessBin, Coverage, HeadPoseBin, PersonError
from gazeline.evaluation.predictions import Answers, Origin, Predictions
from gazeline.evaluation.published import Published, departure, published_figures
from gazeline.evaluation.verdicts import Interval, mean_interval, verdict
from gazeline.geometry.angles import angle_between_deg, angles_from_vector, vector_from_angles
from gazeline.training.folds import data_digest

_FACES_AT_ONCE = 128


@dataclass(frozen=True)
class ModelScore:
    """Each sample's error is its mean over the seeds. `seeds_deg` is each seed's own headline error."""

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
    over_samples: Interval | None = None
    seeds_deg: list[float] = field(default_factory=list)
    pitch: AngleFit | None = None
    yaw: AngleFit | None = None
    coverage: Coverage | None = None
    columns: dict[str, list[GroupError]] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)


@dataclass(frozen=True)
class Difference:
    """A model's error minus the baseline's on the same samples: negative is better."""

    name: str
    baseline: str
    over_people: Interval
    people_improved: int
    head_pose: list[HeadPoseBin]
    over_samples: Interval | None = None
    verdict: str = ""
    differs_in: list[str] | None = None


@dataclass(frozen=True)
class ConstantGuess:
    """The error of always answering the mean of the scored labels."""

    pitch_deg: float
    yaw_deg: float
    over_people: Interval
    over_samples: Interval


@dataclass(frozen=True)
class Scores:
    """Without labels there are no `models`. `unlike_published` says why the papers' figures are not comparable.

    `headline` is "people" or "samples": the mean that comes first, and that verdicts rest on.
    """

    data: str
    protocol: str | None
    trained_on: str | None
    samples: int
    models: list[ModelScore]
    differences: list[Difference]
    published: list[Published]
    unlike_published: str | None
    notes: list[str]
    headline: str = "people"
    units: str = "people"
    constant_guess: ConstantGuess | None = None
    data_digest: str | None = None
    release: str | None = None

    def main(self, part: ModelScore | Difference | ConstantGuess) -> Interval:
        return part.over_samples if self.headline == "samples" and part.over_samples else part.over_people


def score(predictions: Predictions, by: Sequence[str] = ()) -> Scores:
    data, shut = predictions.data, predictions.data.shut[predictions.rows]
    scored = data.labelled[predictions.rows] & ~shut
    rows = predictions.rows[scored]
    blinks = [f"Samples with both eyes shut are not scored: {shut.sum():,}."] if shut.any() else []
    published = published_figures(predictions.protocol if predictions.cross_validated else None, predictions.trained_on)
    people = len(np.unique(data.columns["subject"][rows]))
    unlike = departure(published[0], people, len(rows), data.gaze_frame) if published else None
    # Gaze360 names no people, and every paper gives its mean over samples.
    headline, units = ("samples", "recordings") if data.dataset == "gaze360" else ("people", "people")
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
        headline=headline,
        units=units,
        data_digest=data_digest(data),
        release=__version__,
    )
    if not len(rows):
        return scores
    scorer = _Scorer(data, rows, by, headline == "samples")
    comparable = {} if unlike else {figure.model: figure.error_deg for figure in reversed(published)}
    sides = [
        (replace(model, gaze_norm=model.gaze_norm[:, scored], claimed_deg=model.claimed_deg[:, scored]), deg[:, scored])
        for model, deg in zip(predictions.models, predictions.errors_deg, strict=True)
    ]
    return replace(
        scores,
        models=[scorer.model(model, deg, comparable.get(model.architecture or "")) for model, deg in sides],
        differences=[scorer.difference(*side, *sides[0]) for side in sides[1:]],
        constant_guess=scorer.constant_guess(),
    )


class _Scorer:
    """The scored samples, divided once for all models. Errors are (seeds, N)."""

    def __init__(self, data: PreparedData, rows: np.ndarray, by: Sequence[str], over_samples: bool) -> None:
        self.subjects, self.truth, self.head = data.columns["subject"][rows], data.gaze_norm[rows], data.head_norm[rows]
        _, self.person_of, self.counts = np.unique(self.subjects, return_inverse=True, return_counts=True)
        self.groupings, self.brightness = groupings(data, rows, by), mean_grey_levels(data, rows)
        self.over_samples = over_samples

    def model(self, answers: Answers, errors_deg: np.ndarray, published_deg: float | None) -> ModelScore:
        error_deg, by_person = errors_deg.mean(0), self._by_person(errors_deg)
        bins = metrics.error_by_brightness(self.brightness, error_deg)
        line = metrics.brightness_line(bins)
        angles = zip(angles_from_vector(self.truth), angles_from_vector(answers.gaze_norm), strict=True)
        pitch, yaw = (metrics.fit_angle(np.degrees(true), np.degrees(said), error_deg) for true, said in angles)
        return ModelScore(
            answers.name,
            answers.architecture,
            mean_error_deg=float(error_deg.mean()),
            median_error_deg=float(np.median(errors_deg)),
            over_people=mean_interval(by_person),
            published_deg=published_deg,
            people=metrics.error_by_person(self.subjects, error_deg),
            head_pose=metrics.error_by_head_pose(self.head, error_deg),
            brightness=bins,
            brightness_slope_deg_per_level=line[0] if line else None,
            over_samples=mean_interval(by_person, weights=self.counts),
            seeds_deg=(errors_deg if self.over_samples else by_person).mean(1).tolist(),
            pitch=pitch,
            yaw=yaw,
            coverage=metrics.coverage(answers.claimed_deg, errors_deg),
            columns={name: grouping.errors(error_deg) for name, grouping in self.groupings.items()},
            origin=answers.origin,
        )

    def difference(self, model: Answers, errors_deg: np.ndarray, base: Answers, base_deg: np.ndarray) -> Difference:
        ours, theirs = self._by_person(errors_deg), self._by_person(base_deg)
        over_people, over_samples = mean_interval(ours, theirs), mean_interval(ours, theirs, self.counts)
        return Difference(
            model.name,
            base.name,
            over_people,
            int((ours.mean(0) < theirs.mean(0)).sum()),
            metrics.error_by_head_pose(self.head, errors_deg.mean(0) - base_deg.mean(0)),
            over_samples,
            verdict(over_samples if self.over_samples else over_people, model.origin, base.origin),
            model.origin.differences(base.origin),
        )

    def constant_guess(self) -> ConstantGuess:
        pitch, yaw = angles_from_vector(self.truth.mean(0))
        by_person = self._by_person(angle_between_deg(vector_from_angles(pitch, yaw), self.truth)[None])
        intervals = mean_interval(by_person), mean_interval(by_person, weights=self.counts)
        return ConstantGuess(float(np.degrees(pitch)), float(np.degrees(yaw)), *intervals)

    def _by_person(self, errors_deg: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(self.person_of, errors) for errors in errors_deg]) / self.counts


def mean_grey_levels(data: PreparedData, rows: np.ndarray) -> np.ndarray:
    """Each normalised face's brightness, 0 to 255."""
    return np.array(
        [
            cv2.mean(face if data.grey else cv2.cvtColor(face, cv2.COLOR_RGB2GRAY))[0]
            for start in range(0, len(rows), _FACES_AT_ONCE)
            for face in data.faces(rows[start : start + _FACES_AT_ONCE])
        ]
    )
