"""A recording's events as an ELAN annotation file."""

import mimetypes
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from gazeline import __version__
from gazeline.events.coding import Coding

_Annotation = tuple[float, float, str]
_TIER_ENDINGS = {
    "look": "",
    "blink": " eyes",
    "eyes_closed": " eyes",
    "mutual_gaze": " mutual gaze",
    "fixation": " fixations",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TYPE = "gaze"


def write_elan(path: Path, coding: Coding, video: Path | None, table: Path) -> None:
    """`path` must be in the folder where the file will stay. It has its table's date, so every run gives the same."""
    date = datetime.fromtimestamp(table.stat().st_mtime, UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", AUTHOR=f"gazeline {__version__}", DATE=date, FORMAT="3.0", VERSION="3.0")
    root.set("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
    root.set("xsi:noNamespaceSchemaLocation", "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if video:
        _link(header, Path(os.path.abspath(video)), path.parent)  # noqa: PTH100
    slots, count = SubElement(root, "TIME_ORDER"), 0
    times_ms: dict[str, int] = {}
    # A player counts from the first frame, whatever the container's clock says.
    zero_s, last_s = coding.recording.zero_s, coding.recording.end_s
    taken: set[str] = set()
    for name, person, annotations in _tiers(coding):
        name = _text(name)
        while name in taken:
            name += "+"
        taken.add(name)
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF=_TYPE, TIER_ID=name, PARTICIPANT=_text(person))
        for *span_s, value in annotations:
            start_ms, end_ms = (round(1000 * (min(max(time_s, zero_s), last_s) - zero_s)) for time_s in span_s)
            if start_ms < end_ms:
                count += 1
                ids = {"TIME_SLOT_REF1": f"ts{2 * count - 1}", "TIME_SLOT_REF2": f"ts{2 * count}"}
                times_ms |= zip(ids.values(), (start_ms, end_ms), strict=True)
                aligned = SubElement(
                    SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", ids, ANNOTATION_ID=f"a{count}"
                )
                SubElement(aligned, "ANNOTATION_VALUE").text = _text(value)
    for slot, time_ms in sorted(times_ms.items(), key=lambda pair: pair[1]):
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time_ms))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    SubElement(root, "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID=_TYPE, TIME_ALIGNABLE="true")
    indent(root)
    ElementTree(root).write(path, "UTF-8", xml_declaration=True)


def _link(header: Element, video: Path, folder: Path) -> None:
    kind = mimetypes.guess_type(video.name)[0] or "video/*"
    media = SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=video.as_uri(), MIME_TYPE=kind)
    # On Windows, no relative path leads to another drive.
    with suppress(ValueError):
        relative = quote(os.fsencode(Path(os.path.relpath(video, folder)).as_posix()))
        media.set("RELATIVE_MEDIA_URL", relative if relative.startswith("../") else f"./{relative}")


def _tiers(coding: Coding) -> Iterator[tuple[str, str, list[_Annotation]]]:
    """Annotations on one tier may not overlap, so each kind of event has its own, and trials as many as they need."""
    for person in coding.people:
        tiers: dict[str, list[_Annotation]] = {ending: [] for ending in _TIER_ENDINGS.values()}
        for event in person.events():
            tiers[_TIER_ENDINGS[event.event]].append((event.start_s, event.end_s, event.target or event.event))
        yield from ((person.name + ending, person.name, own) for ending, own in tiers.items() if own or not ending)
    layers: list[list[_Annotation]] = []
    for name, start_s, end_s in sorted(coding.trials, key=lambda trial: trial.start_s):
        if not (layer := next((layer for layer in layers if layer[-1][1] <= start_s), [])):
            layers.append(layer)
        layer.append((start_s, end_s, name))
    yield from (("trials", "", layer) for layer in layers)


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
