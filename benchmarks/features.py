"""Time and peak memory of every feature, through the library and the command, on a small and a tenfold input.

python benchmarks/features.py [--video CLIP] [--crowd CLIP] [--photos DIR] [--earlier CHECKOUT] [--only WORD...]

Prints the tables of docs/speed.md. Needs ffmpeg. live.py times the page, and training.py the training.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from inputs import SCREEN, SCREEN_OPTIONS, Inputs
from timing import Cost, print_header, print_row, time_command, time_library, version_in

from gazeline.parallel import core_count


class Feature(NamedTuple):
    """`command` and `statement` speak of the input `source`, its size `count` and an empty folder `out`."""

    name: str
    size: str
    make: Callable[[int], Path]
    command: str | None
    statement: str
    imports: str = ""
    compared: bool = False  # with an earlier release


def prediction_features(inputs: Inputs) -> list[Feature]:
    table, study = "predict {source} -o {out}/gaze.csv", "predict {source} -o {out}/"
    video, folder = "for _ in predict_video(source{}): pass".format, "run_study(source, out{})".format
    crowd = partial(inputs.video, faces=4)
    return [
        Feature("One photo", "2 megapixels", inputs.photo, table, "predict(source)"),
        Feature("Webcam photos", "50 photos", inputs.webcam_photos, table, folder(""), compared=True),
        Feature("20-megapixel photos", "4 photos", inputs.large_photos, table, folder(""), compared=True),
        Feature("720p", "150 frames", inputs.video, table, video("")),
        Feature("720p, a crowd", "80 frames", crowd, table, video("")),
        Feature("4K", "20 frames", partial(inputs.video, height_px=2160), table, video("")),
        Feature(
            "`--overlay`",
            "130 frames",
            inputs.video,
            f"{table} --overlay {{out}}/drawn.mp4",
            folder(", overlay=out / 'drawn.mp4'"),
            compared=True,
        ),
        Feature(
            "`--one-person --smooth`",
            "80 frames",
            crowd,
            f"{table} --one-person --smooth",
            video(", one_person=True, smooth=True"),
        ),
        Feature("`--tiles 3x3`", "30 frames", inputs.call, f"{table} --tiles 3x3", video(", tiles='3x3'")),
        Feature("A study of four videos", "120 frames", inputs.study, study, folder("")),
        Feature(
            "`--calibration DIR`",
            "1 participants",
            inputs.calibrated,
            f"{study} --calibration {{source}}-calibrations",
            folder(", calibration=f'{source}-calibrations'"),
        ),
    ]


def calibration_features(inputs: Inputs) -> list[Feature]:
    return [
        Feature(
            "`calibrate`",
            "18 photos",
            inputs.sitting,
            f"calibrate {{source}} --targets {{source}}/targets.csv {SCREEN_OPTIONS} -o {{out}}/person.json",
            f"calibrate(source, source / 'targets.csv', {SCREEN})",
        ),
        Feature(
            "`calibrate --at-lens`",
            "30 frames",
            inputs.at_lens,
            "calibrate {source} --at-lens -o {out}/person.json",
            "calibrate_at_lens(source)",
        ),
        Feature(
            "`calibrate -o DIR/`",
            "1 participants",
            inputs.participants,
            f"calibrate {{source}} {SCREEN_OPTIONS} -o {{out}}/",
            f"calibrate_study(source, out, {SCREEN})",
        ),
        Feature(
            "`Calibrator`",
            "18 photos",
            inputs.sitting,
            None,
            "calibrator = Calibrator()\n"
            "for name, *point_px in list(csv.reader((source / 'targets.csv').open()))[1:]:\n"
            "    calibrator.add(read_photo(source / name), tuple(map(float, point_px)))\n"
            f"calibrator.fit({SCREEN})",
            "import csv",
        ),
    ]


def summary_features(inputs: Inputs) -> list[Feature]:
    command, statement = "summarize {source} -o {out}", "summarize(source, out{})".format
    return [
        Feature("`read_table`", "10,800 frames", inputs.table, None, "read_table(source)"),
        Feature("`summarize`, two people", "10,800 frames", inputs.table, command, statement("")),
        Feature(
            "`summarize --trials --elan --bids`",
            "5,400 frames",
            inputs.table,
            f"{command} --trials {{source}}-trials.csv --elan --bids",
            statement(", trials=f'{source}-trials.csv', elan=True, bids=True"),
        ),
        Feature("`summarize`, a study", "10 tables", inputs.tables, command, statement("")),
    ]


def data_features(inputs: Inputs) -> list[Feature]:
    evaluation = (
        "from gazeline.datasets.store import PreparedData\n"
        "from gazeline.evaluation.output import write_evaluation\n"
        "from gazeline.evaluation.sources import gather_predictions"
    )
    evaluate = "write_evaluation(gather_predictions([{}], PreparedData(source), include_seen=True), out)".format
    return [
        Feature(
            "`synthesize`",
            "30 faces",
            inputs.portraits,
            "synthesize {source} -n {count} -o {out}",
            "synthesize(source, count, out)",
            "from gazeline.synthesis.dataset import synthesize",
        ),
        Feature(
            "`prepare`",
            "30 faces",
            inputs.rendered,
            "prepare csv {source} -o {out}",
            "prepare('csv', source, out)",
            "from gazeline.datasets.prepare import prepare",
        ),
        Feature(
            "`label`",
            "30 faces",
            inputs.unlabelled,
            "label {source} -o {out}",
            "label_faces(source, out)",
            "from gazeline.labelling.label import label_faces",
        ),
        Feature(
            "`augment`",
            "300 faces",
            lambda count: inputs.prepared(30),
            "augment {source} -n {count} -o {out}",
            "augment_faces(source, count, out)",
            "from gazeline.synthesis.augmented import augment_faces",
        ),
        Feature(
            "`evaluate`",
            "30 faces",
            inputs.prepared,
            "evaluate ares-gaze-small --data {source} --include-seen -o {out}",
            evaluate("'ares-gaze-small'"),
            evaluation,
        ),
        Feature(
            "`evaluate PREDICTIONS.csv`",
            "30 faces",
            inputs.prepared,
            "evaluate {source}/samples.csv --data {source} -o {out}",
            evaluate("source / 'samples.csv'"),
            evaluation,
        ),
    ]


def run_command(feature: Feature, count: int, out: Path, checkout: Path | None = None) -> Cost:
    shutil.rmtree(out, ignore_errors=True)
    names = {"source": feature.make(count), "out": out, "count": count}
    return time_command(*(word.format(**names) for word in str(feature.command).split()), checkout=checkout)


def run_library(feature: Feature, count: int, out: Path) -> Cost:
    shutil.rmtree(out, ignore_errors=True)
    return time_library(feature.statement, feature.make(count), out, count, feature.imports)


def measure(feature: Feature, factors: list[int], out: Path, earlier: Path | None) -> list[str] | None:
    """Prints the feature's row. Returns its row in the comparison with the earlier release, if it has one."""
    small, unit = feature.size.split()
    counts = [int(small.replace(",", "")) * factor for factor in factors]
    library = [run_library(feature, count, out) for count in counts]
    command = [run_command(feature, count, out) for count in counts if feature.command]
    print_row(
        feature.name,
        " / ".join(f"{count:,}" for count in counts) + f" {unit}",
        " / ".join(f"{cost.seconds:.2f}" for cost in library),
        " / ".join(f"{cost.seconds:.2f}" for cost in command),
        " / ".join(f"{cost.cpu_s:.1f}" for cost in command or library),
        " / ".join(f"{cost.peak_mb:.0f}" for cost in command or library),
    )
    if not (earlier and feature.compared):
        return None
    # In turns, and by the median, since a machine's pace drifts.
    count = counts[-1]
    turns = [[run_command(feature, count, out, checkout) for checkout in (earlier, None)] for _ in range(3)]
    costs = [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*turns, strict=True)]
    rates = [f"{count / cost.seconds:,.1f}" for cost in costs]
    ratios = f"**{costs[0].seconds / costs[1].seconds:.2f}**", f"{costs[0].cpu_s / costs[1].cpu_s:.2f}"
    return [feature.name, f"{count:,} {unit}", *rates, *ratios]


def print_cold_start(photo: Path, releases: dict[str, Path | None]) -> None:
    print_header("Cold start, s, median of five", *releases)
    for name, words in ("`gazeline --help`", ["--help"]), ("One photo of 2 megapixels", ["predict", photo]):
        runs = [[time_command(*words, checkout=path).seconds for path in releases.values()] for _ in range(5)]
        print_row(name, *(f"{statistics.median(seconds):.2f}" for seconds in zip(*runs, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--video", type=Path, help="a 720p clip of one face")
    parser.add_argument("--crowd", type=Path, help="a 720p clip of several faces")
    parser.add_argument("--photos", type=Path, help="a folder of webcam frames, as .jpg")
    parser.add_argument("--earlier", type=Path, help="a checkout of another release, with its face networks built")
    parser.add_argument("--only", nargs="+", help="the features whose name holds one of these words")
    parser.add_argument("--factors", type=int, nargs="+", default=[1, 10], help="the sizes, as multiples of the small")
    args = parser.parse_args()
    earlier = {version_in(args.earlier): args.earlier} if args.earlier else {}
    compared, failures = [], []
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(Path(scratch), args.video, args.crowd, args.photos)
        if not args.only:
            print_cold_start(inputs.photo(2), earlier | {"Now": None})
        print_header(f"{core_count()} cores", "Input", "Library, s", "Command, s", "CPU s", "Peak MB", left=2)
        for group in prediction_features, calibration_features, summary_features, data_features:
            for feature in group(inputs):
                if not args.only or any(word.lower() in feature.name.lower() for word in args.only):
                    try:
                        compared.append(measure(feature, args.factors, Path(scratch, "out"), args.earlier))
                    except RuntimeError as error:
                        failures.append(f"{feature.name} failed: {error}")
    if any(compared):
        print_header(
            "The command", "Input", *(f"{name}, a second" for name in [*earlier, "Now"]), "Faster", "By CPU", left=2
        )
        for row in filter(None, compared):
            print_row(*row)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
