"""The choices that `prepare` offers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gazeline.errors import UsageError
from gazeline.geometry.normalization import Normalization


@dataclass(frozen=True)
class PrepareOptions:
    """Each field is the command's option of that name."""

    normalization: Literal["virtual", "affine"] = "virtual"
    size: int = 224
    grey: bool = False
    scaled: bool = False
    camera: Path | None = None
    every: int = 5
    keep_blinks: bool = False
    head_relative: bool = False

    def __post_init__(self) -> None:
        try:
            Normalization(self.normalization, self.size)
        except ValueError as error:
            raise UsageError(str(error)) from error
        if self.every < 1:
            raise UsageError("--every must be at least 1")
        if self.scaled and self.normalization == "affine":
            raise UsageError("--scaled belongs to the virtual camera, and cannot go with --normalization affine")

    def normalized(self, centre_below_eyes_mm: float = Normalization.centre_below_eyes_mm) -> Normalization:
        """The face spans the same 140 mm at any size."""
        focal_px = Normalization.focal_px * self.size / Normalization.size_px
        return Normalization(
            self.normalization, self.size, focal_px, centre_below_eyes_mm=centre_below_eyes_mm, scaled=self.scaled
        )
