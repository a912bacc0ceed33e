"""Scores as the charts of `reports.charts`."""

import math
from collections.abc import Sequence

from gazeline.evaluation.metrics import HEAD_BIN_RAD, BrightnessBin, HeadPoseBin, brightness_line
from gazeline.evaluation.scores import Difference, ModelScore
from gazeline.reports.charts import Cell, Curve, DotChart, HeatMap, LineChart

FEW_SAMPLES = 10
MOST_PEOPLE = 60
_ERROR = "Mean error (°)"
_LEVEL = "Mean grey level of the face"


def people_chart(models: Sequence[ModelScore]) -> DotChart:
    """The people in order of their mean error. Of very many, those at either end."""
    people = zip(*(model.people for model in models), strict=True)
    rows = sorted(((own[0].subject, [one.error_deg for one in own]) for own in people), key=lambda row: sum(row[1]))
    if len(rows) > MOST_PEOPLE:
        rows = rows[: MOST_PEOPLE // 2] + rows[-MOST_PEOPLE // 2 :]
    return DotChart(_ERROR, [model.name for model in models], rows)


def column_chart(models: Sequence[ModelScore], column: str) -> DotChart:
    groups = zip(*(model.columns[column] for model in models), strict=True)
    rows = [(f"{own[0].group} (n = {own[0].samples:,})", [one.error_deg for one in own]) for own in groups]
    return DotChart(_ERROR, [model.name for model in models], rows)


def angle_chart(models: Sequence[ModelScore], angle: str) -> LineChart:
    """Error by the true `pitch` or `yaw`."""
    curves = []
    for model in models:
        bins = getattr(model, angle).errors
        full = [part for part in bins if part.samples >= FEW_SAMPLES]
        curves.append(Curve(model.name, [(part.angle_deg, part.error_deg) for part in (full if full[1:] else bins)]))
    return LineChart(f"True {angle} (°)", _ERROR, curves)


def brightness_chart(models: Sequence[ModelScore]) -> LineChart:
    """Thesis figure 5.11."""
    curves = []
    for model in models:
        points, name, trend = [(part.mean_level, part.error_deg) for part in model.brightness], model.name, []
        if line := brightness_line(model.brightness):
            name += f", m = {line[0]:+.4f}"
            trend = [(level, line[0] * level + line[1]) for level, _ in (points[0], points[-1])]
        curves.append(Curve(name, points, trend))
    return LineChart(_LEVEL, _ERROR, curves)


def brightness_counts(bins: Sequence[BrightnessBin]) -> LineChart:
    """Thesis figure 5.10."""
    return LineChart(_LEVEL, "Samples", [Curve("Samples", [(part.mean_level, part.samples) for part in bins])])


def head_pose_maps(parts: Sequence[ModelScore | Difference], signed: bool = False) -> dict[str, HeatMap]:
    """Thesis figure 5.8, or 5.9 if `signed`, all on one scale. Nearly empty cells are too noisy to set that."""
    cells = [cell for part in parts for cell in part.head_pose]
    if not cells:
        return {}
    limit_deg = max(abs(cell.error_deg) for cell in [cell for cell in cells if cell.samples >= FEW_SAMPLES] or cells)
    step_deg = math.degrees(HEAD_BIN_RAD)
    return {
        part.name: HeatMap("Pitch (°)", "Yaw (°)", dict(map(_cell, part.head_pose)), step_deg, limit_deg, "°", signed)
        for part in parts
    }


def _cell(cell: HeadPoseBin) -> tuple[tuple[int, int], Cell]:
    place = round(cell.pitch_from_rad / HEAD_BIN_RAD), round(cell.yaw_from_rad / HEAD_BIN_RAD)
    return place, Cell(cell.error_deg, f"{cell.samples} samples", cell.samples < FEW_SAMPLES)
