"""Whether a prepared folder's labels and face images mean what those of a model, or of another folder, do."""

import math

from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.geometry.normalization import Normalization

_SAME_SPAN = 0.02
# Data sets define the centre of a face a little differently.
_SAME_CENTRE_MM = 5


def framing_difference(data: PreparedData, normalization: Normalization, gaze_frame: str, source: object) -> str | None:
    """Refuses labels that mean something else than those of `source`. Else says how the images differ, if they do.

    Their resolution does not count.
    """
    ours = data.normalization
    if data.gaze_frame != gaze_frame:
        raise GazelineError(
            f"{data.folder}: its gaze is relative to the {data.gaze_frame}, and that of {source} to the {gaze_frame}"
        )
    if ours.method != normalization.method:
        raise GazelineError(
            f"{data.folder}: has the {ours.method} normalisation, and {source} the {normalization.method} one; "
            "prepare them alike"
        )
    if ours.scaled != normalization.scaled:
        raise GazelineError(f"{data.folder}: of this and {source}, only one was prepared with --scaled")
    if ours.method == "affine":
        return None
    spans_mm = [view.size_px * view.distance_mm / view.focal_px for view in (ours, normalization)]
    if not math.isclose(*spans_mm, rel_tol=_SAME_SPAN):
        return f"its faces span {spans_mm[0]:.0f} mm, and those of {source} {spans_mm[1]:.0f} mm"
    centres_mm = ours.centre_below_eyes_mm, normalization.centre_below_eyes_mm
    if abs(centres_mm[0] - centres_mm[1]) > _SAME_CENTRE_MM:
        return f"its faces are centred {centres_mm[0]:g} mm below the eyes, and those of {source} {centres_mm[1]:g} mm"
    return None
