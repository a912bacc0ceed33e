"""Pictures of a prepared folder, on which a wrong sign, axis or colour order shows at a glance."""

import cv2
import numpy as np

from gazeline.datasets.store import PreparedData
from gazeline.geometry.angles import angles_from_vector
from gazeline.media.drawing import PALETTE, draw_arrow

_TILE_PX = 176
_ARROW_PX = 100
_CAPTION_PX = 20
_GRID_WH = (8, 5)
_PANEL_PX = 360
_MARGIN_PX = 56
_BINS = 60
_HEAD_MOTIONS = {"S": ", static head", "M": ", mobile head"}
_INK_RGB, _RULE_RGB = (30, 30, 30), (150, 150, 150)


def draw_contact_sheet(data: PreparedData) -> np.ndarray:
    """RGB faces in order of their labels: those that look up at the top, those that look to image-left at the left."""
    across, down = _GRID_WH
    count = min(across * down, len(data))
    candidates = np.flatnonzero(data.labelled) if data.labelled.sum() >= count else np.arange(len(data))
    chosen = np.random.default_rng(0).choice(candidates, count, replace=False)
    chosen = chosen[np.argsort(-data.columns["pitch_deg"][chosen])]
    rows = [chosen[start : start + across] for start in range(0, count, across)]
    sheet = np.full((_CAPTION_PX + len(rows) * (_TILE_PX + _CAPTION_PX), across * _TILE_PX, 3), 255, np.uint8)
    legend = "Yellow: gaze. Blue: head. Captions: person, gaze pitch (up +) and yaw (image-left +) in degrees."
    _write(sheet, legend, 4, 14)
    for row_number, row in enumerate(rows):
        top = _CAPTION_PX + row_number * (_TILE_PX + _CAPTION_PX)
        for column, index in enumerate(row[np.argsort(-data.columns["yaw_deg"][row])]):
            left = column * _TILE_PX
            sheet[top : top + _TILE_PX, left : left + _TILE_PX] = _tile(data, index)
            pitch, yaw = data.columns["pitch_deg"][index], data.columns["yaw_deg"][index]
            label = f"{pitch:+.0f} {yaw:+.0f}" if np.isfinite(pitch) else "no label"
            _write(sheet, f"{data.columns['subject'][index][:12]}  {label}", left + 4, top + _TILE_PX + 14)
    return sheet


def draw_distributions(data: PreparedData) -> np.ndarray:
    """RGB heat maps of gaze and head direction, laid out as the camera sees them.

    EYEDIAP's static and mobile heads get a row each, on one scale, as in the thesis's figure 5.3.
    """
    parts = {"": np.ones(len(data), bool)}
    if data.dataset == "eyediap" and "head_motion" in data.columns:
        apart = {name: data.columns["head_motion"] == mark for mark, name in _HEAD_MOTIONS.items()}
        parts = {name: rows for name, rows in apart.items() if rows.any()} or parts
    columns = [
        np.vstack([_heat_map(title + name, directions[rows], _limit_deg(directions)) for name, rows in parts.items()])
        for title, directions in (("Gaze", data.gaze_norm), ("Head", data.head_norm))
    ]
    return np.hstack(columns)


def _tile(data: PreparedData, index: int) -> np.ndarray:
    face = cv2.resize(data.faces([index])[0], (_TILE_PX, _TILE_PX), interpolation=cv2.INTER_AREA)
    tile = cv2.cvtColor(face, cv2.COLOR_GRAY2RGB) if data.grey else face
    eyes = data.eyes_px[index] * _TILE_PX / data.normalization.size_px
    draw_arrow(tile, eyes.mean(0) + np.array([0, _TILE_PX / 5]), data.head_norm[index], _ARROW_PX, PALETTE[1])
    for eye in eyes:
        draw_arrow(tile, eye, data.gaze_norm[index], _ARROW_PX, PALETTE[0])
    return tile


def _known_angles_deg(directions: np.ndarray) -> np.ndarray:
    return np.degrees(angles_from_vector(directions[np.isfinite(directions).all(1)]))


def _limit_deg(directions: np.ndarray) -> int:
    widest_deg = abs(_known_angles_deg(directions)).max(0)
    reach_deg = np.percentile(widest_deg, 99.9) if len(widest_deg) else 0
    return next((limit for limit in (20, 30, 40, 60, 90, 120) if limit > reach_deg), 180)


def _heat_map(title: str, directions: np.ndarray, limit: int) -> np.ndarray:
    side, near, far = _PANEL_PX + 2 * _MARGIN_PX, _MARGIN_PX, _MARGIN_PX + _PANEL_PX
    panel = np.full((side, side, 3), 255, np.uint8)
    pitch, yaw = _known_angles_deg(directions)
    if not len(pitch):
        _write(panel, f"{title}: not labelled in this data set", near, 22)
        return panel
    counts = np.histogram2d(-pitch, -yaw, _BINS, [(-limit, limit)] * 2)[0]
    shades = (255 * np.sqrt(counts / max(counts.max(), 1))).astype(np.uint8)
    heat = cv2.applyColorMap(shades, cv2.COLORMAP_VIRIDIS)[..., ::-1]
    heat[counts == 0] = 240
    panel[near:far, near:far] = cv2.resize(heat, (_PANEL_PX, _PANEL_PX), interpolation=cv2.INTER_NEAREST)
    for step in range(5):
        at, tick = near + step * _PANEL_PX // 4, f"{limit - step * limit // 2:+d}"
        cv2.line(panel, (at, near), (at, far), _RULE_RGB)
        cv2.line(panel, (near, at), (far, at), _RULE_RGB)
        _write(panel, tick, at - 14, far + 18)
        _write(panel, tick, near - 40, at + 4)
    _write(panel, f"{title}: {len(pitch):,} samples, mean pitch {pitch.mean():+.1f}, yaw {yaw.mean():+.1f}", 8, 22)
    _write(panel, "pitch in degrees (up +)", 8, near - 12)
    _write(panel, "yaw in degrees (image-left +)", near + 80, far + 40)
    return panel


def _write(image: np.ndarray, text: str, x_px: int, y_px: int) -> None:
    cv2.putText(image, text, (x_px, y_px), cv2.FONT_HERSHEY_SIMPLEX, 0.42, _INK_RGB, 1, cv2.LINE_AA)
