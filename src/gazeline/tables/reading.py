"""Reading a saved table back, a few thousand rows at a time, so that its text is never all in memory."""

import sys
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gazeline.errors import GazelineError
from gazeline.spreadsheets import Block, Sheet, cell_text, open_text, read_blocks
from gazeline.tables.schema import COLUMNS, SCHEMA, STATUSES, Column
from gazeline.tables.table import GazeTable

_ROWS_PER_PART = 2000
_KEYS = ("source", "frame", "time_s", "face_id", "status")
_TRUTH = {"1": 1.0, "1.0": 1.0, "true": 1.0, "0": 0.0, "0.0": 0.0, "false": 0.0, "": np.nan, "na": np.nan}

_Part = tuple[dict[str, np.ndarray], Callable[[int, str], GazelineError]]


def read_table(path: str | Path, columns: Collection[str] | None = None, optional: Collection[str] = ()) -> GazeTable:
    """Read a CSV or JSON Lines table of any length, also after a spreadsheet has saved it.

    `columns` names those that must be there, and leaves the other measures out, which saves time and memory.
    The measures in `optional` are read too, and are all NaN if the table lacks them.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "gaze.csv").write_text("Source;Frame;Time (s);Face id;Status\\na.mp4;1;0,04;0;ok")
    ...     read_table(Path(folder, "gaze.csv"))["time_s"]
    array([0.04])
    """
    path = Path(path)
    if unknown := [name for name in (*(columns or ()), *optional) if name not in SCHEMA]:
        raise GazelineError(f"a table has no column named {unknown[0]}; it has {', '.join(SCHEMA)}")
    needed = list(dict.fromkeys([*_KEYS, *(columns or ())]))
    wanted = [column for column in SCHEMA.values() if columns is None or column.name in (*needed, *optional, "tile")]
    # An array grows in place; a list of parts would need twice the memory to be joined.
    arrays: dict[str, np.ndarray] = {}
    rows = 0
    for part, error in _parts(path, needed, wanted):
        _check(part, error)
        end = rows + len(part["frame"])
        for name, values in part.items():
            array = arrays.setdefault(name, np.empty(0, np.int64 if name == "frame" else values.dtype))
            if len(array) < end:
                array.resize(end * 5 // 4, refcheck=False)
            array[rows:end] = values
        rows = end
    if not rows:
        raise GazelineError(f"{path}: the table has no rows")
    if "tile" in arrays and np.isnan(arrays["tile"][:rows]).all():
        del arrays["tile"]
    absent = {name: np.full(rows, np.nan) for name in optional if name not in arrays}
    return GazeTable({name: array[:rows] for name, array in arrays.items()} | absent)


def recorded_sources(path: Path) -> tuple[list[str], bool]:
    """A table's videos and cameras, and whether it also has rows without a time, as those of photos."""
    timed: dict[str, None] = {}
    untimed = False
    for part, _ in _parts(path, list(_KEYS), [SCHEMA["source"], SCHEMA["time_s"]]):
        has_time = ~np.isnan(part["time_s"])
        timed |= dict.fromkeys(part["source"][has_time])
        untimed |= not has_time.all()
    if not (timed or untimed):
        raise GazelineError(f"{path}: the table has no rows")
    return list(timed), untimed


def _parts(path: Path, needed: list[str], wanted: list[Column]) -> Iterator[_Part]:
    return (_json_parts if path.suffix.lower() == ".jsonl" else _csv_parts)(path, needed, wanted)


def _csv_parts(path: Path, needed: list[str], wanted: list[Column]) -> Iterator[_Part]:
    for block in read_blocks(path, needed, _ROWS_PER_PART):
        present = [column for column in wanted if column.name in block.columns]
        if part := _plain_part(block, present):
            yield part
        elif len(sheet := block.sheet()):
            mark = sheet.decimal_mark(name for name in COLUMNS if SCHEMA[name].kind is float and name in sheet)
            yield {column.name: _csv_column(sheet, column, mark) for column in present}, sheet.error


def _plain_part(block: Block, wanted: list[Column]) -> _Part | None:
    """Lines as gazeline writes them, which NumPy reads five times faster. None if there is anything unusual."""
    text = "".join(block.lines)
    if block.separator != "," or not text.strip() or any(block.columns.count(one.name) > 1 for one in wanted):
        return None
    kinds = {column.name: object if column.kind is str else float for column in wanted}
    fields = [(name, kinds[name]) if name in kinds else (f" {place}", "U1") for place, name in enumerate(block.columns)]
    filled = text.replace(",,", ",nan,").replace(",,", ",nan,").replace(",\n", ",nan\n")
    try:
        rows = np.loadtxt(filled.split("\n"), fields, comments=None, delimiter=",", quotechar='"', ndmin=1)
    except ValueError:
        return None
    if len(rows) != len(block.lines):
        return None
    arrays = {}
    for column in wanted:
        values = rows[column.name]
        if column.kind is str:
            texts = {cell: sys.intern(cell_text(cell)) for cell in set(values)}
            odd = any(cell in ("", "nan") or cell != cell.strip() or ",nan," in cell or '"' in cell for cell in texts)
            odd |= column.name == "status" and not texts.keys() <= set(STATUSES)
            values = np.array([texts[cell] for cell in values], object)
        elif column.kind is bool:
            odd = not np.isin(values[~np.isnan(values)], (0, 1)).all()
        else:
            odd = not np.isfinite(values).all() if column.required else bool(np.isinf(values).any())
        if odd:
            return None
        arrays[column.name] = values
    return arrays, lambda row, cause: GazelineError(f"{block.path}, line {block.lines_before + 1 + row}: {cause}")


def _csv_column(sheet: Sheet, column: Column, mark: str | None) -> np.ndarray:
    if column.kind is str:
        texts = sheet.texts(column.name)
        if column.name == "status":
            texts = [text.lower() for text in texts]
        return _shared_strings(texts)
    if column.kind is bool:
        texts = sheet.texts(column.name, optional=True)
        return np.array([_TRUTH.get(text.lower(), np.inf) for text in texts])
    return sheet.numbers(column.name, optional=not column.required, mark=mark)


def _json_parts(path: Path, needed: list[str], wanted: list[Column]) -> Iterator[_Part]:
    decoder = _json_decoder(tuple(needed))
    with open_text(path) as file:
        filled = ((line, text) for line, text in enumerate(file, 1) if text.strip())
        while batch := list(islice(filled, _ROWS_PER_PART)):

            def error(row: int, cause: str, batch: list[tuple[int, str]] = batch) -> GazelineError:
                return GazelineError(f"{path}, line {batch[row][0]}: {cause}")

            rows: list[Any] = []
            try:
                for _, text in batch:
                    rows.append(decoder.decode(text))
            except msgspec.DecodeError as cause:
                raise error(len(rows), f"not a row of a gaze table ({cause})") from cause
            cells = dict(zip(SCHEMA, zip(*map(msgspec.structs.astuple, rows), strict=True), strict=True))
            arrays = {
                column.name: _shared_strings(cells[column.name])
                if column.kind is str
                else np.array(cells[column.name], float)
                for column in wanted
            }
            yield arrays, error


@cache
def _json_decoder(needed: tuple[str, ...]) -> msgspec.json.Decoder:
    fields: list[Any] = []
    for name, column in SCHEMA.items():
        kind: Any = float if column.kind is int else column.kind
        fields.append((name, kind if column.required else kind | None, msgspec.NODEFAULT if name in needed else None))
    return msgspec.json.Decoder(msgspec.defstruct("Row", fields, kw_only=True))


def _shared_strings(texts: Collection[str]) -> np.ndarray:
    return np.array(list(map(sys.intern, texts)), object)


def _check(part: dict[str, np.ndarray], error: Callable[[int, str], GazelineError]) -> None:
    if not set(part["status"]) <= set(STATUSES):
        row, status = next(pair for pair in enumerate(part["status"]) if pair[1] not in STATUSES)
        raise error(row, f"status is {status[:40]!r}, which is none of {', '.join(STATUSES)}")
    for name, values in part.items():
        if SCHEMA[name].kind is int:
            wrong, right = (values < 0) | (values > 2**53) | (values % 1 > 0), "a whole number from 0"
        elif SCHEMA[name].kind is bool:
            wrong, right = values > 1, "1, 0 or empty"
        else:
            continue
        if wrong.any():
            raise error(int(wrong.argmax()), f"{name} must be {right}")
