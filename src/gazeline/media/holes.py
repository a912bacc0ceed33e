"""Finds holes in Matroska, WebM, AVI and FLV files, whose readers in FFmpeg skip them without a word.

Each is a chain of pieces that state their kind and length. In a hole the chain breaks.
"""

import re
from pathlib import Path
from typing import BinaryIO

# Segment and Cluster, which hold the rest. A browser's recorder leaves their lengths open.
_MATROSKA_PARENTS = {0x18538067, 0x1F43B675}
_MATROSKA_LEAVES = {
    *(0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367),  # beside them
    *(0xE7, 0xA3, 0xA0, 0xA7, 0xAB, 0xAF, 0x5854),  # in a cluster
    *(0xEC, 0xBF),  # padding and checksums
}
_AVI_NAME = re.compile(rb"[ -~]{4}")
_FLV_KINDS = (8, 9, 18)  # sound, picture, script
# A packet's position lies this far into its piece at most.
_LONGEST_HEADER = 32


def has_hole(path: str | Path, container_name: str, last_packet_at: int) -> bool:
    """Whether the chain breaks before that byte. What follows the last packet, such as an index, does not matter."""
    step = _STEPS.get(container_name)
    if step is None or not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        at = 0
        while at < last_packet_at - _LONGEST_HEADER:
            file.seek(at)
            length = step(file)
            at += length
            if not length or at > last_packet_at:
                return True
    return False


# Each reads a piece's header, and gives the bytes to the next piece, or to its first child; 0 if this is no piece.


def _matroska_step(file: BinaryIO) -> int:
    header = file.read(12).ljust(12, b"\0")
    # The leading zeros of a number's first byte count its further bytes.
    name_bytes = 9 - header[0].bit_length()
    name = int.from_bytes(header[:name_bytes])
    length_bytes = 9 - header[name_bytes].bit_length()
    start = name_bytes + length_bytes
    if name in _MATROSKA_PARENTS:
        return start
    length = int.from_bytes(header[name_bytes:start]) & ((1 << 7 * length_bytes) - 1)
    return start + length if name in _MATROSKA_LEAVES else 0


def _avi_step(file: BinaryIO) -> int:
    name, length = file.read(4), int.from_bytes(file.read(4), "little")
    if name in (b"RIFF", b"LIST"):
        return 12
    return 8 + length + length % 2 if _AVI_NAME.fullmatch(name) else 0


def _flv_step(file: BinaryIO) -> int:
    header = file.read(9).ljust(9, b"\0")
    if header.startswith(b"FLV"):
        return int.from_bytes(header[5:]) + 4
    return 11 + int.from_bytes(header[1:4]) + 4 if header[0] in _FLV_KINDS else 0


_STEPS = {"matroska,webm": _matroska_step, "avi": _avi_step, "flv": _flv_step}
