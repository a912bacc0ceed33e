"""What users name as input: photos, videos, folders and cameras."""

import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from gazeline.errors import GazelineError

if TYPE_CHECKING:
    from gazeline.media.frame import Frame

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .heic .heif .hif .avif .bmp .tif .tiff .jp2 .pgm .ppm .pnm".split()  # noqa: SIM905
)
VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .wmv .asf .flv .mpg .mpeg .mts .m2ts .ts .mxf .3gp .ogv .dv .vob .gif .y4m "  # noqa: SIM905
    ".h264 .h265 .hevc .mjpeg".split()
)
OVERLAYS_MARK = ".gazeline-overlays"
_CAMERA = re.compile(r"camera:([0-9]{1,3})")


@dataclass(frozen=True)
class Input:
    """`source` names it in tables, `path` opens it, and `relative` is its place below the folder that was searched."""

    source: str
    path: str
    kind: Literal["photo", "video", "camera"]
    relative: Path

    @classmethod
    def named(cls, source: str | Path) -> Self:
        """A camera or one file. FFmpeg, which reads almost anything, gets whatever is not named like a photo."""
        if _CAMERA.fullmatch(str(source)):
            return cls(str(source), str(source), "camera", Path(str(source).replace(":", "")))
        path = Path(source)
        return cls(
            str(source), str(source), "photo" if path.suffix.lower() in PHOTO_SUFFIXES else "video", Path(path.name)
        )

    def size_bytes(self) -> int:
        """0 if unknown; the reader will say why."""
        try:
            return Path(self.path).stat().st_size
        except OSError:
            return 0

    def count_frames(self) -> int:
        """What to expect, for progress bars; 0 if unknown."""
        if self.kind == "camera":
            return 0
        if self.kind == "photo":
            from gazeline.media.photos import count_pages

            # Spares opening every photo of a large folder.
            return 1 if Path(self.path).suffix.lower() in (".jpg", ".jpeg") else count_pages(self.path)
        from gazeline.media.videos import count_frames

        return count_frames(self.path)


def find_inputs(names: Iterable[str | Path], on_error: Callable[[GazelineError], None] | None = None) -> list[Input]:
    """Expand folders to any depth, in name order, to their photos and videos. Hidden files and overlays are left out.

    A missing path, or a folder that is empty or unreadable, raises, or goes to `on_error` while the search goes on.
    """

    def fail(message: str) -> None:
        if on_error is None:
            raise GazelineError(message)
        on_error(GazelineError(message))

    found: dict[str, Input] = {}
    for name in names:
        if name and Path(name).is_dir():
            inputs = [
                replace(Input.named(path), relative=path.relative_to(name)) for path in _walk(Path(name), set(), fail)
            ]
            if not inputs:
                fail(f"{name}: no photos or videos in this folder")
        elif _CAMERA.fullmatch(str(name)) or (name and Path(name).exists()):
            inputs = [Input.named(name)]
        else:
            inputs = []
            fail(
                f"{name}: "
                + (
                    "cameras go by number, as in camera:0"
                    if str(name).startswith("camera:")
                    else "no such file or folder"
                )
            )
        for item in inputs:
            found.setdefault(os.path.abspath(item.source), item)  # noqa: PTH100
    return list(found.values())


def read_frames(source: str | Path, threads: int | None = None) -> "Generator[Frame, None, None]":
    """The frames of a photo, a video or `camera:N`.

    A TIFF gives every page. A video gives every frame; one that is cut short or has holes raises `DamagedVideoError`
    after its last. A camera gives its newest frame, so a slow reader sees gaps in `index` rather than lag. On macOS,
    open a camera from the main thread; any thread may then read it.

    >>> [(frame.index, round(frame.time_s, 2)) for frame in read_frames("examples/sample.mp4")][:2]
    [(0, 0.0), (1, 0.03)]
    """
    kind = Input.named(source).kind
    if kind == "photo":
        from gazeline.media.photos import read_pages

        return read_pages(source)
    if kind == "video":
        from gazeline.media.videos import read_video

        return read_video(source, threads)
    from gazeline.media.cameras import read_camera

    return read_camera(int(str(source).removeprefix("camera:")))


def _walk(folder: Path, seen: set[Path], fail: Callable[[str], None]) -> Iterator[Path]:
    # Links to folders are followed, each folder once.
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    try:
        entries = sorted((entry for entry in os.scandir(folder) if entry.name[0] != "."), key=lambda entry: entry.name)
    except OSError as error:
        fail(f"{folder}: {error.strerror}")
        return
    for entry in entries:
        path = folder / entry.name
        if path.is_dir():
            if not (path / OVERLAYS_MARK).exists():
                yield from _walk(path, seen, fail)
        elif (suffix := path.suffix.lower()) in PHOTO_SUFFIXES or suffix in VIDEO_SUFFIXES:
            yield path
