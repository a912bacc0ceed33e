"""Each input's overlay: a file that the user named, or one in a folder that mirrors the inputs."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gazeline.batch.places import mirrored_places, names_folder
from gazeline.errors import UsageError
from gazeline.media.inputs import OVERLAYS_MARK, PHOTO_SUFFIXES, VIDEO_SUFFIXES, Input
from gazeline.media.overlays import overlay_suffixes
from gazeline.storage.atomic import Draft, remove_drafts
from gazeline.storage.folder import OutputFile
from gazeline.storage.identity import file_state
from gazeline.storage.locks import locked
from gazeline.storage.provenance import Provenance

_MARK_TEXT = "gazeline does not look for inputs in this folder.\n"


@dataclass(frozen=True)
class Overlay:
    """Without a `folder`, the user named this very file, and it is replaced as usual. See `OutputFile.inherited`."""

    path: Path
    folder: Path | None = None
    inherited: bool = False

    def check(self, item: Input) -> None:
        if self.folder and self.path.exists():
            self._in(self.folder).check(_provenance(item))

    @contextmanager
    def draft(self, item: Input) -> Iterator[Draft]:
        if self.folder is None or item.kind == "photo":
            with Draft(self.path) as draft:
                yield draft
            return
        with locked(self.folder, self._in(self.folder).name), Draft(self.path) as draft:
            # While the lock is held, another draft of this overlay can only be a dead run's.
            draft.remove_abandoned()
            yield draft

    def publish(self, draft: Draft, item: Input, whole: bool) -> str | None:
        """Returns a line for the user if an earlier file had to be kept."""
        if self.folder:
            return self._in(self.folder).publish(draft, _provenance(item), whole=whole)
        draft.publish(keep_earlier=not whole)
        return None

    def _in(self, folder: Path) -> OutputFile:
        return OutputFile(folder, self.path.relative_to(folder).as_posix(), self.inherited)


def plan_overlays(inputs: Sequence[Input], overlay: str | Path | None) -> dict[Input, Overlay]:
    """The overlay's own path for a single input; otherwise a folder that mirrors the inputs."""
    if overlay is None or not inputs:
        return {}
    path = Path(overlay)
    if path.suffix and not names_folder(overlay):
        if len(inputs) > 1 and path.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES:
            raise UsageError(
                f"{overlay}: there are {len(inputs)} inputs, so --overlay takes a folder, such as overlays/"
            )
        if path.suffix.lower() not in (suffixes := overlay_suffixes(inputs[0])):
            raise UsageError(
                f"{overlay}: the overlay of a {inputs[0].kind} ends in {', '.join(suffixes)}, or / for a folder"
            )
        return {inputs[0]: Overlay(path)}
    # Release 0.2.0 left an empty mark, and no record of each overlay.
    inherited = file_state(path / OVERLAYS_MARK)[:1] == [0]
    planned = {}
    for item, place in zip(inputs, mirrored_places(inputs), strict=True):
        suffixes = overlay_suffixes(item)
        name = place if place.suffix.lower() in suffixes else f"{place}{suffixes[0]}"
        planned[item] = Overlay(path / name, path, inherited)
    return planned


@contextmanager
def drawing_into(overlays: Mapping[Input, Overlay]) -> Iterator[None]:
    """Refuse, before any work, an overlay whose place is taken. Afterwards, clear away what killed runs left."""
    for item, overlay in overlays.items():
        overlay.check(item)
    for folder in {overlay.folder for overlay in overlays.values() if overlay.folder}:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            # So that a later search of the folder around it does not take the overlays for inputs.
            (folder / OVERLAYS_MARK).write_text(_MARK_TEXT, encoding="utf-8")
    began_s = time.time()
    yield
    unlocked = [overlay.path for item, overlay in overlays.items() if item.kind == "photo" or not overlay.folder]
    with suppress(OSError):
        remove_drafts(unlocked, before_s=began_s)


def _provenance(item: Input) -> Provenance:
    # No two of a camera's recordings are the same input.
    return Provenance(secrets.token_hex()) if item.kind == "camera" else Provenance.of([item.path], origin=item.path)
