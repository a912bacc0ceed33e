"""Gaze data sets: one reader per format, the prepared store, and the protocols that split it."""
