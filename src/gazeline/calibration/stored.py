"""One person in front of one screen: how to correct their gaze, where it lands, and the file that keeps this."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from gazeline.errors import GazelineError
from gazeline.files import read_versioned_json, write_json
from gazeline.geometry.angles import angles_from_vector, vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import aim_at
from gazeline.geometry.screen import Screen

# Heads side by side are 400 mm apart or more, and someone standing behind is over half as far again.
_SEAT_RADIUS_MM = 200.0
_SEAT_DEPTH_RATIO = 1.5


class SeenAngles(NamedTuple):
    """(N, 2) pitch and yaw about the line from the face to the lens, with the head level: as the network sees them."""

    gaze_rad: np.ndarray
    head_rad: np.ndarray
    norm_from_cam: np.ndarray

    @classmethod
    def of(cls, origin_cam_mm: np.ndarray, gaze_cam: np.ndarray, cam_from_head: np.ndarray) -> Self:
        norm_from_cam = np.reshape(list(map(aim_at, origin_cam_mm, cam_from_head)), (-1, 3, 3))
        gaze, head = (np.einsum("nij,nj->ni", norm_from_cam, v) for v in (gaze_cam, -cam_from_head[:, :, 2]))
        return cls(np.stack(angles_from_vector(gaze), -1), np.stack(angles_from_vector(head), -1), norm_from_cam)


@dataclass(frozen=True)
class Correction:
    """What one person's raw estimates lack. Each pair is (pitch, yaw).

    `gain` stretches the gaze away from the lens, and `eye_gain` away from where the head points. `distance_scale`
    makes up for a face of unusual size and a guessed focal length.
    """

    offset_rad: tuple[float, float] = (0.0, 0.0)
    gain: tuple[float, float] = (1.0, 1.0)
    eye_gain: tuple[float, float] = (1.0, 1.0)
    distance_scale: float = 1.0

    def __post_init__(self) -> None:
        if not np.isfinite(np.reshape([self.offset_rad, self.gain, self.eye_gain], (3, 2))).all():
            raise ValueError("the correction must be finite")
        if not 0 < self.distance_scale < np.inf:
            raise ValueError("the distance scale must be positive")

    def gaze_cam(self, seen: SeenAngles) -> np.ndarray:
        eye_in_head = seen.gaze_rad - seen.head_rad
        pitch, yaw = (self.offset_rad + self.gain * seen.gaze_rad + np.subtract(self.eye_gain, 1) * eye_in_head).T
        return np.einsum("nij,ni->nj", seen.norm_from_cam, vector_from_angles(pitch, yaw))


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


@dataclass(frozen=True)
class Calibration:
    """`seat_cam_mm` is where the person's eyes were; `error` is the mean on targets left out of the fit."""

    screen: Screen
    correction: Correction
    seat_cam_mm: tuple[float, float, float]
    setup: Setup
    error: ScreenError

    def correct(self, origin_cam_mm: np.ndarray, gaze_cam: np.ndarray, cam_from_head: np.ndarray) -> np.ndarray:
        """The person's (N, 3) raw gaze, corrected. NaN stays NaN."""
        return self.correction.gaze_cam(SeenAngles.of(origin_cam_mm, gaze_cam, cam_from_head))

    def screen_px(self, origin_cam_mm: np.ndarray, gaze_cam: np.ndarray) -> np.ndarray:
        """Where (N, 3) corrected rays meet the screen's plane; NaN where they point away."""
        return self.screen.intersect(origin_cam_mm * self.correction.distance_scale, gaze_cam)

    def seat_distance(self, origin_cam_mm: np.ndarray) -> np.ndarray:
        return seat_distance(origin_cam_mm, np.array(self.seat_cam_mm))

    def mismatches(self, model: str, camera: Camera, mirrored: bool, model_sha256: str = "") -> list[str]:
        """One line for each way in which this use differs from the calibration's own."""
        made, lines = self.setup, []
        if model != made.model:
            lines.append(f"the calibration was made with the model {made.model}, not {model}: calibrate again")
        elif model_sha256 and model_sha256 != made.model_sha256:
            lines.append(f"the calibration was made with other weights of the model {model}: calibrate again")
        if not _same_lens(made.camera, camera):
            lines.append(
                f"the calibration was made with another camera ({_describe(made.camera)}, not {_describe(camera)}): "
                "use the same camera and camera file, or calibrate again"
            )
        if mirrored != made.mirrored:
            lines.append(
                f"the calibration was made {'with' if made.mirrored else 'without'} --mirrored: "
                "if this input was recorded in the same way, use the same setting"
            )
        return lines

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": 1,
            "model": self.setup.model,
            "model_sha256": self.setup.model_sha256,
            "camera": self.setup.camera.to_dict(),
            "mirrored": self.setup.mirrored,
            "screen": asdict(self.screen),
            "correction": asdict(self.correction),
            "seat_cam_mm": self.seat_cam_mm,
            "left_out_error": self.error._asdict(),
        }

    def save(self, path: str | Path) -> None:
        write_json(path, self.to_dict())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        content = read_versioned_json(path, "calibration")
        try:
            x, y, z = map(float, content["seat_cam_mm"])
            if not (np.isfinite([x, y, z]).all() and z > 0):
                raise ValueError("the seat must be in front of the camera")
            return cls(
                Screen(**_with_tuples(content["screen"])),
                Correction(**_with_tuples(content["correction"])),
                (x, y, z),
                Setup(
                    str(content["model"]),
                    Camera.from_dict(content["camera"]),
                    bool(content["mirrored"]),
                    str(content["model_sha256"]),
                ),
                ScreenError(*(float(content["left_out_error"][unit]) for unit in ScreenError._fields)),
            )
        except KeyError as error:
            raise GazelineError(f"{path}: not a gazeline calibration: it has no {error}") from error
        except (TypeError, ValueError, AttributeError) as error:
            raise GazelineError(f"{path}: a damaged calibration: {error}") from error


def seat_distance(origin_cam_mm: np.ndarray, seat_cam_mm: np.ndarray) -> np.ndarray:
    """How far (N, 3) faces are from a seat. Up to 1, it can be the same person shifting in their chair."""
    sideways = np.linalg.norm(origin_cam_mm[:, :2] - seat_cam_mm[:2], axis=1) / _SEAT_RADIUS_MM
    return np.hypot(sideways, np.log(origin_cam_mm[:, 2] / seat_cam_mm[2]) / np.log(_SEAT_DEPTH_RATIO))


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(map(float, value)) if isinstance(value, list) else value for name, value in fields.items()}


def _same_lens(made: Camera, used: Camera) -> bool:
    """True also for the same lens at another resolution."""
    try:
        scaled = made.for_size(*used.size_wh) if used.size_wh else made
    except GazelineError:
        return False
    first, second = (np.pad(camera.distortion, (0, 14 - camera.distortion.size)) for camera in (made, used))
    return np.allclose(scaled.matrix, used.matrix, atol=0.01 * used.matrix[0, 0]) and np.allclose(
        first, second, atol=0.01
    )


def _describe(camera: Camera) -> str:
    size = "{}×{}, ".format(*camera.size_wh) if camera.size_wh else ""
    return f"{size}focal length {camera.matrix[0, 0]:.0f} px"
