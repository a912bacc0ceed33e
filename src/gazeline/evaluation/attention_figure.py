"""The picture that `gazeline explain` writes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError
from gazeline.evaluation.attention import Explanation, as_rgb
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import fit_head_pose
from gazeline.geometry.normalization import Normalization, view_face
from gazeline.media.drawing import draw_arrow
from gazeline.storage.atomic import atomic_path

_PANEL_PX = 320
_COLUMNS = 4
_PREDICTED, _TRUE = (230, 40, 40), (50, 110, 255)
_DIMMED = 0.3


@dataclass(frozen=True, eq=False)
class Subject:
    """A normalised face to explain, with its true gaze where that is known."""

    image: np.ndarray
    eyes_px: np.ndarray
    gaze_norm: np.ndarray | None = None


def find_subject(source: Path, index: int, normalization: Normalization) -> Subject:
    """A prepared folder's sample, or a photo's face; faces are counted from 0, largest first."""
    if source.is_dir():
        data = PreparedData(source)
        if not 0 <= index < len(data):
            raise UsageError(f"{source}: has the samples 0 to {len(data) - 1}, and no sample {index}")
        return Subject(
            data.faces([index])[0], data.eyes_px[index], data.gaze_norm[index] if data.labelled[index] else None
        )

    # Here, so that prepared folders need no face networks.
    from gazeline.faces import find_faces
    from gazeline.media.photos import read_photo

    photo = read_photo(source).rgb
    faces = find_faces(photo)
    if not 0 <= index < len(faces):
        raise GazelineError(
            f"{source}: " + (f"has the faces 0 to {len(faces) - 1}, and no face {index}" if faces else "no face found")
        )
    camera = Camera.guess(photo.shape[1], photo.shape[0])
    view = view_face(normalization, camera, fit_head_pose(faces[index].landmarks_px, camera), faces[index].eyes_px)
    return Subject(view.warp(photo), view.eyes_px)


def write_figure(path: Path, subject: Subject, explanation: Explanation, head: int | None = None) -> None:
    """For each branch: the stages of figure 6.4 for `head` (from 1) or the heads' mean, then every head's map."""
    fewest = min(len(found.heads) for found in explanation.maps)
    if head is not None and not 1 <= head <= fewest:
        raise UsageError(f"this layer has the heads 1 to {fewest}, and no head {head}")
    rows = [1 + math.ceil(len(found.heads) / _COLUMNS) for found in explanation.maps]
    figure = Figure(figsize=(2.3 * _COLUMNS, 2.5 * sum(rows) + 0.3 * len(rows)), layout="constrained")
    blocks = figure.subfigures(len(rows), 1, height_ratios=rows, squeeze=False)[:, 0]
    for block, found, count in zip(blocks, explanation.maps, rows, strict=True):
        height, width = found.heads.shape[1:]
        branch = found.branch.replace("_", " ").capitalize()
        block.suptitle(
            f"{branch}: attention layer {found.layer} of {found.layer_count}, {width}×{height}", weight="bold"
        )
        panels = block.subplots(count, _COLUMNS, squeeze=False).ravel()
        for panel in panels:
            panel.set_axis_off()
        image = _enlarged(found.image)
        mask = found.highlight((image.shape[1], image.shape[0]), head)
        legend = "gaze" if subject.gaze_norm is None else "predicted red, true blue"
        _show(panels[0], _with_arrows(subject, explanation.gaze_norm), legend)
        _show(panels[1], image, "input")
        _show(panels[2], mask, f"{'all heads' if head is None else f'head {head}'}, above the mean")
        _show(panels[3], (image * (_DIMMED + (1 - _DIMMED) * mask[..., None])).astype(np.uint8), "overlay")
        for number, (panel, own) in enumerate(zip(panels[_COLUMNS:], found.heads, strict=False), 1):
            _show(panel, own, f"head {number}, peak {own.max() * own.size:.1f}× even")
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)


def write_comparison(path: Path, explanations: Mapping[str, Explanation]) -> None:
    """Figure 6.3: a row for each named model and branch, with its input and then each head's map."""
    rows = [(name, found) for name, explanation in explanations.items() for found in explanation.maps]
    branches = list(dict.fromkeys(found.branch for _, found in rows))
    rows.sort(key=lambda row: branches.index(row[1].branch))
    columns = 1 + max(len(found.heads) for _, found in rows)
    figure = Figure(figsize=(max(1.5 * columns, 7), 2 * len(rows)), layout="constrained")
    for block, (name, found) in zip(figure.subfigures(len(rows), 1, squeeze=False)[:, 0], rows, strict=True):
        title = f"{name}: {found.branch.replace('_', ' ')}, layer {found.layer}, {len(found.heads)} heads"
        block.suptitle(title, x=0.01, ha="left", weight="bold", fontsize=10, parse_math=False)
        panels = block.subplots(1, columns)
        for panel in panels:
            panel.set_axis_off()
        _show(panels[0], _enlarged(found.image), "input")
        for number, (panel, own) in enumerate(zip(panels[1:], found.heads, strict=False), 1):
            _show(panel, own, f"head {number}, {own.max() * own.size:.1f}×")
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)


def _show(panel: Axes, image: np.ndarray, title: str) -> None:
    panel.imshow(image, cmap="magma", interpolation="nearest" if image.ndim == 2 else "antialiased")
    panel.set_title(title, fontsize=10)


def _enlarged(image: np.ndarray) -> np.ndarray:
    zoom = _PANEL_PX / max(image.shape[:2])
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)


def _with_arrows(subject: Subject, predicted: np.ndarray) -> np.ndarray:
    image = _enlarged(as_rgb(subject.image))
    start_px = subject.eyes_px.mean(0) * _PANEL_PX / len(subject.image)
    for gaze, colour in ((subject.gaze_norm, _TRUE), (predicted, _PREDICTED)):
        if gaze is not None:
            draw_arrow(image, start_px, gaze, 0.6 * _PANEL_PX, colour)
    return image
