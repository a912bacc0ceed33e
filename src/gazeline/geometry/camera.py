"""The pinhole camera, with OpenCV's ordinary or fisheye distortion."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazeline.errors import GazelineError
from gazeline.geometry.camera_files import lens_entries, read_entries
from gazeline.storage.atomic import atomic_path

# As a share of the image. A lens is centred within a few percent, and 720p's centre is 17% off in 1080p.
_MAX_OFF_CENTRE = 0.15
# Over the image's longer side. An ordinary lens would see 127°, and a fisheye's whole circle would fit twice.
_MIN_FOCAL, _MIN_FISHEYE_FOCAL = 0.25, 0.15
_USUAL_SIZES_WH = np.array(
    [(width, width * 3 // 4) for width in (320, 640, 800, 1024, 1280, 1600, 2048, 2592, 3264, 4032)]
    + [(width, width * 9 // 16) for width in (640, 960, 1280, 1600, 1920, 2560, 3840)]
)
_SAME_LENS = 0.01  # of the focal length, and in each distortion coefficient
_UNDISTORT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)


@dataclass(frozen=True, eq=False)
class Camera:
    """A 3×3 camera matrix, distortion coefficients in OpenCV's order, and the image size they hold for, if known.

    With `fisheye`, the four coefficients are those of OpenCV's fisheye model, which ROS calls equidistant.

    >>> Camera.pinhole(600, 641, 481).project([100, 0, 600]).tolist()
    [420.0, 240.0]
    """

    matrix: np.ndarray
    distortion: np.ndarray = field(default_factory=lambda: np.zeros(5))
    size_wh: tuple[int, int] | None = None
    fisheye: bool = False

    def __post_init__(self) -> None:
        matrix, distortion = np.array(self.matrix, float), np.array(self.distortion, float).ravel()
        if matrix.size != 9:
            raise ValueError(f"the camera matrix has {matrix.size} numbers, not 9")
        matrix = matrix.reshape(3, 3)
        if not (np.isfinite(matrix).all() and min(matrix[0, 0], matrix[1, 1]) > 0 and (matrix[2] == (0, 0, 1)).all()):
            raise ValueError("the camera matrix must be [fx 0 cx; 0 fy cy; 0 0 1] with positive focal lengths")
        if distortion.size not in (4, 5, 8, 12, 14) or not np.isfinite(distortion).all():
            raise ValueError("there must be 4, 5, 8, 12 or 14 finite distortion coefficients")
        if self.fisheye and distortion[4:].any():
            raise ValueError("a fisheye lens has 4 distortion coefficients")
        if self.size_wh is not None and min(self.size_wh) <= 0:
            raise ValueError("the image size must be positive")
        object.__setattr__(self, "matrix", matrix)
        object.__setattr__(self, "distortion", distortion[:4] if self.fisheye else distortion)

    @classmethod
    def pinhole(cls, focal_px: float, width_px: int, height_px: int) -> Self:
        centre_x, centre_y = (width_px - 1) / 2, (height_px - 1) / 2
        return cls(
            np.array([[focal_px, 0, centre_x], [0, focal_px, centre_y], [0, 0, 1]]), size_wh=(width_px, height_px)
        )

    @classmethod
    def guess(cls, width_px: int, height_px: int) -> Self:
        """A lens that sees 53° along the longer side, between a webcam's and a portrait lens's."""
        return cls.pinhole(max(width_px, height_px), width_px, height_px)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read OpenCV's YAML or XML, or ROS-style YAML. A file whose numbers contradict each other is refused."""
        try:
            entries = read_entries(Path(path))
            camera = cls.from_dict(entries)
        except OSError as error:
            raise GazelineError(f"{path}: {error.strerror}") from error
        except (ValueError, TypeError, OverflowError) as error:
            raise GazelineError(f"{path}: not a camera file: {' '.join(str(error).split())}") from error
        cropped = str(entries.get("cropped")).lower() in ("1", "true")
        problem = camera._focal_problem(max(camera.size_wh or 2 * camera.matrix[:2, 2]))
        if problem := problem or (None if cropped else camera._mode_problem()):
            raise GazelineError(f"{path}: {problem}")
        return camera

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        return cls(*lens_entries(content))

    def to_dict(self) -> dict[str, Any]:
        """The ROS-style layout, fit for YAML or JSON."""
        size = {"image_width": int(self.size_wh[0]), "image_height": int(self.size_wh[1])} if self.size_wh else {}
        return {
            **size,
            **({"cropped": True} if self._mode_problem() else {}),
            "camera_matrix": {"rows": 3, "cols": 3, "data": self.matrix.ravel().tolist()},
            **({"distortion_model": "equidistant"} if self.fisheye else {}),
            "distortion_coefficients": {"rows": 1, "cols": self.distortion.size, "data": self.distortion.tolist()},
        }

    def save(self, path: str | Path) -> None:
        import yaml

        with atomic_path(path) as partial:
            partial.write_text(
                yaml.safe_dump(self.to_dict(), sort_keys=False, default_flow_style=None), encoding="utf-8"
            )

    def for_size(self, width_px: int, height_px: int) -> "Camera":
        """The same lens at another resolution. Another shape means an unknown crop, and is refused."""
        if problem := self._focal_problem(max(self.size_wh or (width_px, height_px))):
            raise GazelineError(problem)
        if self.size_wh is None:
            centre_x, centre_y = self.matrix[:2, 2]
            if self._is_off_centre((width_px, height_px)):
                raise GazelineError(
                    f"the image is {width_px}×{height_px}, but the camera file is centred on ({centre_x:.0f}, "
                    f"{centre_y:.0f}); add the image_width and image_height that it was made for"
                )
            return self
        if self.size_wh == (width_px, height_px):
            return self
        scale_x, scale_y = width_px / self.size_wh[0], height_px / self.size_wh[1]
        if abs(scale_x / scale_y - 1) > 0.01:
            raise GazelineError(
                f"the image is {width_px}×{height_px}, but the camera file is for {self.size_wh[0]}×{self.size_wh[1]}"
            )
        return replace(self, matrix=resize_matrix(scale_x, scale_y) @ self.matrix, size_wh=(width_px, height_px))

    def is_same_lens(self, other: "Camera") -> bool:
        """True also at another resolution."""
        try:
            scaled = self.for_size(*other.size_wh) if other.size_wh else self
        except GazelineError:
            return False
        own, others = (np.pad(camera.distortion, (0, 14 - camera.distortion.size)) for camera in (self, other))
        return (
            self.fisheye == other.fisheye
            and np.allclose(scaled.matrix, other.matrix, atol=_SAME_LENS * other.matrix[0, 0])
            and np.allclose(own, others, atol=_SAME_LENS)
        )

    @property
    def is_guessed(self) -> bool:
        return self.size_wh is not None and np.array_equal(self.matrix, Camera.guess(*self.size_wh).matrix)

    def __str__(self) -> str:
        size = "{}×{}, ".format(*self.size_wh) if self.size_wh else ""
        return f"{size}{'fisheye, ' * self.fisheye}focal length {self.matrix[0, 0]:.0f} px"

    @cached_property
    def inverse(self) -> np.ndarray:
        return np.linalg.inv(self.matrix)

    @cached_property
    def distorts(self) -> bool:
        return self.fisheye or bool(self.distortion.any())

    def project(self, points_cam_mm: ArrayLike) -> np.ndarray:
        """(..., 3) points to the (..., 2) pixels where the image shows them."""
        points = np.asarray(points_cam_mm, dtype=float)
        if not self.distorts or not points.size:
            return (points @ self.matrix[:2].T) / points[..., 2:]
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        flat = np.ascontiguousarray(points).reshape(-1, 1, 3)
        pixels, _ = project(flat, np.zeros(3), np.zeros(3), self.matrix, self.distortion)
        return pixels.reshape(*points.shape[:-1], 2)

    def undistort(self, points_px: ArrayLike) -> np.ndarray:
        """(..., 2) image pixels to where a lens without distortion would put them."""
        points = np.asarray(points_px, dtype=float)
        if not self.distorts or not points.size:
            return points
        # OpenCV 5 folded the variant that takes a stopping rule into the plain function.
        ordinary = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
        solve: Any = cv2.fisheye.undistortPoints if self.fisheye else ordinary
        flat = np.ascontiguousarray(points).reshape(-1, 1, 2)
        ideal = solve(flat, self.matrix, self.distortion, R=np.eye(3), P=self.matrix, criteria=_UNDISTORT_UNTIL)
        return ideal.reshape(points.shape)

    def rays(self, points_px: ArrayLike) -> np.ndarray:
        """(..., 2) image pixels to (..., 3) directions with z = 1."""
        return self.undistort(points_px) @ self.inverse[:, :2].T + self.inverse[:, 2]

    def _is_off_centre(self, size_wh: tuple[int, int]) -> bool:
        return bool(np.abs(self.matrix[:2, 2] / size_wh - 0.5).max() > _MAX_OFF_CENTRE)

    def _focal_problem(self, longer_side_px: float) -> str | None:
        focal = self.matrix.diagonal()[:2].min()
        if focal >= longer_side_px * (_MIN_FISHEYE_FOCAL if self.fisheye else _MIN_FOCAL):
            return None
        return (
            f"a focal length of {focal:g} is too short for an image of {longer_side_px:.0f} px: give it in pixels, "
            "which is millimetres × the image's width ÷ the sensor's width in millimetres"
        )

    def _mode_problem(self) -> str | None:
        """Whether the matrix is centred on another of a camera's usual sizes than the stated one."""
        if self.size_wh is None or not self._is_off_centre(self.size_wh):
            return None
        implied_wh = 2 * self.matrix[:2, 2] + 1
        rescaled_wh = np.multiply(self.size_wh, implied_wh[0] / self.size_wh[0])
        sizes_wh = np.vstack([_USUAL_SIZES_WH, _USUAL_SIZES_WH[:, ::-1], rescaled_wh])
        if not np.isclose(implied_wh, sizes_wh, rtol=0.1).all(1).any():
            return None
        return (
            "its image size is {}×{}, but its matrix is centred as for about {:.0f}×{:.0f}: give the size at which the "
            "matrix was measured, or add 'cropped: true' if the image is cut off centre"
        ).format(*self.size_wh, *implied_wh)


def resize_matrix(scale_x: float, scale_y: float) -> np.ndarray:
    """Where pixel centres go when an image is resized."""
    return np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]])
