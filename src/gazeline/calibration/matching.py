"""Which calibration in a study's folder belongs to a recording: the one whose name is in the recording's path."""

import os
import re
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.spreadsheets import plain_text, read_sheet

OVERVIEW = "calibrations.csv"
# Words that say what a file is, and not whose.
_KIND_WORD = re.compile(r"\d*(cal|[ck]alib[^\W\d]*|dots?|targets?|lens|grid|points?)\d*")

Words = tuple[str, ...]


def words_of(text: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", plain_text(text).casefold()))


def is_kind_word(word: str) -> bool:
    return bool(_KIND_WORD.fullmatch(word.casefold()))


class CalibrationFolder:
    """`p01.json` belongs to `p01.mp4`, `P01_task.mp4` and `p01/day2/task.mp4`, and not to `p010.mp4`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Path(folder, "p01.json").touch()
    ...     CalibrationFolder(folder).find("study/p01/task.mp4").name
    'p01.json'
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        found = (path.relative_to(folder) for path in sorted(self.folder.rglob("*.json")))
        names = [path.with_suffix("") for path in found if not any(part[0] == "." for part in path.parts)]
        if not names:
            raise GazelineError(f"{folder}: no calibrations in this folder")
        # Those who failed count too, or their recordings could go to someone with a shorter name.
        if (self.folder / OVERVIEW).is_file():
            names += map(Path, read_sheet(self.folder / OVERVIEW, ["participant"]).texts("participant"))
        self._names = {name: [words_of(part) for part in name.parts] for name in names}

    def owners(self, recording: str | Path) -> list[Path]:
        """The names in the recording's path, less those that are only part of a longer one there."""
        path = self._own_parts(Path(recording))
        matches = {name: _places(parts, path) or _places(_whose(parts), path) for name, parts in self._names.items()}
        matches = {name: places for name, places in matches.items() if places}
        return [name for name, places in matches.items() if not any(places < other for other in matches.values())]

    def find(self, recording: str | Path) -> Path:
        """Raises, naming the recording, if no calibration or more than one could be meant."""
        owners = self.owners(recording)
        files = [self.folder / f"{name}.json" for name in owners]
        if not files:
            raise GazelineError(f"{recording}: no calibration in {self.folder} is named after it or its folder")
        if len(files) > 1:
            raise GazelineError(f"{recording}: its calibration could be {files[0]} or {files[1]}")
        if not files[0].is_file():
            raise GazelineError(f"{recording}: {owners[0]} has no calibration; see {self.folder / OVERVIEW}")
        return files[0]

    def _own_parts(self, recording: Path) -> list[Words]:
        """Folders above both the calibrations and the recording's own, such as the user's home, name nobody."""
        parts, others = (Path(os.path.abspath(path)).parts for path in (recording, self.folder))  # noqa: PTH100
        shared = sum(parts[:depth] == others[:depth] for depth in range(1, len(parts) - 1))
        last = parts[-1] if recording.is_dir() else recording.stem
        return [words_of(part) for part in (*parts[shared:-1], last)]


def calibration_folder(calibration: object) -> CalibrationFolder | None:
    """None unless the option names a folder."""
    named = calibration and isinstance(calibration, str | Path) and Path(calibration).is_dir()
    return CalibrationFolder(str(calibration)) if named else None


def _whose(name: list[Words]) -> list[Words]:
    return [own for part in name if (own := tuple(word for word in part if not is_kind_word(word)))]


def _places(name: list[Words], path: list[Words]) -> set[tuple[int, int]]:
    """Where in the path the parts of a name stand, each as whole words; empty unless all do."""
    places: set[tuple[int, int]] = set()
    for part in name:
        found = {
            (level, start + offset)
            for level, words in enumerate(path)
            # A bare number further on is more likely a trial's or a date's.
            for start in range(1 if "".join(part).isdigit() else len(words))
            if words[start : start + len(part)] == part
            for offset in range(len(part))
        }
        if not found:
            return set()
        places |= found
    return places
