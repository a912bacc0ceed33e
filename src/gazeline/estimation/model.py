"""A gaze network in an ONNX file, with the crop settings that it carries."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gazeline.errors import GazelineError, UsageError
from gazeline.geometry.angles import unit
from gazeline.models.resolve import model_path
from gazeline.models.spec import METADATA_KEY, MODEL_FORMAT
from gazeline.storage.identity import file_sha256

_OUTPUT_SHAPES = {"gaze": (3,), "error_deg": (), "eyes_open": (2,), "head": (3,), "eyes_seen": (2,), "eyes_shut": (1,)}
# A cheaper network is fastest on one thread, which leaves the other cores to decoding and tracking.
_ONE_THREAD_MULTIPLY_ADDS = 150_000_000
# Bounds the memory of one run, however many faces there are.
_PIXELS_PER_RUN = 200_000
_SHIFTS_PX = (0, 0), (2, 1), (-2, -1), (-1, 2), (1, -2)


class Prediction(NamedTuple):
    """A network's answers for N faces, in the normalised camera's frame. What it does not predict is NaN."""

    gaze_norm: np.ndarray  # (N, 3)
    error_deg: np.ndarray  # (N,)
    eyes_open: np.ndarray  # (N, 2)
    head_norm: np.ndarray  # (N, 3)
    eyes_seen: np.ndarray  # (N, 2) the chance that nothing covers the eye
    eyes_shut: np.ndarray  # (N, 1) the chance that no eye is open
    features: np.ndarray  # (N, F) what the answers are read from; F is 0 if the file does not give them


class GazeModel:
    """`model` is a shipped name or a file from `gazeline export`; `device` is cpu, cuda or cuda:N. Thread-safe."""

    def __init__(self, model: str | Path | None = None, device: str = "cpu") -> None:
        self.path = model_path(model)
        self._session = _open_session(self.path, device, on_all_cores=False)
        metadata = self._session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise GazelineError(f"{self.path}: it has no gazeline settings; make it with gazeline export")
        self.settings = MODEL_FORMAT.from_json(metadata[METADATA_KEY], self.path)
        self.name, self.crop = self.settings.name, self.settings.crop
        self.is_large = (self.settings.multiply_adds or 0) > _ONE_THREAD_MULTIPLY_ADDS
        if self.is_large and device == "cpu":  # Only an open session shows the cost, and its threads are then fixed.
            del self._session
            self._session = _open_session(self.path, device, on_all_cores=True)
        offered = {output.name: output.shape for output in self._session.get_outputs()}
        self.reads_head = "head" in offered
        self.feature_count = int(offered["features"][-1]) if "features" in offered else 0
        self._shapes = _OUTPUT_SHAPES | {"features": (self.feature_count,)}
        self._outputs = [name for name in offered if name in self._shapes]
        inputs = {given.name: tuple(given.shape[1:]) for given in self._session.get_inputs()}
        if "gaze" not in self._outputs or inputs != self.crop.shapes:
            raise GazelineError(f"{self.path}: its inputs and outputs do not match its gazeline settings")
        pixels = sum(height * width for _, height, width in self.crop.shapes.values())
        self._faces_per_run = max(_PIXELS_PER_RUN // pixels, 1) * (1 if device == "cpu" else 16)

    @cached_property
    def sha256(self) -> str:
        return file_sha256(self.path)

    def unknown(self, count: int) -> Prediction:
        """NaN for each answer about so many faces."""
        return Prediction(*(np.full((count, *shape), np.nan) for shape in self._shapes.values()))

    def __call__(self, crops: dict[str, np.ndarray]) -> Prediction:
        """Predict from the stacked results of `cut_crops`."""
        count = len(next(iter(crops.values())))
        outputs = dict(zip(self._shapes, self.unknown(count), strict=True))
        for start in range(0, count, self._faces_per_run):
            part = slice(start, start + self._faces_per_run)
            answers = self._session.run(self._outputs, {name: images[part] for name, images in crops.items()})
            for name, answer in zip(self._outputs, answers, strict=True):
                outputs[name][part] = answer
        return Prediction(*outputs.values())

    def with_mirror(self, crops: dict[str, np.ndarray]) -> Prediction:
        """The mean of the answers for the crops and their mirror images: steadier, and the same on either side."""
        mirrored = {name: images[..., ::-1] for name, images in crops.items()}
        if "eyes" in crops:
            mirrored["eyes"] = np.roll(mirrored["eyes"], crops["eyes"].shape[2] // 2, axis=2)
        both = self({name: np.concatenate([crops[name], mirrored[name]]) for name in crops})
        gaze, error, eyes_open, head, eyes_seen, eyes_shut, features = (np.split(values, 2) for values in both)
        return Prediction(
            unit(gaze[0] + gaze[1] * (-1, 1, 1)),
            (error[0] + error[1]) / 2,
            (eyes_open[0] + eyes_open[1][:, ::-1]) / 2,
            unit(head[0] + head[1] * (-1, 1, 1)),
            (eyes_seen[0] + eyes_seen[1][:, ::-1]) / 2,
            (eyes_shut[0] + eyes_shut[1]) / 2,
            features[0],  # as in video, which has no mirror image
        )

    def with_shifts(self, crops: dict[str, np.ndarray]) -> Prediction:
        """`with_mirror`, averaged over small shifts of the crops: steadier still, at five times the cost."""
        shifted = {
            name: np.concatenate([_shifted(images, 2 if name == "eyes" else 1, *shift) for shift in _SHIFTS_PX])
            for name, images in crops.items()
        }
        mean = Prediction(*(np.mean(np.split(values, len(_SHIFTS_PX)), 0) for values in self.with_mirror(shifted)))
        return mean._replace(gaze_norm=unit(mean.gaze_norm), head_norm=unit(mean.head_norm))


def _shifted(images: np.ndarray, stacked: int, x_px: int, y_px: int) -> np.ndarray:
    """Each of the `stacked` pictures in an image moves by itself, and its edge is repeated."""
    height, width = images.shape[2] // stacked, images.shape[3]
    rows = (np.arange(height) + y_px).clip(0, height - 1) + height * np.arange(stacked)[:, None]
    return images[:, :, rows.ravel()][..., (np.arange(width) + x_px).clip(0, width - 1)]


def _open_session(path: Path, device: str, on_all_cores: bool) -> Any:
    import onnxruntime

    if not (named := re.fullmatch(r"cpu|cuda(?::(\d+))?", device)):
        raise UsageError(f"unknown device '{device}': choose cpu, cuda or cuda:N")
    providers: list[Any] = ["CPUExecutionProvider"]
    if device != "cpu":
        if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
            raise UsageError(
                f"device '{device}' needs ONNX Runtime's GPU build: "
                'run pip uninstall onnxruntime, then pip install "onnxruntime-gpu[cuda,cudnn]"'
            )
        onnxruntime.preload_dlls()
        # Batches vary in size, and an exhaustive search for convolution kernels would run again for each size.
        gpu = {"device_id": int(named[1] or 0), "cudnn_conv_algo_search": "HEURISTIC"}
        providers.insert(0, ("CUDAExecutionProvider", gpu))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 0 if on_all_cores else 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(path, options, providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = "not a readable ONNX model" if device == "cpu" else f"not a model that starts on device '{device}'"
        raise GazelineError(f"{path}: {cause}") from error
    if device != "cpu" and "CUDAExecutionProvider" not in session.get_providers():
        raise GazelineError(f"device '{device}' did not start: check the GPU's driver and the CUDA and cuDNN libraries")
    return session
