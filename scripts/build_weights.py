"""Makes the shipped weights: renders, labels real faces, trains and exports. See docs/model-card.md.

python scripts/build_weights.py LONDON FAIRFACE INTEL MEDIAPIPE [--work runs/shipped] [-o FOLDER] [KEY=VALUE...]

LONDON is the Face Research Lab London Set's frontal photos, named like 001_03.jpg, and FAIRFACE a folder of FairFace's
photos. INTEL is gaze-estimation-adas-0002.xml, and MEDIAPIPE face_landmarker.task. The work takes 10 GB. Run again, it
goes on where it stopped.
"""

import argparse
import shutil
import subprocess
from pathlib import Path

from gazeline import __version__

LONDON_RENDERS, FAIRFACE_RENDERS = 14_000, 40_000
FAIRFACE_PORTRAITS = 5_000
REAL_COPIES = 80_000
DOWN_GAIN = 1.6
OWN_TEACHERS = ("ares-gaze-small.0.2.0", "facebook/dinov2-small")
# Each with its export. The default's scale leaves about 85% of renders of held-out people within their error_deg.
MODELS = {"ares-gaze-small": ("--int8", "--error-scale", 0.85), "cadse-small": ()}


def gazeline(*arguments: object) -> None:
    print("gazeline", *arguments, flush=True)
    # Status 1 also means that some photos had no face. The next step fails if this one made nothing.
    subprocess.run(["gazeline", *map(str, arguments)], check=arguments[0] != "synthesize")


def copy_photos(photos: list[Path], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        if not (folder / photo.name).exists():
            shutil.copy2(photo, folder)
    return folder


def set_people_aside(source: Path, every: int, work: Path) -> list[Path]:
    """Copy some people to held-out/, for benchmarks/accuracy.py, and return the photos of the others."""
    photos = sorted(source.glob("*.jpg"))
    held_out = set(sorted({photo.stem.partition("_")[0] for photo in photos})[4::every])
    copy_photos([photo for photo in photos if photo.stem.partition("_")[0] in held_out], work / "held-out")
    return [photo for photo in photos if photo.stem.partition("_")[0] not in held_out]


def render(photos: list[Path], count: int, work: Path) -> Path:
    if not (work / "renders/prepared.json").exists():
        shutil.rmtree(work / "renders", ignore_errors=True)
        portraits = copy_photos(photos, work / "portraits")
        options = ["-n", count, "--prepared", "--grey", "--model", "ares-gaze-small.0.2.0"]
        gazeline("synthesize", portraits, *options, "-o", work / "renders")
    return work / "renders"


def real_faces(photos: list[Path], teachers: list[Path], work: Path) -> Path:
    gazeline("prepare", "photos", copy_photos(photos, work / "photos"), "-o", work / "faces")
    options = [part for teacher in (*OWN_TEACHERS, *teachers) for part in ("--teacher", teacher)]
    gazeline(
        "label", work / "faces", *options, "--snapshots", "--down-gain", DOWN_GAIN, "--grey", "-o", work / "labelled"
    )
    gazeline("augment", work / "labelled", "-n", REAL_COPIES, "-o", work / "copies")
    return work / "copies"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("london", "fairface", "intel", "mediapipe"):
        parser.add_argument(name, type=Path)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="changes to the recipes")
    parser.add_argument("--work", type=Path, default=Path("runs/shipped"))
    parser.add_argument("--only", choices=MODELS, help="train just this model")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/shipped/weights"))
    options = parser.parse_intermixed_args()

    london, fairface = options.work / "london", options.work / "fairface"
    london_photos = set_people_aside(options.london, 9, london)
    fairface_photos = set_people_aside(options.fairface, 10, fairface)
    renders = [
        render(london_photos, LONDON_RENDERS, london),
        render(fairface_photos[:FAIRFACE_PORTRAITS], FAIRFACE_RENDERS, fairface),
    ]
    real = real_faces(fairface_photos, [options.intel, options.mediapipe], fairface)
    for name in [options.only] if options.only else MODELS:
        run, model = options.work / name, options.output / f"{name}.{__version__}.onnx"
        # Given twice, the real faces make three quarters of each batch.
        gazeline(
            "train",
            Path(__file__).with_name("recipes") / f"{name}.yaml",
            real,
            real,
            *renders,
            *options.overrides,
            "-o",
            run,
        )
        gazeline("export", run, "-o", model, "--weights", "--name", name, "--data", real, *MODELS[name])


if __name__ == "__main__":
    main()
