"""The inputs of features.py, at any size. Each is made once, in a scratch folder."""

import csv
import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from skimage import data
from timing import ffmpeg, time_command

import gazeline
from gazeline.geometry.angles import unit
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

SCREEN_OPTIONS = "--screen-px 1920x1080 --screen-mm 480x270"
SCREEN = "Screen((1920, 1080), (480, 270))"
_TARGETS_PX = [(x, y) for y in (90, 540, 990) for x in (120, 960, 1800)]
_LENS_PX = (960, 0)
_CONVERSATION = Path(__file__).parents[1] / "examples/conversations/pair.mp4"
_FPS, _TRIAL_S = 30, 5


class Inputs:
    """What is not given is made from a portrait that scikit-image ships."""

    def __init__(self, folder: Path, video: Path | None, crowd: Path | None, photos: Path | None) -> None:
        self.folder, self._clips, self._photos = folder, {1: video, 4: crowd}, photos

    def video(self, frames: int, faces: int = 1, height_px: int = 720) -> Path:
        clip = self._clip(faces)
        if height_px != 720:
            clip = self._encoded(
                f"{faces}-{height_px}.mp4", "-i", clip, "-frames:v", 20, "-vf", f"scale=-2:{height_px}"
            )
        return self._looped(clip, frames)

    def call(self, frames: int) -> Path:
        """A gallery of nine."""
        tiles = "scale=426:240,split=3,hstack=3,split=3,vstack=3"
        return self._looped(self._encoded("call.mp4", "-i", self._clip(1), "-frames:v", 60, "-vf", tiles), frames)

    def study(self, frames: int) -> Path:
        return self._copies("videos", [self.video(frames // 4)], 4)

    def photo(self, megapixels: int) -> Path:
        def save(path: Path) -> None:
            scale = (megapixels * 1e6 / (1280 * 720)) ** 0.5
            image = cv2.resize(cv2.imread(str(self._scene(1))), None, fx=scale, fy=scale)
            # Without a sensor's noise, the file would be a fraction of a real one's size, and of its cost.
            image = cv2.add(image, np.random.default_rng(0).integers(0, 8, image.shape, np.uint8))
            cv2.imwrite(str(path), image, [cv2.IMWRITE_JPEG_QUALITY, 92])

        return self._new(f"{megapixels}.jpg", save)

    def large_photos(self, count: int) -> Path:
        return self._copies("large", [self.photo(20)], count)

    def webcam_photos(self, count: int) -> Path:
        photos = sorted(self._photos.rglob("*.jpg")) if self._photos else [self._scene(1)]
        return self._copies("webcam", photos[:: max(len(photos) // count, 1)], count)

    def portraits(self, _: int = 0) -> Path:
        folder = self._copies("portraits", [self._scene(1)], 3)
        # The renderer is compiled at its first use, which no timed run should pay for.
        self._new("first", lambda path: time_command("synthesize", folder, "-n", 1, "--workers", 1, "-o", path))
        return folder

    def rendered(self, count: int, *options: str) -> Path:
        command = "synthesize", self.portraits(), "-n", count, *options, "-o"
        return self._new(f"rendered{count}{''.join(options)}", lambda path: time_command(*command, path))

    def prepared(self, count: int) -> Path:
        return self.rendered(count, "--prepared")

    def unlabelled(self, count: int) -> Path:
        command = "prepare", "photos", self.rendered(count) / "images", "-o"
        return self._new(f"unlabelled{count}", lambda path: time_command(*command, path))

    def sitting(self, count: int) -> Path:
        """Photos of a rendered person who looks at a grid of nine targets, and their table."""
        folder = self._copies("sitting", [self._looking_at(point) for point in _TARGETS_PX], count)
        rows = ((photo.name, *point) for photo, point in zip(sorted(folder.glob("*.jpg")), cycle(_TARGETS_PX)))
        return _save_table(folder / "targets.csv", [("source", "x_px", "y_px"), *rows]).parent

    def participants(self, count: int) -> Path:
        """A folder for each, with a video of nine targets at 10 frames a second, and its table."""
        photos = self.sitting(len(_TARGETS_PX))
        video = self._encoded("targets.mp4", "-framerate", 1, "-i", photos / "%05d.jpg", "-r", 10)
        rows = [("start_s", "end_s", "x_px", "y_px"), *((s, s + 1, *point) for s, point in enumerate(_TARGETS_PX))]
        for number in range(count):
            copy = self._new(f"participants{count}/p{number}/task.mp4", lambda path: shutil.copy(video, path))
            _save_table(copy.with_name("targets.csv"), rows)
        return copy.parents[1]

    def calibrated(self, count: int) -> Path:
        """The participants, with their calibrations in the folder's name plus `-calibrations`."""
        folder = self.participants(count)
        command = "calibrate", folder, *SCREEN_OPTIONS.split(), "-o"
        self._new(f"{folder.name}-calibrations", lambda path: time_command(*command, f"{path}/"))
        return folder

    def at_lens(self, frames: int) -> Path:
        """Three seconds."""
        still = "-loop", 1, "-framerate", frames // 3, "-i", self._looking_at(_LENS_PX)
        return self._encoded(f"lens{frames}.mp4", *still, "-frames:v", frames)

    def table(self, frames: int) -> Path:
        """A conversation of two, with a table of trials in its name plus `-trials.csv`."""

        def repeat(path: Path) -> None:
            short = self._new("pair.csv", lambda table: time_command("predict", _CONVERSATION, "-o", table))
            header, *rows = csv.reader(short.read_text("utf-8").splitlines())
            starts = range(0, frames, int(rows[-1][1]) + 1)
            timed = ((start + int(row[1]), row[3:]) for start in starts for row in rows)
            long = (("long.mp4", frame, f"{frame / _FPS:.6f}", *rest) for frame, rest in timed if frame < frames)
            _save_table(path, [header, *long])
            trials = [(f"at {s}", s, s + _TRIAL_S) for s in range(0, frames // _FPS - _TRIAL_S, _TRIAL_S)]
            _save_table(Path(f"{path}-trials.csv"), [("trial", "start_s", "end_s"), *trials])

        return self._new(f"conversation{frames}.csv", repeat)

    def tables(self, count: int) -> Path:
        """A study of conversations of 20 seconds."""
        text = self.table(20 * _FPS).read_text("utf-8")
        for number in range(count):
            own = text.replace("long.mp4", f"{number}.mp4")
            table = self._new(f"tables{count}/{number}.csv", lambda path, own=own: path.write_text(own, "utf-8"))
        return table.parent

    def _new(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (path := self.folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            make(path)
        return path

    def _encoded(self, name: str, *arguments: object) -> Path:
        return self._new(name, lambda path: ffmpeg(*arguments, "-an", "-pix_fmt", "yuv420p", "-preset", "fast", path))

    def _looped(self, clip: Path, frames: int) -> Path:
        arguments = "-stream_loop", -1, "-i", clip, "-an", "-c", "copy", "-frames:v", frames
        return self._new(f"{clip.stem}-{frames}.mp4", lambda path: ffmpeg(*arguments, path))

    def _copies(self, name: str, files: Sequence[Path], count: int) -> Path:
        folder = f"{name}-{files[0].stem}-{count}"
        for number, file in enumerate(islice(cycle(files), count)):
            self._new(f"{folder}/{number:05d}{file.suffix}", lambda copy, file=file: shutil.copyfile(file, copy))
        return self.folder / folder

    def _scene(self, faces: int) -> Path:
        portrait = cv2.cvtColor(data.astronaut(), cv2.COLOR_RGB2BGR)
        row = np.hstack([portrait[:, 64:384]] * faces) if faces > 1 else portrait
        sides = (1280 - row.shape[1]) // 2
        image = cv2.copyMakeBorder(row, 104, 104, sides, sides, cv2.BORDER_REPLICATE)
        return self._new(f"scene{faces}.jpg", lambda path: cv2.imwrite(str(path), image))

    def _clip(self, faces: int) -> Path:
        sway = "crop=1216:684:32+30*sin(t*PI):18,noise=alls=4:allf=t,scale=1280:720"
        still = "-loop", 1, "-i", self._scene(faces), "-t", 2
        return self._clips[faces] or self._encoded(f"{faces}.mp4", *still, "-vf", sway)

    def _looking_at(self, point_px: tuple[int, int]) -> Path:
        def save(path: Path) -> None:
            seat_mm, target_mm = np.array([0, 0, 560.0]), np.array([240 - point_px[0] / 4, point_px[1] / 4, 0])
            scene = Scene(HeadPose(np.eye(3), seat_mm), unit(target_mm - seat_mm), variety=0)
            cv2.imwrite(str(path), render(_head(), scene, gazeline.Camera.guess(640, 480)).image_rgb[..., ::-1])

        return self._new("at{}-{}.jpg".format(*point_px), save)


@cache
def _head() -> object:
    return lift_portrait(data.astronaut())


def _save_table(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    return path
