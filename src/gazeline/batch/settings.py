"""The options that decide what a table holds, in a form that travels to other processes and machines."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from gazeline import __version__
from gazeline.calibration.stored import Calibration
from gazeline.estimation.estimator import GazeEstimator
from gazeline.models.resolve import model_path
from gazeline.storage.identity import file_sha256


@dataclass(frozen=True)
class Settings:
    """`GazeEstimator`'s options, as names and paths."""

    model: str | Path | None = None
    camera: str | Path | None = None
    calibration: str | Path | None = None
    device: str = "cpu"
    one_person: bool = False
    mirrored: bool = False
    smooth: bool = False

    def estimator(self) -> GazeEstimator:
        return GazeEstimator(**asdict(self))

    def files(self) -> dict[str, Path]:
        """The files that the estimator reads, by option."""
        sha256 = Calibration.load(self.calibration).setup.model_sha256 if self.calibration else ""
        given = {"model": model_path(self.model, sha256), "camera": self.camera, "calibration": self.calibration}
        return {option: Path(path) for option, path in given.items() if path}

    def file_names(self) -> dict[str, str]:
        return {option: path.name for option, path in self.files().items()}

    def absolute(self) -> Self:
        """The same settings from any working directory. A shipped model stays a name."""
        files: dict[str, Any] = {option: path.absolute() for option, path in self.files().items()}
        if self.model is None or files["model"] != Path(self.model).absolute():
            del files["model"]
        return replace(self, **files)

    def describe(self) -> dict[str, Any]:
        """What a result depends on: gazeline's version and the options, with each file as its SHA-256."""
        files = {option: file_sha256(path) for option, path in self.files().items()}
        return {"gazeline": __version__} | asdict(self) | files
