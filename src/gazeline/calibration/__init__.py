"""A person's calibration: what is stored, its fit, its targets and its picture. It runs no network."""
