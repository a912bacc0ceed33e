"""Build hook: copies Google's face networks out of a pinned MediaPipe wheel, so that git holds no foreign binary."""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

WHEEL = "mediapipe==0.10.21"
WHEEL_SHA256 = "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"
# The networks are the same on every platform; naming one makes the checksum hold everywhere.
PIP_OPTIONS = ("--no-deps", "--only-binary=:all:", "--platform", "manylinux_2_28_x86_64", "--python-version", "3.11")
NETWORKS = (
    "face_detection/face_detection_short_range.tflite",
    "face_detection/face_detection_full_range_sparse.tflite",
    "face_landmark/face_landmark.tflite",
    "iris_landmark/iris_landmark.tflite",
)


class FaceNetworksHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = Path(self.root, "src", "gazeline", "faces", "networks")
        if all((folder / Path(name).name).is_file() for name in NETWORKS):
            return
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "-q", *PIP_OPTIONS, "-d", scratch, WHEEL], check=True
            )
            wheel = next(Path(scratch).glob("*.whl"))
            if hashlib.sha256(wheel.read_bytes()).hexdigest() != WHEEL_SHA256:
                raise RuntimeError(f"{wheel.name} does not have the expected SHA-256")
            folder.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(wheel) as archive:
                for name in NETWORKS:
                    (folder / Path(name).name).write_bytes(archive.read(f"mediapipe/modules/{name}"))
