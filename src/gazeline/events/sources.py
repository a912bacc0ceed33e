"""Which recording a user means by a `source` that they typed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from gazeline.spreadsheets import Sheet, plain_text


class Sources:
    """A recording may be named by the end of any of its paths, with or without the extension, in any letter case.

    >>> Sources({"rec/p01/Task.mp4": ["tables/p01/Task.csv"]}).matches("P01\\\\task")
    ['rec/p01/Task.mp4']
    """

    def __init__(self, other_paths_by_source: Mapping[str, Iterable[str]]) -> None:
        self.all = list(other_paths_by_source)
        self._by_ending: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
        for source, others in other_paths_by_source.items():
            for path in map(_path, (source, *others)):
                for parts in path.parts, (*path.parent.parts, path.stem):
                    for start in range(len(parts)):
                        self._by_ending[parts[start:]][source] = None
        self._exact = set(self.all)

    def matches(self, typed: str) -> list[str]:
        return [typed] if typed in self._exact else list(self._by_ending.get(_path(typed).parts, ()))

    def one(self, typed: str, sheet: Sheet, row: int) -> str:
        found = self.matches(typed)
        if not found:
            known = ", ".join(self.all[:3]) + (", ..." if len(self.all) > 3 else "")
            raise sheet.error(row, f"no table has the source {typed!r}; they have {known}")
        if len(found) > 1:
            raise sheet.error(row, f"{typed!r} could be {found[0]} or {found[1]}; give more of its path")
        return found[0]


def one_spelling(names: Iterable[str]) -> list[str]:
    """Names that differ only by letter case are the same, and keep their first spelling."""
    first: dict[str, str] = {}
    return [first.setdefault(name.casefold(), name) for name in names]


def _path(text: str) -> PurePosixPath:
    return PurePosixPath(plain_text(text).casefold().replace("\\", "/"))
