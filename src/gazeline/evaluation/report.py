"""Filling reports/templates/evaluation.html."""

import base64
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from gazeline.datasets.protocols import PROTOCOLS
from gazeline.datasets.store import PreparedData
from gazeline.evaluation import charts
from gazeline.evaluation.predictions import Origin, Predictions
from gazeline.evaluation.published import PUBLISHED_SIZES
from gazeline.evaluation.scores import Scores
from gazeline.media.drawing import PALETTE, draw_arrow
from gazeline.models.settings import flattened
from gazeline.reports.page import render_page

_PREDICTED, _TRUE = PALETTE[2], PALETTE[1]
_FACE_PX = 224


class _Example(NamedTuple):
    jpeg_base64: str
    error_deg: float
    subject: str
    source: str


def render_report(predictions: Predictions, scores: Scores, examples: int) -> str:
    """`examples` is how many of the best faces, and of the worst, to show for each model."""
    origins = [model.origin for model in scores.models]
    recipes = {model.name: flattened(model.origin.recipe) for model in scores.models if model.origin.recipe}
    keys = dict.fromkeys(key for recipe in recipes.values() for key in recipe)
    protocol = PROTOCOLS.get(scores.protocol or "")
    return render_page(
        "evaluation.html",
        title=f"Gaze error on {scores.data}",
        scores=scores,
        protocol_summary=protocol and protocol.summary,
        charts=charts,
        facts=[(model.name, _facts(origin)) for model, origin in zip(scores.models, origins, strict=True)],
        recipe_names=list(recipes),
        recipe_rows=[(key, [_spelt(recipe.get(key)) for recipe in recipes.values()]) for key in keys],
        examples=list(_examples(predictions, examples)) if examples else [],
        arrows={"True gaze": f"rgb{_TRUE}", "Predicted gaze": f"rgb{_PREDICTED}"},
        sizes=PUBLISHED_SIZES if any(figure.model == "gazetr-hybrid" for figure in scores.published) else {},
    )


def _facts(origin: Origin) -> dict[str, str]:
    facts = {
        "From": f"a {origin.kind}",
        "Made by": origin.release and f"gazeline {origin.release}",
        "Parameters": origin.parameters and f"{origin.parameters:,}",
        "Seeds": ", ".join(map(str, origin.seeds)),
        "Folds": len(origin.folds),
        "Training data": origin.training_data,
        "SHA-256": origin.sha256,
        "SHA-256 of init": origin.init_sha256,
        "SHA-256 of the module": origin.code_sha256,
    }
    return {label: str(value) for label, value in facts.items() if value}


def _spelt(value: Any) -> str:
    """As in a recipe."""
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _examples(predictions: Predictions, count: int) -> Iterator[tuple[str, list[_Example]]]:
    """Of each model's first seed."""
    for model, (error_deg, *_) in zip(predictions.models, predictions.errors_deg, strict=True):
        order = np.argsort(error_deg, kind="stable")[: np.isfinite(error_deg).sum()]
        for title, chosen in (("best", order[:count]), ("worst", order[::-1][:count])):
            picks = zip(predictions.rows[chosen], model.gaze_norm[0, chosen], error_deg[chosen], strict=True)
            yield f"{model.name}: {title}", [_example(predictions.data, *pick) for pick in picks]


def _example(data: PreparedData, row: int, gaze_norm: np.ndarray, error_deg: float) -> _Example:
    face = cv2.resize(data.faces([row])[0], (_FACE_PX, _FACE_PX), interpolation=cv2.INTER_AREA)
    face = cv2.cvtColor(face, cv2.COLOR_GRAY2RGB) if data.grey else face
    # Between the eyes, where they hide the least, and side by side, so that equal arrows both show.
    start_px = data.eyes_px[row].mean(0) * _FACE_PX / data.normalization.size_px
    for direction, colour, shift_px in ((data.gaze_norm[row], _TRUE, -5), (gaze_norm, _PREDICTED, 5)):
        draw_arrow(face, start_px + shift_px, direction, 0.75 * _FACE_PX, colour)
    jpeg = cv2.imencode(".jpg", face[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()
    return _Example(
        base64.b64encode(jpeg).decode(), error_deg, data.columns["subject"][row], data.columns["source"][row]
    )
