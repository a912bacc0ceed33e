"""A gazeline model as a teacher."""

from pathlib import Path

import numpy as np

from gazeline.datasets.compatibility import framing_difference
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.estimation.model import GazeModel
from gazeline.geometry.angles import angles_from_vector
from gazeline.geometry.crops import cut_crops
from gazeline.labelling.opinion import Faces, Opinion


class OwnTeacher:
    """Judges the gaze and, if the model can tell covered eyes from open ones, the lids."""

    def __init__(self, model: str | Path, data: PreparedData) -> None:
        self._model = GazeModel(model)
        settings = self._model.settings
        if difference := framing_difference(data, settings.crop.normalization, settings.gaze_frame, self._model.path):
            raise GazelineError(f"{data.folder}: {difference}")

    def __call__(self, faces: Faces) -> Opinion:
        crops = [cut_crops(*face, self._model.crop) for face in zip(faces.images_rgb, faces.eyes_px, strict=True)]
        prediction = self._model({name: np.array([crop[name] for crop in crops]) for name in crops[0]})
        gaze_deg = np.degrees(angles_from_vector(prediction.gaze_norm)).T
        if np.isnan(prediction.eyes_seen).any():
            return Opinion(gaze_deg)
        return Opinion(gaze_deg, eyes_open=prediction.eyes_open, eyes_seen=prediction.eyes_seen)
