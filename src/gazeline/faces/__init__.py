"""Finding faces, their landmarks, and following them through video."""

from gazeline.faces.detector import FaceDetector
from gazeline.faces.finder import FaceFinder, find_faces
from gazeline.faces.landmarker import Face, Landmarker
from gazeline.faces.picture import Picture

__all__ = ["Face", "FaceDetector", "FaceFinder", "Landmarker", "Picture", "find_faces"]
