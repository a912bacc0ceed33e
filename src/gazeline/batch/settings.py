"""The options that decide what a table holds, in a form that travels to other processes and machines."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from gazeline import __version__
from gazeline.calibration.matching import CalibrationFolder, calibration_folder
from gazeline.calibration.stored import Calibration
from gazeline.errors import GazelineError
from gazeline.estimation.gallery import Estimator, new_estimator
from gazeline.estimation.tiles import Grid
from gazeline.models.resolve import model_path
from gazeline.storage.identity import file_sha256


@dataclass(frozen=True)
class Settings:
    """The options of `predict_video`, as names and paths. `calibration` may be a folder with one for each person."""

    model: str | Path | None = None
    camera: str | Path | None = None
    calibration: str | Path | None = None
    device: str = "cpu"
    one_person: bool = False
    mirrored: bool = False
    smooth: bool = False
    tiles: str | None = None

    def __post_init__(self) -> None:
        if self.tiles is not None:
            object.__setattr__(self, "tiles", str(Grid.parse(self.tiles)))

    @cached_property
    def calibrations(self) -> CalibrationFolder | None:
        return calibration_folder(self.calibration)

    def for_recording(self, path: str | Path) -> Self:
        """With the recording's own calibration. Raises if a folder of them has none for it."""
        return replace(self, calibration=self.calibrations.find(path)) if self.calibrations else self

    def narrowed(self, recordings: Iterable[str]) -> Self:
        """With the one calibration that all the recordings use, so that their table depends on no other."""
        # What is wrong with a recording's calibration fails that recording alone, when its turn comes.
        with suppress(GazelineError):
            if self.calibrations and len(own := set(map(self.for_recording, recordings))) == 1:
                return next(one for one in own if one.files())
        return self

    def files(self) -> dict[str, Path]:
        """The files that the estimator reads, by option."""
        one_file = None if self.calibrations else self.calibration
        sha256 = Calibration.load(one_file).setup.model_sha256 if one_file else ""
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
        files = {option: _sha256(path) for option, path in self.files().items()}
        return {"gazeline": __version__} | asdict(self) | files


class Estimators:
    """Gives each input its estimator, which is one and the same unless they have calibrations of their own.

    Bad settings raise here, once, and not for every input.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._load = lru_cache(2)(lambda own: new_estimator(**asdict(own)))
        self._load(replace(settings, calibration=None) if not settings.tiles and settings.calibrations else settings)

    def __call__(self, path: str) -> Estimator:
        return self._load(self.settings.for_recording(path))


def _sha256(path: Path) -> str:
    if not path.is_dir():
        return file_sha256(path)
    files = {file.relative_to(path).as_posix(): file_sha256(file) for file in path.rglob("*.json")}
    return hashlib.sha256(ascii(sorted(files.items())).encode()).hexdigest()
