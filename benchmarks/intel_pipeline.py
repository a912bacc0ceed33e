"""The peer: Intel's Open Model Zoo gaze pipeline on OpenVINO. Prints its seconds, CPU seconds and faces on a video.

python benchmarks/intel_pipeline.py NETWORKS VIDEO

NETWORKS is a folder that holds, at any depth, the .xml and .bin files of the four networks named below. Two choices
favour the peer: loading is not timed, and five landmarks stand in for the 35 of Intel's own demo.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

NETWORKS = {
    "detector": "face-detection-adas-0001",
    "landmarks": "landmarks-regression-retail-0009",
    "head": "head-pose-estimation-adas-0001",
    "gaze": "gaze-estimation-adas-0002",
}
_MIN_SCORE = 0.5
_EYE_CROP_PER_GAP = 0.8


class Pipeline:
    def __init__(self, folder: Path) -> None:
        # With this package at hand, importing OpenVINO reports to Intel.
        sys.modules["openvino_telemetry"] = None
        import openvino

        core = openvino.Core()
        self._networks = {}
        for role, name in NETWORKS.items():
            if not (path := min(folder.rglob(f"{name}.xml"), default=None)):
                raise SystemExit(f"{folder}: {name}.xml is missing")
            self._networks[role] = core.compile_model(path, "CPU")

    def __call__(self, image_bgr: np.ndarray) -> list[np.ndarray]:
        """Each face's gaze vector."""
        height, width = image_bgr.shape[:2]
        detections = self._run("detector", image_bgr)[0].reshape(-1, 7)
        boxes_px = detections[detections[:, 2] > _MIN_SCORE, 3:].clip(0, 1) * (width, height, width, height)
        return [self._gaze(image_bgr, *box) for box in boxes_px.astype(int).tolist()]

    def _gaze(self, image_bgr: np.ndarray, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        face = image_bgr[top:bottom, left:right]
        eyes_px = self._run("landmarks", face)[0].reshape(-1, 2)[:2] * (right - left, bottom - top) + (left, top)
        side_px = max(round(_EYE_CROP_PER_GAP * float(np.hypot(*(eyes_px[1] - eyes_px[0])))), 2)
        head = self._run("head", face)
        inputs = {"head_pose_angles": np.hstack([head[f"angle_{axis}_fc"] for axis in "ypr"])}
        for name, centre_px in zip(("left_eye_image", "right_eye_image"), eyes_px.tolist(), strict=True):
            eye = cv2.getRectSubPix(image_bgr, (side_px, side_px), centre_px)
            inputs[name] = _tensor(eye, self._networks["gaze"].input(name).shape)
        return self._networks["gaze"](inputs)[0][0]

    def _run(self, role: str, image_bgr: np.ndarray) -> Any:
        network = self._networks[role]
        return network(_tensor(image_bgr, network.input().shape))


def _tensor(image_bgr: np.ndarray, shape_nchw: Any) -> np.ndarray:
    resized = cv2.resize(image_bgr, (shape_nchw[3], shape_nchw[2]))
    return np.moveaxis(resized, 2, 0).astype(np.float32, order="C")[None]


def main(folder: str, video: str) -> None:
    pipeline, capture, faces = Pipeline(Path(folder)), cv2.VideoCapture(video), 0
    pipeline(np.zeros((720, 1280, 3), np.uint8))
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    while capture.grab():
        faces += len(pipeline(capture.retrieve()[1]))
    print(json.dumps([time.perf_counter() - start_s, time.process_time() - start_cpu_s, faces]))


if __name__ == "__main__":
    main(*sys.argv[1:])
