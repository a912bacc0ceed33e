"""One HTML page that needs no other file, no network and no script."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

import cv2
import numpy as np

from gazeline.datasets.protocols import PROTOCOLS
from gazeline.evaluation import charts
from gazeline.evaluation.metrics import HeadPoseBin
from gazeline.evaluation.scores import Difference, Predictions, Scores
from gazeline.media.drawing import PALETTE, draw_arrow

_PREDICTED, _TRUE = PALETTE[2], PALETTE[1]
_FACE_PX = 224
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def render_report(predictions: Predictions, scores: Scores, examples: int) -> str:
    """`examples` is how many of the best faces, and of the worst, to show for each model."""
    sections = (
        _summary(scores),
        _people(scores),
        _head_pose(scores),
        _brightness(scores),
        _examples(predictions, examples),
        _published(scores),
    )
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    title = escape(f"Gaze error on {scores.data}")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{style}</style></head>\n<body><h1>{title}</h1>\n"
        + "\n".join(sections)
        + "\n</body></html>\n"
    )


def verdict(difference: Difference) -> str:
    interval = difference.over_people
    if interval.people < 2:
        return "one person cannot tell"
    return "within noise" if not interval.excludes_zero else "better" if interval.mean_deg < 0 else "worse"


def _summary(scores: Scores) -> str:
    facts = [f"{scores.samples:,} samples of {len(scores.models[0].people)} people."]
    if scores.protocol in PROTOCOLS:
        facts.append(f"Protocol {scores.protocol}: {PROTOCOLS[scores.protocol].summary}.")
    if scores.trained_on:
        facts.append(f"Trained on another data set, under {scores.trained_on}.")
    header = ["Model", "Mean over people<br>[95% interval]", "Mean over<br>samples", "Median"]
    rows = [
        [
            _key(index, model.name),
            f"<b>{model.over_people.text()}</b>",
            f"{model.mean_error_deg:.2f}°",
            f"{model.median_error_deg:.2f}°",
        ]
        for index, model in enumerate(scores.models)
    ]
    if any(model.published_deg is not None for model in scores.models):
        header.append("Published")
        for row, model in zip(rows, scores.models, strict=True):
            row.append("" if model.published_deg is None else f"{model.published_deg:.2f}°")
    notes = "".join(f'<p class="note">{escape(note)}</p>' for note in scores.notes)
    return f"<p>{escape(' '.join(facts))}</p>{notes}{_table(header, rows)}{_differences(scores)}"


def _differences(scores: Scores) -> str:
    if not scores.differences:
        return ""
    rows = [
        [
            _key(index, part.name),
            part.over_people.text(signed=True),
            f"{part.people_improved} of {part.over_people.people}",
            verdict(part),
        ]
        for index, part in enumerate(scores.differences, 1)
    ]
    return f"<h3>Against {escape(scores.models[0].name)}</h3>" + _table(
        ["Model", "Paired difference [95% interval]", "People improved", "Verdict"], rows
    )


def _people(scores: Scores) -> str:
    names, people = [model.name for model in scores.models], [model.people for model in scores.models]
    rows = [
        [escape(person[0].subject), f"{person[0].samples:,}", *(f"{model.error_deg:.2f}°" for model in person)]
        for person in zip(*people, strict=True)
    ]
    table = _table(["Person", "Samples", *map(escape, names)], rows)
    return (
        f"<h2>By person</h2>{_legend(names)}{charts.people_chart(names, people)}"
        f"<details><summary>As a table</summary>{table}</details>"
    )


def _head_pose(scores: Scores) -> str:
    if not scores.models[0].head_pose:
        return "<h2>By head pose</h2><p>These samples have no head pose.</p>"
    text = (
        "<h2>By head pose</h2><p>Mean error in degrees, in 0.2 rad cells named by their centre. Positive pitch is up, "
        f"positive yaw is the person's right. Faint cells hold fewer than {charts.FEW_SAMPLES} samples.</p>"
    )
    text += _maps({model.name: model.head_pose for model in scores.models}, signed=False)
    if scores.differences:
        text += f"<h3>Difference from {escape(scores.models[0].name)}</h3><p>Blue is better, red is worse.</p>"
        text += _maps({part.name: part.head_pose for part in scores.differences}, signed=True)
    return text


def _maps(bins_by_name: dict[str, list[HeadPoseBin]], signed: bool) -> str:
    scale_deg = charts.head_pose_scale_deg(list(bins_by_name.values()))
    figures = "".join(
        f"<figure><figcaption>{escape(name)}</figcaption>{charts.head_pose_map(bins, scale_deg, signed)}</figure>"
        for name, bins in bins_by_name.items()
    )
    return f'<div class="maps">{figures}</div>'


def _brightness(scores: Scores) -> str:
    names = [model.name for model in scores.models]
    slopes = [model.brightness_slope_deg_per_level for model in scores.models]
    labels = [name if m is None else f"{name}, m = {m:+.4f}" for name, m in zip(names, slopes, strict=True)]
    return (
        "<h2>By brightness</h2><p>Ten equal bins. The line goes through the bins, each counting once; its slope m is "
        "in degrees a grey level, and near 0 for a model that light does not affect.</p>"
        + _legend(labels)
        + charts.brightness_chart(names, [model.brightness for model in scores.models])
        + charts.brightness_histogram(scores.models[0].brightness)
    )


def _examples(predictions: Predictions, count: int) -> str:
    if not count:
        return ""
    text = f'<h2>Best and worst</h2><p class="legend"><span>{_swatch(f"rgb{_TRUE}")}True gaze</span>'
    text += f"<span>{_swatch(f'rgb{_PREDICTED}')}Predicted gaze</span></p>"
    for name, gaze_norm, error_deg in zip(predictions.names, predictions.gaze_norm, predictions.error_deg, strict=True):
        order = np.argsort(error_deg, kind="stable")[: np.isfinite(error_deg).sum()]
        for title, chosen in (("best", order[:count]), ("worst", order[::-1][:count])):
            figures = (_face(predictions, predictions.rows[at], gaze_norm[at], error_deg[at]) for at in chosen)
            text += f'<h3>{escape(name)}: {title}</h3><div class="faces">{"".join(figures)}</div>'
    return text


def _face(predictions: Predictions, row: int, gaze_norm: np.ndarray, error_deg: float) -> str:
    data = predictions.data
    face = cv2.resize(data.faces([row])[0], (_FACE_PX, _FACE_PX), interpolation=cv2.INTER_AREA)
    face = cv2.cvtColor(face, cv2.COLOR_GRAY2RGB) if data.grey else face
    # Between the eyes, where they hide the least, and side by side, so that equal arrows both show.
    start_px = data.eyes_px[row].mean(0) * _FACE_PX / data.normalization.size_px
    for direction, colour, shift_px in ((data.gaze_norm[row], _TRUE, -5), (gaze_norm, _PREDICTED, 5)):
        draw_arrow(face, start_px + shift_px, direction, 0.75 * _FACE_PX, colour)
    jpeg = base64.b64encode(cv2.imencode(".jpg", face[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()).decode()
    subject, source = escape(data.columns["subject"][row]), escape(data.columns["source"][row])
    return (
        f'<figure><img alt="{source}" src="data:image/jpeg;base64,{jpeg}">'
        f"<figcaption><b>{error_deg:.1f}°</b>, {subject}<br>{source}</figcaption></figure>"
    )


def _published(scores: Scores) -> str:
    if not scores.published:
        return ""
    text = "<h2>Published figures</h2><p>The papers' own results under this protocol, not measured here.</p>"
    if scores.unlike_published:
        text += f'<p class="note">They are not comparable with the errors above: {scores.unlike_published}.</p>'
    rows = [[figure.model, f"{figure.error_deg:.2f}°", figure.source] for figure in scores.published]
    return text + _table(["Model", "Error", "Source"], rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells are HTML already."""
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="scroll"><table class="list"><tr>{head}</tr>{body}</table></div>'


def _legend(names: Sequence[str]) -> str:
    return f'<p class="legend">{"".join(f"<span>{_key(index, name)}</span>" for index, name in enumerate(names))}</p>'


def _key(index: int, name: str) -> str:
    return _swatch(charts.series_colour(index)) + escape(name)


def _swatch(colour: str) -> str:
    return f'<span class="key" style="background:{colour}"></span>'
