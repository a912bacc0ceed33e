"""The small pictures inside a page: faces and densities, as data addresses."""

import base64
import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from gazeline.errors import GazelineError

_FACE_PX = 112
_FACE_MARGIN = 1.35
_CELLS_ACROSS = 96
_BLUR_CELLS = 1.6
# From none to the most, on white.
_HEAT_RGBA = np.array(
    [(254, 224, 139, 0), (253, 190, 90, 200), (241, 115, 60, 235), (190, 40, 70, 255), (90, 15, 85, 255)]
)
_LEVELS = 48


def face_pictures(video: Path, shots: Mapping[int, tuple[float, np.ndarray]]) -> dict[int, str]:
    """Each id's face, from its time and box. Those that this video does not have are left out."""
    from gazeline.media.stills import frames_at

    pictures = {}
    with suppress(GazelineError):
        frames = frames_at(video, [time_s for time_s, _ in shots.values()])
        for (face_id, (_, box_px)), frame in zip(shots.items(), frames, strict=True):
            if frame and (box_px[:2] + box_px[2:] <= np.add(frame.rgb.shape[1::-1], 1)).all():
                size_px = min(_FACE_MARGIN * box_px[2:].max(), *frame.rgb.shape[:2])
                low_px = (box_px[:2] + (box_px[2:] - size_px) / 2).clip(0, np.subtract(frame.rgb.shape[1::-1], size_px))
                left, top, side = (int(value) for value in (*low_px, size_px))
                face = Image.fromarray(frame.rgb[top : top + side, left : left + side])
                pictures[face_id] = _address(face.resize((_FACE_PX, _FACE_PX)), "jpeg", quality=75)
    return pictures


def density_picture(shares: np.ndarray, aspect: float) -> str:
    """(N, 2) points, as shares of the picture's width and height from its top left."""
    cells = max(round(_CELLS_ACROSS / aspect), 1), _CELLS_ACROSS
    counts = np.histogram2d(shares[:, 1], shares[:, 0], cells, [(0, 1), (0, 1)])[0]
    density = gaussian_filter(counts, _BLUR_CELLS, mode="constant")
    # The root keeps a glance in sight beside a long stare.
    levels = np.sqrt(density / max(density.max(), 1e-9)) * (_LEVELS - 1)
    stops = np.linspace(0, _LEVELS - 1, len(_HEAT_RGBA))
    palette = np.stack([np.interp(range(_LEVELS), stops, channel) for channel in _HEAT_RGBA.T], 1)
    picture = Image.fromarray(np.rint(levels).astype(np.uint8))
    picture.putpalette(palette.astype(np.uint8).tobytes(), "RGBA")
    return _address(picture, "png")


def _address(picture: Image.Image, kind: str, **options: Any) -> str:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
