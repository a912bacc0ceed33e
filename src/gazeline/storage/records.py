"""Versioned records: JSON that every later release opens whole."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from gazeline.errors import GazelineError
from gazeline.storage.atomic import atomic_path

Record = TypeVar("Record")
Migration = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class RecordFormat(Generic[Record]):
    """How one `kind` of record is stored. `schema` is a dataclass or a `msgspec.Struct`, and checks what is read.

    A new field with a default needs no new version, as reading fills it in. Any other change appends a migration:
    the first turns the content of version 1 into that of version 2, and so on.

    >>> @dataclass
    ... class Seat:
    ...     distance_mm: float
    ...     mirrored: bool = False
    >>> seats = RecordFormat("seat", Seat, [lambda old: {"distance_mm": 10 * old["distance_cm"]}])
    >>> seats.from_dict({"format_version": 1, "distance_cm": 60}, "seat.json")
    Seat(distance_mm=600.0, mirrored=False)
    >>> seats.to_dict(Seat(550.0))
    {'format_version': 2, 'distance_mm': 550.0, 'mirrored': False}
    """

    kind: str
    schema: type[Record]
    migrations: Sequence[Migration] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def read(self, path: str | Path) -> Record:
        try:
            text = Path(path).read_bytes()
        except OSError as error:
            raise GazelineError(f"{path}: {error.strerror}") from error
        return self.from_json(text, path)

    def write(self, path: str | Path, record: Record) -> None:
        with atomic_path(path) as partial:
            partial.write_text(self.to_json(record), encoding="utf-8")

    def from_json(self, text: str | bytes, source: str | Path) -> Record:
        """`source` names the text in messages."""
        try:
            # Unlike msgspec's parser, this one takes NaN and file names that are not Unicode.
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise GazelineError(f"{source}: not a gazeline {self.kind} ({error})") from error
        return self.from_dict(content, source)

    def to_json(self, record: Record) -> str:
        return json.dumps(self.to_dict(record), indent=2) + "\n"

    def from_dict(self, content: Any, source: str | Path) -> Record:
        """Migrate, validate and fill in defaults. Whatever is wrong is one `GazelineError` that names `source`."""
        version = content.get("format_version") if isinstance(content, Mapping) else None
        if type(version) is not int or version < 1:
            raise GazelineError(f"{source}: not a gazeline {self.kind}")
        if version > self.version:
            raise GazelineError(f"{source}: this {self.kind} has format version {version}; upgrade gazeline to read it")
        fields = {key: value for key, value in content.items() if key != "format_version"}
        try:
            for migrate in self.migrations[version - 1 :]:
                fields = migrate(fields)
            return msgspec.convert(fields, self.schema)
        except KeyError as error:
            raise GazelineError(f"{source}: a damaged {self.kind}: it has no {error}") from error
        except (msgspec.ValidationError, TypeError, ValueError, AttributeError) as error:
            raise GazelineError(f"{source}: a damaged {self.kind}: {error}") from error

    def to_dict(self, record: Record) -> dict[str, Any]:
        """Every field, defaults included, as plain data."""
        return {"format_version": self.version} | plain(record)


def plain(value: Any) -> Any:
    """Dataclasses, paths and arrays as data that JSON can hold."""
    return msgspec.to_builtins(value, enc_hook=_path_or_array)


def _path_or_array(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()
