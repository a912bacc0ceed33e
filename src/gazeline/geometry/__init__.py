"""Axes, cameras, head pose, face normalisation and screens. Imports no other subpackage."""
