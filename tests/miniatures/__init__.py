"""Tiny data sets in their native layouts, with known gaze."""
