"""One person's calibration: how to correct their gaze, where it lands, and the file that keeps this."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gazeline.calibration.correction import Adaptation, Correction, SeenAngles
from gazeline.calibration.uncertainty import Coverage
from gazeline.faces.signature import SIGNATURE_LENGTH
from gazeline.geometry.camera import Camera
from gazeline.geometry.screen import Screen
from gazeline.storage.records import RecordFormat


class ScreenError(NamedTuple):
    """One distance between estimate and target, in three units."""

    deg: float
    mm: float
    px: float

    def __str__(self) -> str:
        return f"{self.deg:.1f}°, {self.mm:.0f} mm, {self.px:.0f} px"


@dataclass(frozen=True)
class Setup:
    """What made the raw estimates. A calibration holds only for the same."""

    model: str
    camera: Camera
    mirrored: bool = False
    model_sha256: str = ""

    def conflict(self, used: "Setup") -> str | None:
        """Why a calibration made in this way does not hold in the other, if it does not.

        >>> made = Setup("mine", Camera.guess(640, 480))
        >>> made.conflict(Setup("mine", Camera.guess(1280, 960))) is None
        True
        >>> made.conflict(Setup("mine", made.camera, mirrored=True))
        'the calibration was made without --mirrored: leave that out, or calibrate again with it'
        """
        if self.model_sha256 != used.model_sha256 if self.model_sha256 else self.model != used.model:
            which = f"other weights of {self.model}" if self.model == used.model else f"{self.model}, not {used.model}"
            return f"the calibration was made with {which}: use that model, or calibrate again"
        if used.mirrored and not self.mirrored:
            return "the calibration was made without --mirrored: leave that out, or calibrate again with it"
        if self.mirrored and not used.mirrored:
            return "the calibration was made with --mirrored: add that, or calibrate again without it"
        if not self.camera.is_same_lens(used.camera):
            return (
                f"the calibration was made with another camera ({self.camera}; not {used.camera}): "
                "use the same camera, shape of picture and camera file, or calibrate again"
            )
        return None


@dataclass(frozen=True)
class Calibration:
    """`seat_cam_mm` is where the person's eyes were, and `error` the mean on targets left out of the fit.

    One that comes from a look at the lens has no `screen` or `error`. It may hold `companions`: the calibrations of
    the other people in the picture. The live page adds the `fresh_error` of its last check, and its `webcam`'s name.

    >>> setup = Setup("mine", Camera.guess(640, 480))
    >>> anna = Calibration(Screen((1920, 1080), (480, 270)), Correction(), (0, 100, 600), setup, None)
    >>> anna.screen_px(np.array([0, 100, 600]), np.array([0, 0, -1])).tolist()
    [960.0, 400.0]
    """

    screen: Screen | None
    correction: Correction
    seat_cam_mm: tuple[float, float, float]
    setup: Setup
    error: ScreenError | None
    coverage: Coverage = field(default_factory=Coverage)
    adaptation: Adaptation | None = None
    signature: tuple[float, ...] | None = None
    companions: tuple["Calibration", ...] = ()
    fresh_error: ScreenError | None = None
    webcam: str = ""

    @property
    def people(self) -> tuple["Calibration", ...]:
        return self, *self.companions

    def correct(
        self,
        origin_cam_mm: np.ndarray,
        gaze_cam: np.ndarray,
        cam_from_head: np.ndarray,
        features: np.ndarray | None = None,
    ) -> np.ndarray:
        """The person's (N, 3) raw gaze, corrected. NaN stays NaN."""
        return self.correct_seen(SeenAngles.of(origin_cam_mm, gaze_cam, cam_from_head), features)

    def correct_seen(self, seen: SeenAngles, features: np.ndarray | None) -> np.ndarray:
        angles_rad = self.correction.angles_rad(seen)
        if self.adaptation and features is not None:
            angles_rad += self.adaptation.angles_rad(features)
        return seen.to_cam(angles_rad)

    def screen_px(self, origin_cam_mm: np.ndarray, gaze_cam: np.ndarray) -> np.ndarray:
        """Where (N, 3) corrected rays meet the screen's plane; NaN where they point away, or without a screen."""
        if self.screen is None:
            return np.full_like(gaze_cam[..., :2], np.nan)
        return self.screen.intersect(origin_cam_mm * self.correction.distance_scale, gaze_cam)

    def to_dict(self) -> dict[str, Any]:
        return _FORMAT.to_dict(_Record.of(self))

    def save(self, path: str | Path) -> None:
        _FORMAT.write(path, _Record.of(self))

    @staticmethod
    def load(path: str | Path) -> "Calibration":
        return _FORMAT.read(path).calibration()


@dataclass(frozen=True)
class _Error:
    deg: float
    mm: float
    px: float


@dataclass(frozen=True)
class _Record:
    """A calibration as its file lays it out."""

    model: str
    model_sha256: str
    camera: dict[str, Any]
    mirrored: bool
    left_out_error: _Error | None
    companions: tuple["_Record", ...]
    screen: Screen | None
    correction: Correction
    seat_cam_mm: tuple[float, float, float]
    coverage: Coverage = field(default_factory=Coverage)
    adaptation: Adaptation | None = None
    signature: tuple[float, ...] | None = None
    fresh_error: _Error | None = None
    webcam: str = ""

    def __post_init__(self) -> None:
        Camera.from_dict(self.camera)
        if not (np.isfinite(self.seat_cam_mm).all() and self.seat_cam_mm[2] > 0):
            raise ValueError("the seat must be in front of the camera")
        if self.signature is not None and not (
            len(self.signature) == SIGNATURE_LENGTH and 0 < np.linalg.norm(self.signature) < np.inf
        ):
            raise ValueError(f"a signature is {SIGNATURE_LENGTH} finite numbers")

    @staticmethod
    def of(calibration: Calibration) -> "_Record":
        setup, error = calibration.setup, _Error(*calibration.error) if calibration.error else None
        made = setup.model, setup.model_sha256, setup.camera.to_dict(), setup.mirrored
        companions = tuple(map(_Record.of, calibration.companions))
        shared = {name: getattr(calibration, name) for name in _SHARED_FIELDS}
        fresh = _Error(*calibration.fresh_error) if calibration.fresh_error else None
        return _Record(*made, error, companions, fresh_error=fresh, **shared)

    def calibration(self) -> Calibration:
        error, fresh = self.left_out_error, self.fresh_error
        return Calibration(
            setup=Setup(self.model, Camera.from_dict(self.camera), self.mirrored, self.model_sha256),
            error=ScreenError(error.deg, error.mm, error.px) if error else None,
            fresh_error=ScreenError(fresh.deg, fresh.mm, fresh.px) if fresh else None,
            companions=tuple(companion.calibration() for companion in self.companions),
            **{name: getattr(self, name) for name in _SHARED_FIELDS},
        )


_SHARED_FIELDS = ("screen", "correction", "seat_cam_mm", "coverage", "adaptation", "signature", "webcam")
# Version 1 held one person. Its readers would drop the adaptation in silence, so they must refuse these files.
_FORMAT = RecordFormat("calibration", _Record, [lambda one_person: one_person | {"companions": []}])
