"""A large photo of which only a preview is decoded, until a face needs more."""

import math
from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from gazeline.faces.picture import Picture, Square, cut

# Pixels, how many of the photo's each spans, and the 3×3 map to them from the photo's.
Level = tuple[np.ndarray, int, np.ndarray]
# From the shrink (1, 2, 4 or 8), whether colour is wanted, and whether the mirror image is.
Decode = Callable[[int, bool, bool], Level]

# A crop may enlarge a level by this much. A face then has 150 px or more, as at a webcam.
_MAX_ENLARGEMENT = 1.5
# The gaze network's crop is this much finer than the mesh's, and one decoding should serve both.
_FINER_LATER = 1.75
# The networks tell a face of this width from other things about as well as a large one.
_TELLING_PX = 48


class ReducedPicture(Picture):
    """Colour always comes from the preview. Brightness is decoded again, more finely, when a crop asks for it."""

    def __init__(self, size_wh: tuple[int, int], decode: Decode, shrink: int, mirrored: bool = False) -> None:
        self.width_px, self.height_px = size_wh
        self._decode, self._shrink, self._mirrored = decode, shrink, mirrored
        self._finer: Level | None = None

    @cached_property
    def preview(self) -> "_Preview":
        return _Preview((self.width_px, self.height_px), self._decode(self._shrink, True, self._mirrored))

    @cached_property
    def luma(self) -> np.ndarray:
        return self._luma_within(1)[0]

    def luma_at(self, step_px: float) -> tuple[np.ndarray, np.ndarray]:
        if self._shrink <= _MAX_ENLARGEMENT * step_px:
            return self.preview.luma_at(step_px)
        pixels, _, level_from_image = self._luma_within(_MAX_ENLARGEMENT * step_px)
        return pixels, level_from_image

    def enough_to_tell(self, square: Square) -> Picture:
        return self.preview if square.side_px >= _TELLING_PX * self._shrink else self

    def mirrored(self) -> Picture:
        return ReducedPicture((self.width_px, self.height_px), self._decode, self._shrink, not self._mirrored)

    def cut_rgb(self, image_from_crop: np.ndarray, size_px: int) -> np.ndarray:
        crop, most = (
            self.preview.cut_rgb(image_from_crop, size_px),
            _MAX_ENLARGEMENT * math.hypot(*image_from_crop[:, 0]),
        )
        if self._shrink <= most:
            return crop
        pixels, _, level_from_image = self._luma_within(most, most / _FINER_LATER)
        planes = cv2.cvtColor(crop, cv2.COLOR_RGB2YCrCb)
        planes[..., 0] = cut(pixels, _chained(level_from_image, image_from_crop), size_px)
        return cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)

    def _luma_within(self, most_shrink: float, wished_shrink: float = math.inf) -> Level:
        if self._finer is None or self._finer[1] > max(most_shrink, 1):
            shrink = 2 ** int(math.log2(max(min(most_shrink, wished_shrink), 1)))
            self._finer = self._decode(shrink, False, self._mirrored)
        return self._finer


class _Preview(Picture):
    """Addressed in the pixels of the whole photo."""

    def __init__(self, size_wh: tuple[int, int], level: Level) -> None:
        self.width_px, self.height_px = size_wh
        self._small, self._small_from_image = Picture(level[0]), level[2]

    def luma_at(self, step_px: float) -> tuple[np.ndarray, np.ndarray]:
        return self._small.luma, self._small_from_image

    def cut_rgb(self, image_from_crop: np.ndarray, size_px: int) -> np.ndarray:
        return self._small.cut_rgb(_chained(self._small_from_image, image_from_crop), size_px)


def _chained(level_from_image: np.ndarray, image_from_crop: np.ndarray) -> np.ndarray:
    return level_from_image[:2] @ np.vstack([image_from_crop, (0, 0, 1)])
