"""Time and peak memory of every feature, through the library and the command, on a small and a tenfold input.

python benchmarks/features.py [--video CLIP] [--crowd CLIP] [--only WORD] [--scale 0.2]

Without clips, a portrait that scikit-image ships is filmed. benchmarks/live.py times the page. Needs ffmpeg.
"""

import argparse
import csv
import json
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from skimage import data

import gazeline
from gazeline.geometry.angles import unit
from gazeline.geometry.normalization import HeadPose
from gazeline.parallel import core_count
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

GAZELINE = [sys.executable, "-c", "from gazeline.cli.app import main; main()"]
# A child inherits the peak memory of the process that starts it, so a bare interpreter does the starting.
METER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
out = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, check=True).stdout
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(json.dumps([seconds, used.ru_utime + used.ru_stime, megabytes, out[-30:].decode(errors="replace")]))
"""
# Imports are done before the clock starts; loading the networks is timed.
LIBRARY = """
import sys, time, av, onnxruntime, ai_edge_litert.interpreter
from pathlib import Path
from gazeline import *
{imports}
source, out, count = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
start = time.perf_counter()
{statement}
print(time.perf_counter() - start)
"""
SCREEN = "--screen-px 1920x1080 --screen-mm 480x270"
TRACK = "for _ in predict_video(source): pass"


class Feature(NamedTuple):
    name: str
    unit: str
    count: int
    make: Callable[[int], Path]
    command: str | None
    statement: str
    imports: str = ""


class Inputs:
    """Makes each input once, in a scratch folder."""

    def __init__(self, folder: Path, video: Path | None, crowd: Path | None) -> None:
        self.folder, self._given = folder, {1: video, 4: crowd}
        self.portrait = cv2.cvtColor(data.astronaut(), cv2.COLOR_RGB2BGR)

    def _new(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (path := self.folder / name).exists():
            path.parent.mkdir(exist_ok=True)
            make(path)
        return path

    def _scene(self, faces: int) -> Path:
        row = np.hstack([self.portrait[:, 64:384]] * 4) if faces > 1 else self.portrait
        sides = (1280 - row.shape[1]) // 2
        image = cv2.copyMakeBorder(row, 104, 104, sides, sides, cv2.BORDER_REPLICATE)
        return self._new(f"scene{faces}.jpg", lambda path: cv2.imwrite(str(path), image))

    def video(self, frames: int, faces: int = 1, height: int = 720) -> Path:
        """A short clip, encoded once and looped."""
        given = self._given[faces]
        sway = "" if given else "crop=1216:684:32+30*sin(t*PI):18,noise=alls=4:allf=t,"
        source = ["-i", given] if given else ["-loop", "1", "-i", self._scene(faces), "-t", "2"]
        encode = [*source, "-an", "-vf", f"{sway}scale=-2:{height},format=yuv420p", "-preset", "veryfast"]
        short = ["-frames:v", "50"] if height > 720 else []
        clip = given if given and height == 720 else self._new(f"{faces}-{height}.mp4", _ffmpeg(*encode, *short))
        looped = _ffmpeg("-stream_loop", "-1", "-i", clip, "-an", "-c", "copy", "-frames:v", frames)
        return self._new(f"{faces}-{height}-{frames}.mp4", looped)

    def photo(self, megapixels: int) -> Path:
        scale = (megapixels * 1e6 / (1280 * 720)) ** 0.5
        image = cv2.resize(cv2.imread(str(self._scene(1))), None, fx=scale, fy=scale)
        return self._new(f"{megapixels}.jpg", lambda path: cv2.imwrite(str(path), image))

    def copies(self, path: Path, count: int) -> Path:
        for number in range(count):
            copy = self._new(f"{path.stem}x{count}/{number}{path.suffix}", lambda copy: shutil.copy(path, copy))
        return copy.parent

    def photos(self, count: int) -> Path:
        return self.copies(self._scene(1), count)

    def study(self, frames: int) -> Path:
        return self.copies(self.video(frames // 4), 4)

    def portraits(self, _: int = 0) -> Path:
        return self.photos(3)

    def rendered(self, count: int, *options: str) -> Path:
        command = [*GAZELINE, "synthesize", self.portraits(), "-n", str(count), *options, "-o"]
        name = f"rendered{count}{''.join(options)}"
        return self._new(name, lambda path: subprocess.run([*command, path], check=True, capture_output=True))

    def sitting(self, count: int) -> Path:
        """Photos of a rendered person who looks at a grid of nine targets, and their table."""
        rows = [("source", "x_px", "y_px")]
        for number in range(count):
            x_px, y_px = 120 + 840 * (number % 3), 90 + 450 * (number // 3 % 3)
            image = _looking_at(x_px, y_px)
            photo = self._new(f"sitting{count}/{number}.jpg", lambda path, bgr=image: cv2.imwrite(str(path), bgr))
            rows.append((photo.name, x_px, y_px))
        with (photo.parent / "targets.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return photo.parent


def _ffmpeg(*arguments: object) -> Callable[[Path], object]:
    return lambda path: subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *map(str, arguments), path], check=True)


@cache
def _looking_at(x_px: int, y_px: int) -> np.ndarray:
    seat_mm = np.array([0, 0, 560.0])
    scene = Scene(HeadPose(np.eye(3), seat_mm), unit(np.array([240 - x_px / 4, y_px / 4, 0]) - seat_mm), variety=0)
    image = render(lift_portrait(data.astronaut()), scene, gazeline.Camera.guess(640, 480)).image_rgb
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR)


def features(inputs: Inputs) -> list[Feature]:
    table = "predict {source} -o {out}/gaze.csv"
    decode = "for _ in read_frames(source): pass"
    study = "predict {source} -o {out}/"
    return [
        Feature("photo", "megapixels", 2, inputs.photo, table, "predict(source)"),
        Feature("folder", "photos", 200, inputs.photos, table, "run_study(source, out)"),
        Feature("720p, decoding alone", "frames", 500, inputs.video, None, decode),
        Feature("720p", "frames", 500, inputs.video, table, TRACK),
        Feature("crowd", "frames", 250, lambda count: inputs.video(count, faces=4), table, TRACK),
        Feature("4K, decoding alone", "frames", 100, lambda count: inputs.video(count, height=2160), None, decode),
        Feature("4K", "frames", 100, lambda count: inputs.video(count, height=2160), table, TRACK),
        Feature(
            "overlay",
            "frames",
            200,
            inputs.video,
            f"{table} --overlay {{out}}/drawn.mp4",
            "run_study(source, out, overlay=out / 'drawn.mp4')",
        ),
        Feature("study of four videos", "frames", 800, inputs.study, study, "run_study(source, out)"),
        Feature(
            "synthesize",
            "faces",
            100,
            inputs.portraits,
            "synthesize {source} -n {count} -o {out}",
            "synthesize(source, count, out)",
            "from gazeline.synthesis.dataset import synthesize",
        ),
        Feature(
            "prepare",
            "faces",
            100,
            inputs.rendered,
            "prepare csv {source} -o {out}",
            "prepare('csv', source, out)",
            "from gazeline.datasets.prepare import prepare",
        ),
        Feature(
            "evaluate",
            "faces",
            100,
            lambda count: inputs.rendered(count, "--prepared"),
            "evaluate ares-gaze-small --data {source} -o {out}",
            "write_evaluation(gather_predictions(['ares-gaze-small'], PreparedData(source)), out, 6)",
            "from gazeline.datasets.store import PreparedData\n"
            "from gazeline.evaluation.output import write_evaluation\n"
            "from gazeline.evaluation.sources import gather_predictions",
        ),
        Feature(
            "calibrate",
            "photos",
            45,
            inputs.sitting,
            f"calibrate {{source}} --targets {{source}}/targets.csv {SCREEN} -o {{out}}/person.json",
            "calibrate(source, source / 'targets.csv', Screen((1920, 1080), (480, 270)))",
        ),
    ]


def meter(command: Sequence[object]) -> tuple[float, float, float, str]:
    """Seconds, seconds of CPU, the peak megabytes of the largest process, and the end of the output."""
    done = subprocess.run([sys.executable, "-S", "-c", METER, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{shlex.join(map(str, command))}\n{done.stderr}")
    return tuple(json.loads(done.stdout))


def measure(feature: Feature, count: int, out: Path) -> list[str]:
    source = feature.make(count)
    shutil.rmtree(out, ignore_errors=True)
    script = LIBRARY.format(imports=feature.imports, statement=feature.statement)
    *_, megabytes, printed = meter([sys.executable, "-c", script, source, out, count])
    library_s = float(printed.split()[-1])
    cells = [feature.name, f"{count:,} {feature.unit}", f"{library_s:.2f}", f"{count / library_s:.0f}"]
    if feature.command is None:
        return [*cells, "", "", f"{megabytes:.0f}"]
    shutil.rmtree(out, ignore_errors=True)
    arguments = [word.format(source=source, out=out, count=count) for word in feature.command.split()]
    command_s, cpu_s, megabytes, _ = meter([*GAZELINE, *arguments])
    return [*cells, f"{command_s:.2f}", f"{cpu_s:.2f}", f"{megabytes:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--video", type=Path, help="a 720p clip of one face")
    parser.add_argument("--crowd", type=Path, help="a 720p clip of several faces")
    parser.add_argument("--only", default="", help="the features whose name holds this word")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of every input")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(Path(scratch), arguments.video, arguments.crowd)
        print(f"{core_count()} cores. Cold start, median of five:")
        for name, words in ("--help", ["--help"]), ("one photo", ["predict", inputs.photo(2)]):
            print(f"- {name}: {statistics.median(meter([*GAZELINE, *words])[0] for _ in range(5)):.2f} s")
        print("\n| Feature | Input | Library, s | Per second | Command, s | Command, CPU s | Peak MB |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for feature in features(inputs):
            if arguments.only in feature.name:
                small = max(round(feature.count * arguments.scale), 1)
                for count in small, 10 * small:
                    print("|", " | ".join(measure(feature, count, Path(scratch, "out"))), "|", flush=True)


if __name__ == "__main__":
    main()
