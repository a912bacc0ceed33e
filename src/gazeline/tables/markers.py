"""The markers table: named moments that an experiment sends during a recording, on the clock of its `time_s`."""

from pathlib import Path

from gazeline.spreadsheets import csv_cell

MARKER_COLUMNS = ("marker", "time_s")
END_MARKER = "end"  # as trials, each marker lasts until the next; this one starts none
MAX_MARKER_CHARACTERS = 1000


def markers_beside(table: Path) -> Path:
    """Where the markers of a table are kept.

    >>> markers_beside(Path("gaze.csv")).name
    'gaze.markers.csv'
    """
    return table.with_suffix(".markers.csv")


def append_marker(path: Path, name: str, time_s: float) -> None:
    """The file appears with the first marker, and is whole after each.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     append_marker(Path(folder, "markers.csv"), "cat, left", 12.5)
    ...     Path(folder, "markers.csv").read_text().splitlines()
    ['marker,time_s', '"cat, left",12.500000']
    """
    with path.open("a", encoding="utf-8", newline="") as file:
        header = "" if file.tell() else ",".join(MARKER_COLUMNS) + "\n"
        file.write(f"{header}{csv_cell(name)},{time_s:.6f}\n")
