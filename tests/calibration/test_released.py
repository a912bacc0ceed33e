"""A calibration keeps the weights that it was made with, after the shipped ones change."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from rendered_sitter import WEBCAM, looking_at

from gazeline import Calibration, GazeEstimator
from gazeline.estimation.model import GazeModel, model_path
from gazeline.study.settings import Settings

RELEASED = Path(__file__).with_name("made-with-0.1.0.json")


def test_it_finds_the_screen_with_its_own_weights_and_no_warning(caplog):
    estimator = GazeEstimator(camera=WEBCAM, calibration=RELEASED)
    made_with = Calibration.load(RELEASED).setup.model_sha256
    assert estimator.model.sha256 == made_with == Settings(calibration=RELEASED).describe()["model"]
    assert np.linalg.norm(estimator(looking_at((400, 250))).screen_px[0] - (400, 250)) < 110
    assert not caplog.records


def test_a_chosen_file_and_a_new_calibration_get_the_current_weights():
    released, current = Calibration.load(RELEASED), GazeModel().sha256
    assert current != released.setup.model_sha256
    assert GazeEstimator(model_path(), calibration=released).model.sha256 == current
    fresh = replace(released, setup=replace(released.setup, model_sha256=current))
    assert GazeEstimator(calibration=fresh).model.sha256 == current
