"""The one reader of users' CSV files, as spreadsheets save them, and the guard for cells that we write."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TextIO

import numpy as np

from gazeline.errors import GazelineError

_MAX_BYTES = 200_000_000
_MAX_TITLE_ROWS = 30
_SEPARATORS = ",;\t"
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
# Spreadsheets in many locales also split at semicolons.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
# How R and NumPy write an empty cell.
_MISSING = frozenset({"", "NA", "NaN", "nan"})
_PLAIN_WITH = {point: re.compile(rf"[0-9eE+\-{point}\n]*") for point in ".,"}
_NUMBER_WITH = {
    point: re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?")
    for point, groups in ((".", ", '"), (",", ". '"))
}


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. `cell_text` takes it off again."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def cell_text(cell: str) -> str:
    return plain_text(cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell)


def csv_cell(text: str) -> str:
    """Text as one CSV cell, which stays text in a spreadsheet.

    >>> print(csv_cell("=1+1"), csv_cell("Ann; Bo"))
    '=1+1 "Ann; Bo"
    """
    text = as_text(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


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
        cells = self._cells(column, optional)
        texts = {cell: cell_text(cell) for cell in set(cells)}
        return [texts[cell] for cell in cells]

    def numbers(self, column: str, *, optional: bool = False, mark: str | None = None) -> np.ndarray:
        """A column of finite numbers, with either decimal mark. If `optional`, an empty cell is NaN.

        Given the sheet's decimal `mark`, a column of plain numbers is read many times faster.
        """
        cells = self._cells(column, optional)
        if mark and (plain := _plain_numbers(cells, mark)) is not None:
            return plain
        readings = [_readings(cell) for cell in cells]
        own_marks = _proven_marks(readings) or set(mark or ())
        values = np.full(len(cells), np.nan)
        for row, (cell, reading) in enumerate(zip(cells, readings, strict=True)):
            if len(set(reading.values())) > 1:
                values[row] = reading[self._settled_mark(row, column, cell, own_marks)]
            elif reading:
                values[row] = next(iter(reading.values()))
            elif not (optional and cell in _MISSING):
                raise self.error(row, f"{column} is {cell[:40]!r}, which is not a number")
        return values

    def decimal_mark(self, columns: Iterable[str]) -> str | None:
        """For a sheet that a program wrote, with one mark throughout: the first that a cell of `columns` proves."""
        readings = (_readings(cell) for column in columns for cell in self._cells(column, True) if cell)
        return next((point for reading in readings if len(reading) == 1 for point in reading), None)

    def _settled_mark(self, row: int, column: str, cell: str, own_marks: set[str]) -> str:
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

    @cached_property
    def _cells_by_column(self) -> list[tuple[str, ...]]:
        return [cells[1:] for cells in zip_longest(self.columns, *self.rows, fillvalue="")]

    def _cells(self, column: str, optional: bool) -> Sequence[str]:
        if (count := self.columns.count(column)) != 1:
            raise GazelineError(f"{self.path}: {count or 'no'} columns are named {column}")
        cells = self._cells_by_column[self.columns.index(column)]
        if not optional and "" in cells:
            raise self.error(cells.index(""), f"{column} is empty")
        return cells


def read_sheet(path: str | Path, required: Sequence[str]) -> Sheet:
    """Read a UTF-8 table of up to 200 MB, separated by commas, semicolons or tabs, with at least one row.

    The header is the first row that has all the `required` columns. Titles above it and empty rows are skipped.
    """
    path = Path(path)
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise GazelineError(f"{path}: a table may have at most {_MAX_BYTES // 10**6} MB")
    [block] = read_blocks(path, required, None)
    if not len(sheet := block.sheet()):
        raise GazelineError(f"{path}: no rows below the header")
    return sheet


@dataclass(frozen=True)
class Block:
    """Lines below a header, not yet split into cells."""

    path: Path
    separator: str
    columns: tuple[str, ...]
    lines: list[str]
    lines_before: int

    def sheet(self) -> Sheet:
        rows = list(_filled_rows(self.path, self.lines, self.lines_before, self.separator, len(self.columns)))
        return Sheet(self.path, self.separator, self.columns, [cells for _, cells in rows], [line for line, _ in rows])


def read_blocks(path: Path, required: Sequence[str], size: int | None) -> Iterator[Block]:
    """A table of any length, in one or more blocks of about `size` lines."""
    with open_text(path) as file:
        top = _top_lines(file)
        separator, done, columns = _find_header(path, top, required)
        rest = chain(top[done:], file)
        while True:
            lines = list(islice(rest, size))
            # A quoted cell may go on in the next line.
            quotes = "".join(lines).count('"')
            while quotes % 2 and (line := next(rest, "")):
                lines.append(line)
                quotes += line.count('"')
            yield Block(path, separator, columns, lines, done)
            if size is None or len(lines) < size:
                return
            done += len(lines)


def has_columns(path: str | Path, names: Sequence[str]) -> bool:
    with open_text(Path(path)) as file:
        return any(set(names) <= set(columns) for *_, columns in _possible_headers(_top_lines(file)))


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise GazelineError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise GazelineError(f'{path}: not UTF-8 text: save it as "CSV UTF-8"') from error


def plain_text(text: str) -> str:
    """With accents composed and plain spaces, so that names which look the same are the same."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _is_filled(line: str) -> bool:
    return bool(line.strip(_SEPARATORS + " \n"))


def _top_lines(file: TextIO) -> list[str]:
    """The lines among which the header must be."""
    lines, filled = [], 0
    while filled <= _MAX_TITLE_ROWS and (line := file.readline()):
        lines.append(line)
        filled += _is_filled(line)
    return lines


def _possible_headers(top: list[str]) -> list[tuple[str, int, tuple[str, ...]]]:
    # Line by line, because a wrong separator must not trip over the quotes of a later row.
    return [
        (separator, line, tuple(map(_column_name, next(csv.reader([start[:100_000]], delimiter=separator)))))
        for line, start in enumerate(top, 1)
        if _is_filled(start)
        for separator in _SEPARATORS
    ]


def _find_header(path: Path, top: list[str], required: Sequence[str]) -> tuple[str, int, tuple[str, ...]]:
    candidates = _possible_headers(top)
    if not candidates:
        raise GazelineError(f"{path}: the file is empty")
    best = max(candidates, key=lambda found: (len(set(required) & set(found[2])), sum(map(bool, found[2]))))
    if missing := [name for name in required if name not in best[2]]:
        raise GazelineError(f"{path}: no column named {' or '.join(missing)}; the header needs {', '.join(required)}")
    return best


def _filled_rows(
    path: Path, lines: Iterable[str], header_line: int, separator: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                if any(cells[width:]):
                    raise GazelineError(
                        f"{path}, line {line}: more cells than the header's {width}: "
                        f"put quotes around a value that contains {separator!r}"
                    )
                yield line, cells
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise GazelineError(f"{path}, line {line}: check the quotes ({error})") from error


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFC", cell).casefold()).strip("_")


def _plain_numbers(cells: Sequence[str], mark: str) -> np.ndarray | None:
    """All cells at once, unless one is more than digits, signs and the decimal mark."""
    text = "\n".join(cells)
    if _PLAIN_WITH[mark].fullmatch(text):
        with suppress(ValueError):
            plain = cells if mark == "." else text.replace(",", ".").split("\n")
            values = np.array([cell or "nan" for cell in plain], float)
            if len(values) == len(cells) and not np.isinf(values).any():
                return values
    return None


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
