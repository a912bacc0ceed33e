"""Calibration procedures: from frames, recordings or a whole study, through the estimator, to calibrations."""
