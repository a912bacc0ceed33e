"""A study's units of work: which inputs make which table."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from gazeline.batch.overlays import Overlay
from gazeline.batch.overview import TableDetails
from gazeline.batch.places import mirrored_places, path_key
from gazeline.batch.settings import Settings
from gazeline.errors import GazelineError
from gazeline.media.inputs import Input
from gazeline.storage.folder import OutputFile
from gazeline.storage.identity import file_state, is_among
from gazeline.storage.provenance import FileRecord, Provenance
from gazeline.tables.schema import TableFormat


@dataclass(frozen=True)
class Job:
    """One video, or the photos of one folder. Paths are absolute, so that any machine can take it."""

    inputs: tuple[Input, ...]
    origin: Path
    table: OutputFile
    overlays: Mapping[Input, Overlay]
    settings: Settings
    description: dict[str, Any]  # of the settings, on the machine that planned the study
    progress: Path | None = None  # where to note the frames done so far

    def provenance(self) -> Provenance:
        return Provenance.of((item.path for item in self.inputs), self.description, self.origin)


def plan_jobs(
    inputs: Sequence[Input],
    folder: Path,
    table_format: TableFormat,
    settings: Settings,
    overlays: Mapping[Input, Overlay],
) -> list[Job]:
    """`a/b.mp4` gets `a/b.csv`, or `a/b.mp4.csv` beside `a/b.mov`. The photos in `a` share `a/photos.csv`."""
    groups: dict[Path, list[Input]] = defaultdict(list)
    for item, place in zip(inputs, mirrored_places(inputs), strict=True):
        groups[place if item.kind == "video" else place.with_name("photos")].append(item)
    stems = Counter(path_key(place.with_suffix("")) for place in groups)
    settings, describe = settings.absolute(), cache(Settings.describe)
    jobs = []
    for place, items in groups.items():
        located = [replace(item, path=str(Path(item.path).absolute())) for item in items]
        origin = Path(located[0].path) if items[0].kind == "video" else Path(located[0].path).parent
        table = OutputFile(folder, f"{place.with_suffix('').as_posix()}.{table_format}")
        record = _record(table)
        # A video that had the short name before its namesake came keeps it.
        if stems[path_key(place.with_suffix(""))] > 1 and not (record and record.provenance.origin == str(origin)):
            table = OutputFile(folder, f"{place.as_posix()}.{table_format}")
            record = _record(table)
        details = TableDetails.of(record)
        drawn = {
            there: _located(overlays[item], details) for item, there in zip(items, located, strict=True) if overlays
        }
        if record and details and items[0].kind == "photo" and (others := _earlier_photos(details, located)):
            located, origin = [*located, *others], Path(record.provenance.origin)
        located.sort(key=lambda item: Path(item.path).name)
        own = settings.narrowed(item.path for item in located)
        jobs.append(Job(tuple(located), origin, table, drawn, own, describe(own)))
    return jobs


def _record(table: OutputFile) -> FileRecord | None:
    # A record that cannot be read fails its own job, later.
    with suppress(GazelineError):
        return table.record()
    return None


def _located(overlay: Overlay, details: TableDetails | None) -> Overlay:
    """The overlay from any working directory. Of one that 0.2.0 drew, its table's record is the only trace."""
    path = overlay.path.absolute()
    vouched = bool(details and details.overlays.get(str(path)) == file_state(path))
    return Overlay(path, overlay.folder and overlay.folder.absolute(), overlay.inherited or vouched)


def _earlier_photos(details: TableDetails, photos: Sequence[Input]) -> list[Input]:
    """The photos of earlier runs that still belong in this table. None do if one has a namesake among `photos`."""
    named = {Path(photo.path).name: Path(photo.path) for photo in photos}
    earlier = {Path(path): source for path, source in details.photos.items() if Path(path).exists()}
    if any(path.name in named and not is_among(path, [named[path.name]]) for path in earlier):
        return []
    return [
        Input(source, str(path), "photo", Path(path.name)) for path, source in earlier.items() if path.name not in named
    ]
