"""Makes the shipped weights again: renders, trains and exports. See docs/model-card.md.

python scripts/build_weights.py PORTRAITS [--work runs/shipped] [-o src/gazeline/weights] [KEY=VALUE...]

PORTRAITS is the Face Research Lab London Set's frontal photos, named like 001_03.jpg. The renders take 8 GB.
"""

import argparse
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

RENDERS = 150_000
# The one number of each model that is set on Columbia Gaze. It widens error_deg, and does not move the gaze.
ERROR_SCALES = {"ares-gaze-small": 1.1, "cadse-small": 1.1}


def gazeline(*arguments: object) -> None:
    subprocess.run(["gazeline", *map(str, arguments)], check=True)


def set_people_aside(portraits: Path, work: Path) -> None:
    """Every ninth person goes to held-out/, for benchmarks/accuracy.py, and the others to training/."""
    photos = sorted(portraits.glob("*.jpg"))
    held_out = sorted({photo.stem.partition("_")[0] for photo in photos})[4::9]
    for photo in photos:
        folder = work / ("held-out" if photo.stem.partition("_")[0] in held_out else "training")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo, folder / photo.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("portraits", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="changes to both recipes")
    parser.add_argument("--work", type=Path, default=Path("runs/shipped"))
    parser.add_argument("--renders", type=int, default=RENDERS)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "src/gazeline/weights")
    options = parser.parse_intermixed_args()

    set_people_aside(options.portraits, options.work)
    renders = options.work / f"renders-{version('gazeline')}"
    if not (renders / "prepared.json").exists():
        gazeline("synthesize", options.work / "training", "-n", options.renders, "--prepared", "--grey", "-o", renders)
    for name, scale in ERROR_SCALES.items():
        run, model = options.work / name, options.output / f"{name}.{version('gazeline')}.onnx"
        gazeline("train", name, renders, *options.overrides, "-o", run)
        int8 = ["--int8"] if name == "ares-gaze-small" else []
        labels = ["--name", name, "--error-scale", scale]
        fitted = options.work / f"{name}.safetensors"
        fit_error = Path(__file__).with_name("fit_error.py")
        subprocess.run([sys.executable, fit_error, run, renders, options.work / "training", "-o", fitted], check=True)
        gazeline("export", fitted, "-o", model, "--weights", *labels, "--data", renders, *int8)


if __name__ == "__main__":
    main()
