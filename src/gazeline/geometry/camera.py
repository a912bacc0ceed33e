"""The pinhole camera with OpenCV's lens distortion, and its files."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from xml.etree import ElementTree

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazeline.errors import GazelineError
from gazeline.files import atomic_path

_MAX_FILE_BYTES = 4_000_000
_KEY_SPELLINGS = {"cameramatrix": "camera_matrix"} | dict.fromkeys(
    ("cam_distortion", "dist", "dist_coeff", "dist_coeffs", "distcoeffs", "distortion", "distortion_coeffs"),
    "distortion_coefficients",
)
# As a share of the image. A lens is centred within a few percent, and 720p's centre is 17% off in 1080p.
_MAX_OFF_CENTRE = 0.15
_UNDISTORT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)


@dataclass(frozen=True, eq=False)
class Camera:
    """A 3×3 camera matrix, distortion coefficients in OpenCV's order, and the image size they hold for, if known."""

    matrix: np.ndarray
    distortion: np.ndarray = field(default_factory=lambda: np.zeros(5))
    size_wh: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        matrix, distortion = np.array(self.matrix, float), np.array(self.distortion, float).ravel()
        if matrix.size != 9:
            raise ValueError(f"the camera matrix has {matrix.size} numbers, not 9")
        matrix = matrix.reshape(3, 3)
        if not (np.isfinite(matrix).all() and min(matrix[0, 0], matrix[1, 1]) > 0 and (matrix[2] == (0, 0, 1)).all()):
            raise ValueError("the camera matrix must be [fx 0 cx; 0 fy cy; 0 0 1] with positive focal lengths")
        if distortion.size not in (4, 5, 8, 12, 14) or not np.isfinite(distortion).all():
            raise ValueError("there must be 4, 5, 8, 12 or 14 finite distortion coefficients")
        if self.size_wh is not None and min(self.size_wh) <= 0:
            raise ValueError("the image size must be positive")
        object.__setattr__(self, "matrix", matrix)
        object.__setattr__(self, "distortion", distortion)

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
        """Read OpenCV's YAML or XML, or ROS-style YAML."""
        import yaml

        try:
            if Path(path).stat().st_size > _MAX_FILE_BYTES:
                raise ValueError("it is over 4 MB")
            return cls.from_dict(_parse(Path(path).read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise GazelineError(f"{path}: {error.strerror}") from error
        except (ValueError, TypeError, RecursionError, yaml.YAMLError, ElementTree.ParseError) as error:
            raise GazelineError(f"{path}: not a camera file: {' '.join(str(error).split())}") from error

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        entries = {str(key).lower(): value for key, value in content.items()}
        entries = {_KEY_SPELLINGS.get(key, key): value for key, value in entries.items()}
        if "camera_matrix" not in entries:
            raise ValueError("it has no camera_matrix")
        strays = [key for key in entries if "dist" in key and "distance" not in key and key != "distortion_model"]
        if strays and "distortion_coefficients" not in entries:
            raise ValueError(f"rename '{strays[0]}' to distortion_coefficients, or remove it")
        model = str(entries.get("distortion_model") or "plumb_bob").lower()
        if model not in ("plumb_bob", "rational_polynomial") or str(entries.get("fisheye_model", "0")) != "0":
            raise ValueError("only the plumb_bob and rational_polynomial lens models are supported")
        width, height = entries.get("image_width"), entries.get("image_height")
        size_wh = (int(float(width)), int(float(height))) if width and height else None
        distortion = _numbers(entries.get("distortion_coefficients") or []) or [0.0] * 5
        return cls(np.array(_numbers(entries["camera_matrix"])), np.array(distortion), size_wh)

    def to_dict(self) -> dict[str, Any]:
        """The ROS-style layout, fit for YAML or JSON."""
        size = {"image_width": int(self.size_wh[0]), "image_height": int(self.size_wh[1])} if self.size_wh else {}
        return size | {
            "camera_matrix": {"rows": 3, "cols": 3, "data": self.matrix.ravel().tolist()},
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
        if self.size_wh is None:
            centre_x, centre_y = self.matrix[:2, 2]
            if max(abs(centre_x / width_px - 0.5), abs(centre_y / height_px - 0.5)) > _MAX_OFF_CENTRE:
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
        return Camera(resize_matrix(scale_x, scale_y) @ self.matrix, self.distortion, (width_px, height_px))

    @cached_property
    def inverse(self) -> np.ndarray:
        return np.linalg.inv(self.matrix)

    @cached_property
    def distorts(self) -> bool:
        return bool(self.distortion.any())

    def project(self, points_cam_mm: ArrayLike) -> np.ndarray:
        """(..., 3) points to the (..., 2) pixels where the image shows them."""
        points = np.asarray(points_cam_mm, dtype=float)
        if not self.distorts or not points.size:
            return (points @ self.matrix[:2].T) / points[..., 2:]
        pixels, _ = cv2.projectPoints(points.reshape(-1, 1, 3), np.zeros(3), np.zeros(3), self.matrix, self.distortion)
        return pixels.reshape(*points.shape[:-1], 2)

    def undistort(self, points_px: ArrayLike) -> np.ndarray:
        """(..., 2) image pixels to where a lens without distortion would put them."""
        points = np.asarray(points_px, dtype=float)
        if not self.distorts or not points.size:
            return points
        # OpenCV 5 folded the variant that takes a stopping rule into the plain function.
        solve = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
        flat = np.ascontiguousarray(points).reshape(-1, 1, 2)
        ideal = solve(flat, self.matrix, self.distortion, R=np.eye(3), P=self.matrix, criteria=_UNDISTORT_UNTIL)
        return ideal.reshape(points.shape)

    def rays(self, points_px: ArrayLike) -> np.ndarray:
        """(..., 2) image pixels to (..., 3) directions with z = 1."""
        return self.undistort(points_px) @ self.inverse[:, :2].T + self.inverse[:, 2]


def resize_matrix(scale_x: float, scale_y: float) -> np.ndarray:
    """Where pixel centres go when an image is resized."""
    return np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]])


def _parse(text: str) -> dict[str, Any]:
    import yaml

    if text.lstrip().startswith("<"):
        return {
            node.tag: node.findtext("data", node.text or "").strip() for node in ElementTree.fromstring(text.strip())
        }
    # The base loader ignores OpenCV's tags and builds only strings, lists and dicts. OpenCV's first line is not YAML.
    content = yaml.load(text.replace("%YAML:1.0", ""), yaml.BaseLoader)
    if not isinstance(content, dict):
        raise ValueError("it has no camera_matrix")
    return content


def _numbers(entry: Any) -> list[float]:
    data = entry.get("data", []) if isinstance(entry, dict) else entry
    rows = data.split() if isinstance(data, str) else data
    return [float(value) for row in rows[:16] for value in (row[:16] if isinstance(row, list) else [row])]
