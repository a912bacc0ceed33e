"""Where people look, from ordinary photos, videos and webcams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gazeline.batch.study import run_study as run_study
    from gazeline.calibration.stored import Calibration as Calibration
    from gazeline.errors import GazelineError as GazelineError
    from gazeline.estimation.annotation import draw_gazes as draw_gazes
    from gazeline.estimation.estimator import GazeEstimator as GazeEstimator
    from gazeline.estimation.gallery import GalleryEstimator as GalleryEstimator
    from gazeline.estimation.result import Gazes as Gazes
    from gazeline.geometry.camera import Camera as Camera
    from gazeline.geometry.screen import Screen as Screen
    from gazeline.media.frame import Frame as Frame
    from gazeline.media.inputs import read_frames as read_frames
    from gazeline.media.photos import read_photo as read_photo
    from gazeline.prediction import predict as predict
    from gazeline.prediction import predict_video as predict_video
    from gazeline.procedures.at_lens import calibrate_at_lens as calibrate_at_lens
    from gazeline.procedures.camera_tracker import CameraTracker as CameraTracker
    from gazeline.procedures.collecting import Calibrator as Calibrator
    from gazeline.procedures.recordings import calibrate as calibrate
    from gazeline.procedures.study import calibrate_study as calibrate_study
    from gazeline.summary.run import summarize as summarize
    from gazeline.tables.reading import read_table as read_table
    from gazeline.tables.rows import table_rows as table_rows
    from gazeline.tables.sinks import TableWriter as TableWriter
    from gazeline.tables.table import GazeTable as GazeTable

__version__ = "0.3.0"

# Each name loads its module on first use, so that the command starts fast and training needs no decoder.
_MODULES = {
    "Calibration": "calibration.stored",
    "Calibrator": "procedures.collecting",
    "Camera": "geometry.camera",
    "CameraTracker": "procedures.camera_tracker",
    "Frame": "media.frame",
    "GalleryEstimator": "estimation.gallery",
    "GazeEstimator": "estimation.estimator",
    "GazeTable": "tables.table",
    "GazelineError": "errors",
    "Gazes": "estimation.result",
    "Screen": "geometry.screen",
    "calibrate": "procedures.recordings",
    "calibrate_at_lens": "procedures.at_lens",
    "calibrate_study": "procedures.study",
    "TableWriter": "tables.sinks",
    "draw_gazes": "estimation.annotation",
    "predict": "prediction",
    "predict_video": "prediction",
    "read_frames": "media.inputs",
    "read_photo": "media.photos",
    "read_table": "tables.reading",
    "run_study": "batch.study",
    "summarize": "summary.run",
    "table_rows": "tables.rows",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gazeline' has no attribute '{name}'")
    return getattr(import_module(f"gazeline.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
