"""Counting what a run has done, in a form that comes home from other processes and machines."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

Report = Callable[[str], None]


@dataclass
class Tally:
    """Each failure is one line that names its file."""

    frames: int = 0
    frames_with_face: int = 0
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    worth_retrying: bool = False  # a failure lay with the machine, not with the file's content
    people_set_aside: int = 0  # by `one_person`, counted in each input
    faces: int = 0  # counted in each frame
    faces_with_gaze: int = 0

    def __str__(self) -> str:
        share = self.frames_with_face / max(self.frames, 1)
        usable = f" Usable gaze: {self.faces_with_gaze / self.faces:.1%} of faces." if self.faces else ""
        set_aside = f" People set aside: {self.people_set_aside:,}." if self.people_set_aside else ""
        return f"Frames: {self.frames:,}, {share:.1%} with a face.{usable}{set_aside} Failures: {len(self.failures)}."

    def add(self, other: "Tally", report: Report = lambda line: None) -> None:
        """Count `other` in, and report its failures and those of its warnings that are new."""
        new_warnings = [line for line in other.warnings if line not in self.warnings]
        self.frames += other.frames
        self.frames_with_face += other.frames_with_face
        self.faces += other.faces
        self.faces_with_gaze += other.faces_with_gaze
        self.failures += other.failures
        self.warnings += new_warnings
        self.worth_retrying |= other.worth_retrying
        self.people_set_aside += other.people_set_aside
        for line in *new_warnings, *other.failures:
            report(line)

    @contextmanager
    def noting_warnings(self, report: Report) -> Iterator[None]:
        """Take the warnings of the logger `gazeline` into this tally."""

        def note(record: logging.LogRecord) -> bool:
            self.add(Tally(warnings=[record.getMessage()]), report)
            return False

        logger = logging.getLogger("gazeline")
        logger.addFilter(note)
        try:
            yield
        finally:
            logger.removeFilter(note)
