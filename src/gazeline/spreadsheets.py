"""The one reader of users' CSV files, as spreadsheets save them, and the guard for cells that we write."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from gazeline.errors import GazelineError

_MAX_BYTES = 200_000_000
_MAX_TITLE_ROWS = 30
_SEPARATORS = ",;\t"
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER_WITH = {
    point: re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?")
    for point, groups in ((".", ", '"), (",", ". '"))
}


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. `Sheet.texts` takes it off again."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


@dataclass(frozen=True)
class Sheet:
    """The rows below a header. Column names are in lower case with underscores: `X (px)` is `x_px`."""

    path: Path
    separator: str
    columns: tuple[str, ...]
    rows: list[list[str]]
    lines: list[int]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def error(self, row: int, cause: str) -> GazelineError:
        """An error to raise, which names the file and the line of a row."""
        return GazelineError(f"{self.path}, line {self.lines[row]}: {cause}")

    def texts(self, column: str, *, optional: bool = False) -> list[str]:
        """A column's cells, with accents composed and plain spaces. An empty cell is an error unless `optional`."""
        cells = (
            cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in self._cells(column, optional)
        )
        return [unicodedata.normalize("NFC", cell).replace("\u00a0", " ") for cell in cells]

    def numbers(self, column: str, *, optional: bool = False) -> np.ndarray:
        """A column of finite numbers, with either decimal mark. If `optional`, an empty cell is NaN."""
        cells = self._cells(column, optional)
        readings = [_readings(cell) for cell in cells]
        own_marks = _proven_marks(readings)
        values = np.full(len(cells), np.nan)
        for row, (cell, reading) in enumerate(zip(cells, readings, strict=True)):
            if len(set(reading.values())) > 1:
                values[row] = reading[self._decimal_mark(row, column, cell, own_marks)]
            elif reading:
                values[row] = next(iter(reading.values()))
            elif cell:
                raise self.error(row, f"{column} is {cell[:40]!r}, which is not a number")
        return values

    def _decimal_mark(self, row: int, column: str, cell: str, own_marks: set[str]) -> str:
        """Settle a cell like 1,250 or 1.250. Only its own column can show that the mark is for thousands."""
        if len(own_marks) == 1:
            return next(iter(own_marks))
        mark = "." if "." in cell else ","
        if self._marks == {mark} or (mark == "." and not self._marks and self.separator != ";"):
            return mark
        raise self.error(
            row,
            f"{column} is {cell!r}, which could mean {cell.replace(mark, '')} or a fraction: "
            "write numbers without a thousands mark, and fractions with other than three decimals",
        )

    @cached_property
    def _marks(self) -> set[str]:
        return _proven_marks(_readings(cell) for row in self.rows for cell in row)

    def _cells(self, column: str, optional: bool) -> list[str]:
        if (count := self.columns.count(column)) != 1:
            raise GazelineError(f"{self.path}: {count or 'no'} columns are named {column}")
        index = self.columns.index(column)
        cells = [row[index] if index < len(row) else "" for row in self.rows]
        if not optional and "" in cells:
            raise self.error(cells.index(""), f"{column} is empty")
        return cells


def read_sheet(path: str | Path, required: Sequence[str]) -> Sheet:
    """Read a UTF-8 table of up to 200 MB, separated by commas, semicolons or tabs, with at least one row.

    The header is the first row that has all the `required` columns. Titles above it and empty rows are skipped.
    """
    path = Path(path)
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise GazelineError(f"{path}: a table may have at most {_MAX_BYTES // 10**6} MB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise GazelineError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise GazelineError(f'{path}: not UTF-8 text: save it as "CSV UTF-8"') from error

    separator, header_line, columns = _find_header(path, text, required)
    rows, lines = [], []
    for line, cells in _filled_rows(path, text, separator):
        if line <= header_line:
            continue
        if any(cells[len(columns) :]):
            raise GazelineError(
                f"{path}, line {line}: more cells than the header's {len(columns)}: "
                f"put quotes around a value that contains {separator!r}"
            )
        rows.append(cells)
        lines.append(line)
    if not rows:
        raise GazelineError(f"{path}: no rows below the header")
    return Sheet(path, separator, columns, rows, lines)


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, tuple[str, ...]]:
    # Line by line, because a wrong separator must not trip over the quotes of a later row.
    filled = (pair for pair in enumerate(io.StringIO(text), 1) if pair[1].strip(_SEPARATORS + " \n"))
    candidates = [
        (separator, line, tuple(map(_column_name, next(csv.reader([start[:100_000]], delimiter=separator)))))
        for line, start in islice(filled, _MAX_TITLE_ROWS + 1)
        for separator in _SEPARATORS
    ]
    if not candidates:
        raise GazelineError(f"{path}: the file is empty")
    best = max(candidates, key=lambda found: (len(set(required) & set(found[2])), sum(map(bool, found[2]))))
    if missing := [name for name in required if name not in best[2]]:
        raise GazelineError(f"{path}: no column named {' or '.join(missing)}; the header needs {', '.join(required)}")
    return best


def _filled_rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise GazelineError(f"{path}, line {line}: check the quotes ({error})") from error


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFC", cell).casefold()).strip("_")


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it fits."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    values = {
        point: float(re.sub(rf"[^\deE+\-{point}]", "", text).replace(",", "."))
        for point, pattern in _NUMBER_WITH.items()
        if pattern.fullmatch(text)
    }
    return {point: value for point, value in values.items() if math.isfinite(value)}


def _proven_marks(readings: Iterable[dict[str, float]]) -> set[str]:
    return {point for reading in readings if len(reading) == 1 for point in reading}
