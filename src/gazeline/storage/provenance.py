"""The record that gazeline keeps of each file that it puts into a folder."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from gazeline import __version__
from gazeline.storage.identity import fingerprint
from gazeline.storage.records import RecordFormat, plain


@dataclass(frozen=True)
class Provenance:
    """What a result is made from. `inputs` is any digest of the inputs, and `settings` is plain data.

    `origin` is the path of the recording or data set that a file stands for. A namesake cannot take that file's place.
    """

    inputs: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    origin: str = ""
    release: str = __version__

    @classmethod
    def of(
        cls, inputs: Iterable[str | Path], settings: Mapping[str, Any] | None = None, origin: str | Path = ""
    ) -> Self:
        """The provenance of what this release makes from these files."""
        return cls(fingerprint(map(Path, inputs)), dict(settings or {}), str(Path(origin).absolute()) if origin else "")

    def same_settings(self, other: Self) -> bool:
        mine, others = (json.dumps(plain(one.settings), sort_keys=True) for one in (self, other))
        return (self.release, mine) == (other.release, others)

    def is_rival(self, other: Self) -> bool:
        """Whether the two stand for different inputs that both exist. An origin that is gone may have moved."""
        if not (self.origin and other.origin) or self.inputs == other.inputs:
            return False
        mine, others = Path(self.origin), Path(other.origin)
        return mine.exists() and others.exists() and not mine.samefile(others)


@dataclass(frozen=True)
class FileRecord:
    """`details` belong to the command that made the file."""

    provenance: Provenance
    sha256: str
    details: dict[str, Any] = field(default_factory=dict)


def _from_study_table(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 was kept of a study's tables alone."""
    settings = old["recipe"]["settings"]
    provenance = {"inputs": old["recipe"]["inputs"], "settings": settings, "origin": old["origin"]}
    return {
        "provenance": provenance | {"release": settings["gazeline"]},
        "sha256": old["sha256"],
        "details": {"tally": old["tally"], "overlays": old["overlays"]},
    }


FILE_RECORD = RecordFormat("record of a file", FileRecord, [_from_study_table])
