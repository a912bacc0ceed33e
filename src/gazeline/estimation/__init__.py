"""From frames to gaze: the estimator, its result, smoothing, calibration and tables."""
