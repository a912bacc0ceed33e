"""Sinks take rows as they come. The command, the live page and the library all write through them."""

import json
from collections.abc import Iterable
from typing import Protocol, TextIO

from gazeline.errors import UsageError
from gazeline.estimation.result import Gazes
from gazeline.spreadsheets import csv_cell
from gazeline.tables.rows import table_rows
from gazeline.tables.schema import COLUMNS, SCHEMA, TILED_COLUMNS, Row, checked_format


class Sink(Protocol):
    def append(self, rows: Iterable[Row]) -> None: ...

    def flush(self) -> None: ...


class TableWriter:
    """The sink for a text stream that was opened with `newline=""`. The format is "csv" or "jsonl".

    `tiled` adds the column `tile`.

    >>> import io
    >>> stream = io.StringIO()
    >>> TableWriter(stream).write("a.mp4", 5, 0.2, Gazes.of())
    >>> [line[:25] for line in stream.getvalue().splitlines()]
    ['source,frame,time_s,face_', 'a.mp4,5,0.200000,,no_face']
    """

    def __init__(self, stream: TextIO, table_format: str = "csv", *, tiled: bool = False) -> None:
        self._stream = stream
        self._columns = TILED_COLUMNS if tiled else COLUMNS
        self._cell_formats = [
            (name, csv_cell if SCHEMA[name].kind is str else f"%.{SCHEMA[name].decimals}f".__mod__)
            for name in self._columns
        ]
        if checked_format(table_format) == "csv":
            self._line = self._csv_line
            stream.write(",".join(self._columns) + "\n")
        else:
            self._line = self._json_line

    def write(self, source: str, frame: int, time_s: float | None, gazes: Gazes) -> None:
        if gazes.tile is not None and self._columns is COLUMNS:
            raise UsageError("these faces are in a gallery's tiles, so their TableWriter needs tiled=True")
        self.append(table_rows(source, frame, time_s, gazes))

    def append(self, rows: Iterable[Row]) -> None:
        # In one write, so that a reader never sees part of a frame.
        self._stream.write("".join(map(self._line, rows)))

    def flush(self) -> None:
        self._stream.flush()

    def _csv_line(self, row: Row) -> str:
        return ",".join(["" if row[name] is None else text(row[name]) for name, text in self._cell_formats]) + "\n"

    def _json_line(self, row: Row) -> str:
        return json.dumps({name: row[name] for name in self._columns}, separators=(",", ":")) + "\n"


class RowList:
    """The sink that keeps its rows, as a worker does to hand them back."""

    def __init__(self) -> None:
        self.rows: list[Row] = []

    def append(self, rows: Iterable[Row]) -> None:
        self.rows += rows

    def flush(self) -> None:
        pass
