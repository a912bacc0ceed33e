"""The report and the exports, which take each recording while its rows are in memory."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from gazeline.events.coding import Coding
from gazeline.events.summary import Summary
from gazeline.reports.recordings import RecordingView, view_recording
from gazeline.reports.study import study_report
from gazeline.summary.bids import FOLDER as BIDS_FOLDER
from gazeline.summary.bids import BidsWriter
from gazeline.summary.elan import write_elan
from gazeline.summary.inputs import SavedTable
from gazeline.summary.methods import CITATION

REPORT = "report.html"
_ELAN_FOLDER = "elan"
EXPORT_FOLDERS = (_ELAN_FOLDER, BIDS_FOLDER)


class Outputs:
    def __init__(
        self,
        draft: Callable[[str], Path],
        tables: list[SavedTable],
        areas: list[str],
        note: Callable[[str], None],
        *,
        elan: bool,
        bids: bool,
        faces: bool,
    ) -> None:
        self._draft, self._areas, self._note, self._faces = draft, areas, note, faces
        self._elan_stems = _file_stems([name for table in tables for name in table.names.values()]) if elan else None
        self._bids = BidsWriter(draft) if bids else None
        self._views: list[RecordingView] = []

    def add(self, coding: Coding, table: SavedTable, source: str) -> None:
        video = table.video(source)
        self._views.append(view_recording(coding, self._areas, video if self._faces else None))
        if self._elan_stems:
            # ELAN asks for a video that is not where the file says.
            linked = video or (Path(source) if Path(source).suffix else None)
            if linked and not video:
                self._note(f"{table.path}: {source} is not found from here, so ELAN will ask where it is")
            path = self._draft(f"{_ELAN_FOLDER}/{self._elan_stems[coding.recording.source]}.eaf")
            write_elan(path, coding, linked, table.path)
        if self._bids:
            self._bids.add(coding)

    def finish(self, summary: Summary) -> None:
        if self._bids:
            self._bids.finish(summary.methods, CITATION)
        page = study_report(summary, self._views, self._areas, CITATION, self._faces)
        self._draft(REPORT).write_text(page, encoding="utf-8", errors="backslashreplace")


def _file_stems(sources: list[str]) -> dict[str, str]:
    """Safe names, with as many of their folders as it takes to tell the recordings apart."""
    paths = [PurePosixPath(source.replace("\\", "/")) for source in sources]
    for depth in range(1, 5):
        stems = ["_".join((*path.parent.parts, path.stem)[-depth:]) for path in paths]
        stems = [re.sub(r"[^\w\-]+", "_", stem).strip("_")[-50:] or "recording" for stem in stems]
        uses = Counter(stem.casefold() for stem in stems)
        if len(uses) == len(stems):
            break
    numbered = (stem if uses[stem.casefold()] == 1 else f"{stem}.{place}" for place, stem in enumerate(stems, 1))
    return dict(zip(sources, numbered, strict=True))
