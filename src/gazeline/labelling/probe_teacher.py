"""A pretrained vision network, such as facebook/dinov2-small, taught the labels of some examples."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angles_from_vector
from gazeline.labelling.backbone import Backbone
from gazeline.labelling.opinion import Faces, Opinion

_MAX_EXAMPLES = 6000
_EYE_MM, _EYE_PX = (48.0, 36.0), (56, 42)  # width and height
_RIDGES = np.geomspace(1e-3, 3, 8)


class ProbeTeacher:
    """Judges whichever of gaze, aperture and covered eyes the examples label. The network itself stays as it is."""

    def __init__(self, name: str, examples: Sequence[str | Path]) -> None:
        self._backbone = Backbone(name)
        features, labels = [], []
        for data in map(PreparedData, examples):
            rows = np.sort(np.random.default_rng(0).permutation(len(data))[: _MAX_EXAMPLES // len(examples)])
            features += [self._features(Faces.of(data, part)) for part in np.array_split(rows, len(rows) // 500 + 1)]
            gaze_deg = np.where(data.shut[:, None], np.nan, np.degrees(angles_from_vector(data.gaze_norm)).T)
            labels.append(np.stack([gaze_deg, data.eyes_open, data.eyes_seen])[:, rows])
        inputs = np.concatenate(features)
        self._probes = {
            field: _fit_ridge(inputs[known], values[known])
            for field, values in zip(("gaze_deg", "eyes_open", "eyes_seen"), np.concatenate(labels, 1), strict=True)
            if (known := np.isfinite(values).all(1)).sum() > 1
        }
        if not self._probes:
            raise GazelineError(f"{examples[0]}: it has no labels for {name} to learn")

    def __call__(self, faces: Faces) -> Opinion:
        features = self._features(faces)
        answers = {field: features @ weights + offset for field, (weights, offset) in self._probes.items()}
        return Opinion(**{field: v if field == "gaze_deg" else v.clip(0, 1) for field, v in answers.items()})

    def _features(self, faces: Faces) -> np.ndarray:
        """Of both eyes side by side. They are grey, so that grey examples serve too."""
        size_px = [round(side_mm * faces.px_per_mm) for side_mm in _EYE_MM]
        strips = []
        for image_rgb, eyes_px in zip(faces.images_rgb, faces.eyes_px.tolist(), strict=True):
            grey = cv2.cvtColor(image_rgb, cv2.COLOR_RGB2GRAY)
            eyes = [cv2.getRectSubPix(grey, size_px, eye_px) for eye_px in eyes_px]
            strips.append(np.hstack([cv2.resize(eye, _EYE_PX, interpolation=cv2.INTER_AREA) for eye in eyes]))
        return self._backbone(np.repeat(np.array(strips)[..., None], 3, -1)).reshape(len(strips), -1)


def _fit_ridge(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and offsets, with the penalty that best predicts each example from the others."""
    centred, targets = features - features.mean(0), labels - labels.mean(0)
    strengths, axes = np.linalg.eigh(centred @ centred.T)
    fits = []
    for ridge in _RIDGES * max(strengths.mean(), 1e-9):
        scaled = axes / (strengths.clip(0) + ridge)
        duals = scaled @ (axes.T @ targets.astype(np.float32))
        fits.append((float(abs(duals / (scaled * axes).sum(1, keepdims=True)).mean()), duals))
    weights = centred.T @ min(fits, key=lambda fit: fit[0])[1]
    return weights, labels.mean(0) - features.mean(0) @ weights
