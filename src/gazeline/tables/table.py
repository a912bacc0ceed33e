"""A whole table in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gazeline.tables.schema import SCHEMA


@dataclass(frozen=True, eq=False)
class GazeTable:
    """One array per column. Numbers are floats with NaN where a cell is empty, but `frame` holds integers.

    >>> table = GazeTable({"source": np.array(["a.mp4", "b.mp4", "a.mp4"]), "yaw_deg": np.array([1.0, 2.0, 30.0])})
    >>> table[table["yaw_deg"] < 10]["source"].tolist()
    ['a.mp4', 'b.mp4']
    >>> {source: len(recording) for source, recording in table.by_source()}
    {'a.mp4': 2, 'b.mp4': 1}
    """

    columns: Mapping[str, np.ndarray]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __repr__(self) -> str:
        return f"<GazeTable: {len(self):,} rows of {', '.join(self.columns)}>"

    def __getitem__(self, which: Any) -> Any:
        """A column by its name, or the table of the rows that a slice, a mask or positions select."""
        if isinstance(which, str):
            return self.columns[which]
        if isinstance(which, int | np.integer):
            which = [which]
        return type(self)({name: values[which] for name, values in self.columns.items()})

    def stack(self, *names: str) -> np.ndarray:
        """(N, len(names)), such as the vectors in `gaze_x`, `gaze_y` and `gaze_z`."""
        return np.stack([self.columns[name] for name in names], 1)

    def by_source(self) -> Iterator[tuple[str, Self]]:
        """Each video or photo with its rows, in the order in which they first appear."""
        sources = self["source"]
        if not len(sources):
            return
        starts = [0, *(np.flatnonzero(sources[1:] != sources[:-1]) + 1).tolist()]
        runs: dict[str, list[slice]] = {}
        for start, stop in zip(starts, [*starts[1:], len(sources)], strict=True):
            runs.setdefault(str(sources[start]), []).append(slice(start, stop))
        for source, slices in runs.items():
            # A slice copies nothing.
            yield source, self[slices[0] if len(slices) == 1 else np.r_[tuple(slices)]]

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`, in which ids are nullable integers and `on_screen` is a nullable boolean."""
        import pandas as pd

        types = {int: "Int64", bool: "boolean"}
        nullable = (SCHEMA[name] for name in self.columns if not SCHEMA[name].required)
        return pd.DataFrame(self.columns).astype({c.name: types[c.kind] for c in nullable if c.kind in types})

    def to_polars(self) -> Any:
        """A `polars.DataFrame` with the schema's types, and null where a cell is empty."""
        import polars as pl

        return pl.DataFrame(
            pl.Series(name, values.tolist(), pl.String)
            if SCHEMA[name].kind is str
            else pl.Series(name, values, nan_to_null=True).cast(SCHEMA[name].kind)
            for name, values in self.columns.items()
        )
