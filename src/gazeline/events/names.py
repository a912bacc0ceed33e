"""The names table, which merges face ids into people."""

from collections.abc import Collection
from itertools import combinations
from pathlib import Path

import numpy as np

from gazeline.events.rules import AWAY, LENS, UNKNOWN
from gazeline.events.sources import Sources, one_spelling
from gazeline.spreadsheets import read_sheet
from gazeline.tables.table import GazeTable

# One face may have two ids for a moment, as its track is handed over.
_MOST_SHARED_FRAMES = 5


class Names:
    """A row with an empty `person` leaves its id as it is. `areas` are names that no person may have."""

    def __init__(self, path: str | Path, sources: Sources, areas: Collection[str] = ()) -> None:
        sheet = self._sheet = read_sheet(path, ("source", "face_id", "person"))
        self._people = one_spelling(sheet.texts("person", optional=True))
        self._rows: dict[str, dict[int, int]] = {}  # by source and id
        taken = {name.casefold() for name in (LENS, AWAY, UNKNOWN, *areas)}
        cells = zip(sheet.texts("source"), sheet.numbers("face_id").tolist(), self._people, strict=True)
        for row, (typed, face_id, person) in enumerate(cells):
            if face_id < 0 or face_id % 1:
                raise sheet.error(row, "face_id must be a whole number from 0")
            if person.casefold() in taken:
                raise sheet.error(row, f"{person!r} is the name of something to look at; give this person another")
            rows = self._rows.setdefault(sources.one(typed, sheet, row), {})
            if person and self._people[earlier := rows.setdefault(int(face_id), row)] != person:
                raise sheet.error(
                    row, f"face {face_id:.0f} is {self._people[earlier]!r} on line {sheet.lines[earlier]}"
                )

    def of(self, source: str, table: GazeTable) -> dict[int, str]:
        """The names of a recording's ids, checked against its rows."""
        rows = self._rows.get(source, {})
        present = np.unique(table["face_id"][~np.isnan(table["face_id"])]).astype(int).tolist()
        for face_id in rows.keys() - set(present):
            known = ", ".join(map(str, present[:12])) + (", ..." if len(present) > 12 else "")
            raise self._sheet.error(rows[face_id], f"{source} has no face {face_id}; its ids are {known or 'none'}")
        names = {face_id: self._people[row] for face_id, row in rows.items()}
        for face_id, name in names.items():
            if name != str(face_id) and name in (str(other) for other in present if other not in names):
                raise self._sheet.error(rows[face_id], f"{name!r} is the id of another face in {source}; name both")

        frames = {face_id: set(table["frame"][table["face_id"] == face_id].tolist()) for face_id in rows}
        for first, second in combinations(rows, 2):
            if names[first] == names[second] and len(shared := frames[first] & frames[second]) > _MOST_SHARED_FRAMES:
                raise self._sheet.error(
                    rows[second],
                    f"faces {first} and {second} of {source} are in view together, as in frame {min(shared)}, "
                    f"so they cannot both be {names[first]!r}",
                )
        return names
