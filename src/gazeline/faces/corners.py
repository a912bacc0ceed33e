"""A small network that has learnt where the iris network puts a plain face's eye corners, far more cheaply.

`scripts/distil_eye_corners.py` makes it.
"""

from pathlib import Path

import cv2
import numpy as np

from gazeline.faces.eyes import gap_of
from gazeline.faces.picture import Picture

NETWORK_FILE = Path(__file__).with_name("eye_corners.onnx")
PATCH_WH = (48, 32)
STEP = 0.015  # of the distance between the eyes, from one pixel of a patch to the next


class QuickEyeLocator:
    def __init__(self) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(NETWORK_FILE, options, ["CPUExecutionProvider"])

    def __call__(self, picture: Picture, corners: np.ndarray) -> np.ndarray:
        """Better corners than those given, both as `corners_of` lays them out."""
        (offsets,) = self._session.run(None, {"patches": cut_eyes(picture, corners, PATCH_WH).astype(np.float32)})
        return corners.mean(1, keepdims=True) + mirror_left(offsets @ (1, 1j)) * STEP * gap_of(corners)


def mirror_left(offsets: np.ndarray) -> np.ndarray:
    """(2, 2) complex offsets from each eye's centre. The network knows right eyes only."""
    return np.array([offsets[0], -offsets[1].conj()])


def cut_eyes(picture: Picture, corners: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """(2, height, width) grey patches around the eyes, level with both, the left one mirrored."""
    fine, fine_wh = STEP * gap_of(corners) / 2, (2 * size_wh[0], 2 * size_wh[1])
    luma, luma_from_image = picture.luma_at(2 * abs(fine))
    patches = []
    for centre, across in zip(corners.mean(1).tolist(), (fine, -fine), strict=True):
        down = 1j * fine
        first = centre - (across * (fine_wh[0] - 1) + down * (fine_wh[1] - 1)) / 2
        columns = np.array([across, down, first])
        luma_from_patch = luma_from_image[:2] @ np.array([columns.real, columns.imag, (0, 0, 1)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        patch = cv2.warpAffine(luma, luma_from_patch, fine_wh, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        patches.append(cv2.resize(patch, size_wh, interpolation=cv2.INTER_AREA))
    return np.array(patches)
