"""Tiny data sets in their native layouts, made of renders with known gaze.

`miniatures.formats.WRITERS[format](folder, people=..., count=...)` writes one and returns the truth about its samples.
"""
