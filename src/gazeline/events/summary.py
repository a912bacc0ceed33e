"""What `summarize` returns, and its tables as CSV."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gazeline.events.figures import Row
from gazeline.spreadsheets import csv_cell

_DECIMALS_BY_ENDING = {"share": 4, "px": 1, "deg": 2, "hz": 2, "min": 2}


@dataclass(repr=False)
class Summary:
    """Each list holds the rows of the CSV file of that name, as dictionaries that a data frame takes as they are."""

    events: list[Row] = field(default_factory=list)
    people: list[Row] = field(default_factory=list)
    looks: list[Row] = field(default_factory=list)
    trials: list[Row] = field(default_factory=list)
    recordings: list[Row] = field(default_factory=list)
    methods: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def usable_share(self) -> float:
        """Over all recordings, each counted by its length."""
        total_s = sum(row["duration_s"] for row in self.recordings)
        return sum(row["usable_share"] * row["duration_s"] for row in self.recordings) / (total_s or 1)

    def __repr__(self) -> str:
        trials = f" Trial rows: {len(self.trials):,}." if self.trials else ""
        return (
            f"Recordings: {len(self.recordings):,}, {self.usable_share:.1%} usable. People: {len(self.people):,}. "
            f"Events: {len(self.events):,}.{trials}"
        )


def rounded(rows: Iterable[Row], columns: Sequence[str]) -> list[Row]:
    """The rows in their columns' order, with plain numbers of as many decimals as mean something."""
    decimals = {name: _DECIMALS_BY_ENDING.get(name.rsplit("_")[-1], 4) for name in columns}
    return [
        {
            name: round(float(row[name]), places) + 0.0 if isinstance(row[name], float) else row[name]
            for name, places in decimals.items()
        }
        for row in rows
    ]


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for cells in columns, *(row.values() for row in rows):
            file.write(",".join(map(_cell, cells)) + "\n")


def _cell(value: Any) -> str:
    return "" if value is None else csv_cell(value) if isinstance(value, str) else str(value)
