"""The state behind the live page: estimating, calibrating and recording. It knows nothing of the network."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from gazeline.calibration.fit import ADVICE, ROUGH_ERROR_DEG, Validation, mean_error
from gazeline.calibration.stored import Calibration, ScreenError
from gazeline.calibration.targets import gazes_per_target
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.result import Gazes
from gazeline.estimation.smoothing import GazeSmoother
from gazeline.live import messages
from gazeline.live.hints import hint_for
from gazeline.live.recording import SOURCE, Recording
from gazeline.media.drawing import arrow_offset
from gazeline.procedures.sampling import fit_to_gazes, validate_on
from gazeline.tables.rows import table_rows

Message = dict[str, Any]

_MAX_COLLECTED_FRAMES = 6000
_RADIUS_80_PER_MEAN = 1.43  # of a 2D Gaussian: the circle that holds 80%, over the mean distance
_NO_RECORDING = {"running": False, "frames": 0}


class Session:
    """One person at one screen. Not thread-safe."""

    def __init__(self, estimator: GazeEstimator, camera_px: tuple[int, int] | None = None) -> None:
        self.calibration: Calibration | None = estimator.calibration
        self.recording: Recording | None = None
        self._estimator = estimator
        known = estimator.camera or (self.calibration and self.calibration.setup.camera)
        self._camera_px = camera_px or (known and known.size_wh) or (640, 480)
        self._smoother = GazeSmoother()
        self._collected: deque[tuple[float, Gazes]] | None = None
        self._checks: list[Validation] = []
        self._fresh_error: ScreenError | None = None
        self._usual_error_deg = np.nan
        self._frames = 0

    def state(self) -> Message:
        calibration = self.calibration and {
            "screen_px": self.calibration.screen.size_px,
            "left_out_error": self.calibration.error._asdict(),
            "fresh_error": self._fresh_error and self._fresh_error._asdict(),
            "checks": [_describe_check(check) for check in self._checks],
        }
        camera = {"camera_px": self._camera_px, "mirrored": self._estimator.mirrored}
        return {"type": "state", "calibration": calibration} | camera | self._recording_state()

    def frame(self, message: bytes) -> tuple[Message, list[Message]]:
        """Estimate one frame. Returns what the page shows, and the table's rows."""
        time_s, image_rgb = messages.read_frame(message)
        gazes = self._estimator.step(image_rgb, time_s)
        rows = table_rows(SOURCE, self._frames, time_s, gazes)
        if self._collected is not None:
            self._collected.append((time_s, gazes))
        if self.recording and self.recording.running:
            self.recording.add(self._frames, time_s, gazes)
        self._frames += 1

        index = _main_face(gazes)
        face = gazes[index : index + 1]
        shown = {
            "type": "frame",
            "time_s": time_s,
            "size_px": image_rgb.shape[1::-1],
            "faces": [_describe_face(gazes, number) for number in range(len(gazes))],
            "row": rows[index],
            "hint": hint_for(image_rgb, face) or self._seat_hint(face),
            "dot": self._dot(time_s, face),
        }
        return shown | self._recording_state(), rows

    def command(self, message: str) -> Message | None:
        """Obey the page, and perhaps answer."""
        command = messages.read_command(message)
        match command["type"]:
            case "collect":
                if self.recording and self.recording.running:
                    raise GazelineError("stop the recording before calibrating")
                # The fit needs raw estimates.
                self._collected, self._estimator.calibration = deque(maxlen=_MAX_COLLECTED_FRAMES), None
            case "cancel":
                self.stop_collecting()
            case "calibrate":
                try:
                    return self._calibrate(messages.read_calibration_request(command))
                finally:
                    self.stop_collecting()
            case "record":
                self.stop_collecting()
                earlier, self.recording = self.recording, Recording(self.calibration)
                if earlier:
                    earlier.discard()
            case "stop":
                if self.recording:
                    self.recording.stop()
            case unknown:
                raise GazelineError(f"unknown command {unknown[:40]!r}")
        return None

    def stop_collecting(self) -> None:
        if self._collected is not None:
            self._collected, self._estimator.calibration = None, self.calibration

    def close(self) -> Path | None:
        """Delete the recording if it was downloaded. If not, keep it and return its path."""
        if not self.recording:
            return None
        self.recording.stop()
        if self.recording.frames and not self.recording.downloaded:
            return self.recording.path
        self.recording.discard()
        return None

    def _calibrate(self, request: messages.CalibrationRequest) -> Message:
        if self._collected is None:
            raise GazelineError("no calibration is under way")
        groups = gazes_per_target(request.targets, self._collected)
        report = fit_to_gazes(request.targets, groups, request.screen, self._estimator)
        calibration, warnings = report.calibration, report.warnings
        fresh_groups = gazes_per_target(request.fresh_targets, self._collected)
        fresh = validate_on(calibration, request.fresh_targets, fresh_groups)
        self.calibration, self._checks = calibration, report.checks + fresh
        self._estimator.reset()  # or it would stay with whoever calibrated before
        self._fresh_error = mean_error(fresh) if fresh else None
        if self._fresh_error and calibration.error.deg <= ROUGH_ERROR_DEG < self._fresh_error.deg:
            warnings.append(f"the check on fresh targets went poorly: {ADVICE}")
        claimed = np.array([gazes.error_deg[_main_face(gazes)] for _, gazes in self._collected if len(gazes)])
        self._usual_error_deg = np.nanmedian(claimed) if np.isfinite(claimed).any() else np.nan
        poor = max(calibration.error.deg, self._fresh_error.deg if self._fresh_error else 0) > ROUGH_ERROR_DEG
        return {"type": "calibrated", "warnings": warnings, "poor": poor}

    def _dot(self, time_s: float, face: Gazes) -> Message | None:
        """The gaze point steadied for the eye, with a ring that grows when the model is less sure than it was."""
        if not self.calibration or not np.isfinite(face.screen_px).any():
            return None
        direction = self._smoother(int(face.face_id[0]), time_s, face.direction_cam[0])
        point_px = self.calibration.screen_px(face.origin_cam_mm[0], direction)
        if not np.isfinite(point_px).all():
            return None
        error_px = max(self.calibration.error.px, self._fresh_error.px if self._fresh_error else 0)
        doubt = float(np.fmax(face.error_deg[0] / self._usual_error_deg, 1))
        return {"point_px": point_px.tolist(), "radius_px": _RADIUS_80_PER_MEAN * error_px * doubt}

    def _seat_hint(self, face: Gazes) -> str | None:
        calibration = self._estimator.calibration
        if calibration and np.isnan(face.screen_px).all() and not face.is_participant.any():
            return "Move back to where you calibrated"
        return None

    def _recording_state(self) -> Message:
        return {"recording": self.recording.describe() if self.recording else _NO_RECORDING}


def _main_face(gazes: Gazes) -> int:
    """The participant, or else the largest face; 0 if there is none."""
    return int(np.lexsort([gazes.box_px[:, 2], gazes.is_participant])[-1]) if len(gazes) else 0


def _describe_face(gazes: Gazes, index: int) -> Message:
    arrow = arrow_offset(gazes.direction_cam[index], gazes.origin_cam_mm[index]) * (-1 if gazes.mirrored else 1, 1)
    return {
        "box_px": gazes.box_px[index].tolist(),
        "eyes_px": gazes.eyes_px[index].tolist(),
        "arrow": arrow.tolist() if gazes.has_gaze[index] else None,
    }


def _describe_check(check: Validation) -> Message:
    middle_px = np.median(check.points_px, 0)
    estimate_px = middle_px.tolist() if np.isfinite(middle_px).all() else None
    return {"target_px": check.samples.target_px.tolist(), "estimate_px": estimate_px}
