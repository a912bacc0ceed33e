"""What the estimator knows about the faces of one frame."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gazeline.geometry.angles import angle_between_deg, angles_from_vector, head_angles
from gazeline.geometry.camera import Camera

OK = "ok"
EYES_CLOSED = "eyes_closed"
EYES_HIDDEN = "eyes_hidden"  # covered, beyond the image's edge, or too unclear to read
TURNED_AWAY = "turned_away"  # a head whose eyes cannot be seen
NO_FACE = "no_face"  # for tables only: a frame without faces is an empty `Gazes`
NO_PARTICIPANT = "no_participant"  # likewise: there are faces, but not the one asked for

# Each array's shape after the first axis, and what it holds where nothing is known. A width of 0 allows any.
_ARRAYS: dict[str, tuple[tuple[int, ...], Any]] = {
    "face_id": ((), 0),
    "status": ((), OK),
    "direction_cam": ((3,), np.nan),
    "origin_cam_mm": ((3,), np.nan),
    "cam_from_head": ((3, 3), np.nan),
    "error_deg": ((), np.nan),
    "eyes_open": ((2,), np.nan),
    "box_px": ((4,), np.nan),
    "eyes_px": ((2, 2), np.nan),
    "score": ((), np.nan),
    "screen_px": ((2,), np.nan),
    "on_screen": ((), False),
    "person": ((), 0),
    "is_participant": ((), False),
    "uncorrected_cam": ((3,), np.nan),
    "features": ((0,), np.nan),
    "signature": ((0,), np.nan),
}


@dataclass(frozen=True, eq=False)
class Gazes:
    """One entry per face, in arrays of equal length that may be 0. An unknown value is NaN.

    Pairs of eyes hold the person's right, then their left. Vectors are in the frame of `camera`. Pixels are those of
    the input: with `mirrored`, that is the mirror image of what `camera` saw.

    >>> gazes = Gazes.of(direction_cam=[[0, 0, -1], [-0.5, 0, -0.866]], error_deg=[12, 5])
    >>> gazes[gazes.error_deg < 10].yaw_deg.round().tolist()
    [30.0]
    """

    face_id: np.ndarray  # (N,) from 0
    status: np.ndarray  # (N,) strings; only "ok" has a gaze
    direction_cam: np.ndarray  # (N, 3) unit vectors from the face to its target
    origin_cam_mm: np.ndarray  # (N, 3) between the eyes
    cam_from_head: np.ndarray  # (N, 3, 3)
    error_deg: np.ndarray  # (N,) the true error is below this 80% of the time
    eyes_open: np.ndarray  # (N, 2) from 0 to 1
    box_px: np.ndarray  # (N, 4) left, top, width, height, within the image
    eyes_px: np.ndarray  # (N, 2, 2)
    score: np.ndarray  # (N,) from 0 to 1: how surely this is a face
    screen_px: np.ndarray  # (N, 2) for the calibrated person
    on_screen: np.ndarray  # (N,) bool; False also where `screen_px` is unknown
    person: np.ndarray  # (N,) the `face_id` under which this person first appeared
    is_participant: np.ndarray  # (N,) bool
    uncorrected_cam: np.ndarray  # (N, 3) the gaze before a calibration changed it, if one did
    features: np.ndarray  # (N, F) the network's last layer, which a calibration adapts; F may be 0
    signature: np.ndarray  # (N, S) tells plainly different people apart; S may be 0
    camera: Camera | None = None
    mirrored: bool = False
    set_aside: tuple[int, ...] = ()  # each `person` whom `one_person` left out of this frame
    tile: np.ndarray | None = None  # (N,) in a video call's gallery, from 0 along the rows

    def __post_init__(self) -> None:
        count = len(self.face_id)
        for name, (shape, _) in _ARRAYS.items():
            if getattr(self, name).shape != (count, *shape) and (shape != (0,) or len(getattr(self, name)) != count):
                raise ValueError(f"{name} has the shape {getattr(self, name).shape}, not {(count, *shape)}")

    @classmethod
    def of(cls, camera: Camera | None = None, mirrored: bool = False, **arrays: Any) -> Self:
        """Build from any of the arrays; the others are unknown, and ids count up. With none, there are no faces."""
        given: dict[str, Any] = {name: np.asarray(values) for name, values in arrays.items()}
        count = len(next(iter(given.values()), ()))
        given.setdefault("face_id", np.arange(count))
        given.setdefault("person", given["face_id"])
        unknown = {name: np.full((count, *shape), fill) for name, (shape, fill) in _ARRAYS.items() if name not in given}
        given |= unknown
        return cls(**given, camera=camera, mirrored=mirrored)

    def __len__(self) -> int:
        return len(self.face_id)

    def __getitem__(self, which: Any) -> Self:
        """Select faces by a position, a slice, a mask or a list of positions."""
        if not isinstance(which, slice):
            which = np.arange(len(self))[which].reshape(-1)
        return replace(self, **{name: array[which] for name, array in self.arrays.items()})

    def without_gaze(self, mask: np.ndarray, status: str) -> Self:
        """These faces get that status, and lose their gaze."""
        return replace(
            self,
            status=np.where(mask, status, self.status),
            direction_cam=np.where(mask[:, None], np.nan, self.direction_cam),
            error_deg=np.where(mask, np.nan, self.error_deg),
        )

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _ARRAYS} | ({} if self.tile is None else {"tile": self.tile})

    @property
    def empty_status(self) -> str:
        """The status of the frame's one row, if it has no faces."""
        return NO_PARTICIPANT if self.set_aside else NO_FACE

    @property
    def has_gaze(self) -> np.ndarray:
        return ~np.isnan(self.direction_cam[:, 0])

    @property
    def pitch_deg(self) -> np.ndarray:
        return np.degrees(angles_from_vector(self.direction_cam).pitch_rad)

    @property
    def yaw_deg(self) -> np.ndarray:
        return np.degrees(angles_from_vector(self.direction_cam).yaw_rad)

    @property
    def lens_angle_deg(self) -> np.ndarray:
        """The angle between the gaze and the line to the lens: near 0 at eye contact."""
        return angle_between_deg(self.direction_cam, -self.origin_cam_mm)

    @property
    def head_deg(self) -> np.ndarray:
        """(N, 3) pitch, yaw and roll of the head."""
        return np.degrees(np.stack(head_angles(self.cam_from_head), -1))
