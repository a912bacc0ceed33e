"""Scores, reports and attention maps."""
