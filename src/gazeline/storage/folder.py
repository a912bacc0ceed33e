"""The one rule for filling a folder.

A file is replaced only if gazeline made it, from the same input, and nobody has changed it since. A table must also
come from the same release and settings. Otherwise, a file of gazeline's is kept as `NAME.earlier1`. The user's own
file, or the result of another input that still exists, is left where it is, and the new one is refused.
"""

import logging
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError
from gazeline.storage.atomic import Draft, set_aside
from gazeline.storage.identity import file_sha256
from gazeline.storage.locks import RECORDS_FOLDER, locked
from gazeline.storage.provenance import FILE_RECORD, FileRecord, Provenance

_LOCKS = 16
_ROW_SUFFIXES = (".csv", ".tsv", ".jsonl")
_TABLE_SUFFIXES = (*_ROW_SUFFIXES, ".json", ".txt", ".gz", ".eaf")


@dataclass(frozen=True)
class OutputFile:
    """The place `name` in a folder of results.

    `inherited` says that a file there without a record may come from a release that kept none.
    """

    folder: Path
    name: str
    inherited: bool = False

    @property
    def path(self) -> Path:
        return self.folder / self.name

    def record(self) -> FileRecord | None:
        """How the file was made; None if there is no file, or gazeline did not make it."""
        return FILE_RECORD.read(self._record_path) if self.path.exists() and self._record_path.exists() else None

    def check(self, provenance: Provenance) -> None:
        """Raise if the place is taken for good. Call this before the work; publishing checks again."""
        if record := self.record():
            if record.provenance.is_rival(provenance):
                raise GazelineError(
                    f"{self.path}: this belongs to {record.provenance.origin}, not {provenance.origin}; "
                    "choose another folder"
                )
        elif self.path.exists() and not self.inherited:
            raise GazelineError(
                f"{self.path}: gazeline did not make this file, and it would be replaced; "
                "move it, or choose another folder"
            )

    def publish(
        self, draft: Draft, provenance: Provenance, details: dict[str, Any] | None = None, whole: bool = True
    ) -> str | None:
        """Put a draft of `path` in its place. Returns a line for the user if the earlier file had to be kept.

        A draft that is not `whole`, because its input failed midway, never costs the earlier file.
        """
        record = FileRecord(provenance, file_sha256(draft.path), details or {})
        with self._lock():
            self.check(provenance)
            reason = self._reason_to_keep(provenance, draft, whole) if draft.differs() else None
            line = reason and self._set_aside(reason)
            # In this order, a kill leaves neither a file without a record, nor an old file under the new record.
            if self.path.exists():
                draft.publish()
                FILE_RECORD.write(self._record_path, record)
            else:
                FILE_RECORD.write(self._record_path, record)
                draft.publish()
        return line

    def retire(self, provenance: Provenance) -> str | None:
        """Clear the place of an earlier run's file that has no successor. The user's own file stays."""
        with self._lock():
            if not (self.record() or (self.inherited and self.path.exists())):
                return None
            if reason := self._reason_to_keep(provenance, None, whole=True):
                return self._set_aside(reason)
            self.path.unlink()
            self._record_path.unlink()
        return None

    def _lock(self) -> AbstractContextManager[None]:
        # A lock of its own would litter a folder of photos, and one for all would make the workers queue.
        return locked(self.folder, f".publishing {zlib.crc32(os.fsencode(self.name.casefold())) % _LOCKS}")

    @property
    def _record_path(self) -> Path:
        return self.folder / RECORDS_FOLDER / f"{self.name}.json"

    def _reason_to_keep(self, provenance: Provenance, draft: Draft | None, whole: bool) -> str | None:
        record, suffix = self.record(), self.path.suffix.lower()
        if record is None:
            return "may come from an earlier release"
        if record.sha256 != file_sha256(self.path):
            return "was changed after gazeline made it"
        if draft and suffix in _ROW_SUFFIXES and _holds_every_line(draft.path, of=self.path):
            return None
        earlier = record.provenance
        if suffix in _TABLE_SUFFIXES and not earlier.same_settings(provenance):
            same_release = earlier.release == provenance.release
            return "was made with other settings" if same_release else f"was made by gazeline {earlier.release}"
        if earlier.inputs != provenance.inputs:
            return "was made from another input"
        return None if whole else "may hold more, as the input failed this time"

    def _set_aside(self, reason: str) -> str:
        kept = set_aside(self.path)
        with suppress(FileNotFoundError):
            self._record_path.replace(self._record_path.with_name(f"{kept.name}.json"))
        return f"{self.path}: the earlier file {reason}, so it is kept as {kept.name}"


def recorded_files(folder: Path, pattern: str) -> Iterator[tuple[str, FileRecord]]:
    """The name and record of each file that gazeline has put into a folder, at any depth, and that is still there."""
    records = folder / RECORDS_FOLDER
    for path in sorted(records.rglob(f"{pattern}.json")):
        name = path.relative_to(records).with_suffix("").as_posix()
        if record := OutputFile(folder, name).record():
            yield name, record


def check_folder(folder: Path, provenance: Provenance, names: Iterable[str], inherited: bool = False) -> None:
    """Raise now, before the work, if `fill_folder` would refuse one of these names."""
    if folder.is_file():
        raise GazelineError(f"{folder}: is a file; the output must be a folder")
    for name in names:
        OutputFile(folder, name, inherited).check(provenance)


@contextmanager
def fill_folder(
    folder: str | Path, provenance: Provenance, stale: Iterable[str] = (), inherited: bool = False
) -> Iterator[Callable[[str], Path]]:
    """Yield `draft(name)`, which gives an empty file to write. None takes its place until the block has succeeded.

    Files named in `stale` that this run did not write are cleared away, under the same rule. Another run into the
    folder waits its turn. Each file that had to be kept is a warning on the logger `gazeline`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for threshold_deg in 5, 10:
    ...         with fill_folder(folder, Provenance.of([], {"threshold_deg": threshold_deg})) as draft:
    ...             _ = draft("looks.csv").write_text(f"under {threshold_deg}")
    ...     sorted(path.name for path in Path(folder).glob("looks*"))
    ['looks.csv', 'looks.csv.earlier1']
    """
    folder = Path(folder)
    drafts: dict[str, Draft] = {}
    with locked(folder, ".filling"), ExitStack() as stack:

        def draft(name: str) -> Path:
            if name not in drafts:
                check_folder(folder, provenance, [name], inherited)
                drafts[name] = stack.enter_context(Draft(folder / name, Path(name).suffix))
                drafts[name].remove_abandoned()
            return drafts[name].path

        yield draft
        lines = [OutputFile(folder, name, inherited).publish(ready, provenance) for name, ready in drafts.items()]
        lines += [OutputFile(folder, name, inherited).retire(provenance) for name in stale if name not in drafts]
    for line in filter(None, lines):
        logging.getLogger("gazeline").warning(line)


def _holds_every_line(path: Path, of: Path) -> bool:
    with path.open("rb") as new, of.open("rb") as old:
        # Each search goes on where the last one ended, so both files are read once.
        return all(line in new for line in old)
