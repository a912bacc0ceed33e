"""Where the estimator meets calibration: fitting from frames, recordings or a study, and tracking from a camera."""
