"""From a raw data set to a prepared folder."""

from dataclasses import asdict
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.store import PreparedData
from gazeline.datasets.writer import write_store
from gazeline.errors import GazelineError, UsageError
from gazeline.parallel import core_count

_MAX_DEFAULT_WORKERS = 8  # so that all processes together stay under 2 GB

# Each format's module under readers/, and the options that only some formats have.
FORMATS: dict[str, tuple[str, tuple[str, ...]]] = {
    "mpiifacegaze": ("mpiifacegaze", ("scaled",)),
    "mpiifacegaze-normalized": ("mpiifacegaze_normalized", ()),
    "eyediap": ("eyediap", ("scaled", "every", "keep_blinks")),
    "gaze360": ("gaze360", ()),
    "rt-gene": ("rt_gene", ("head_relative",)),
    "eth-xgaze": ("eth_xgaze", ()),
    "columbia": ("columbia", ()),
    "gazehub": ("gazehub", ("scaled", "head_relative")),
    "csv": ("user_csv", ("scaled", "camera")),
    "photos": ("photos", ("camera",)),
}


def prepare(
    format: str, raw: str | Path, output: str | Path, options: PrepareOptions | None = None, workers: int | None = None
) -> PreparedData:
    """Read a data set as it is downloaded and write it to `output`. Run again, it does only what is missing."""
    format, raw, options = format.lower(), Path(raw), options or PrepareOptions()
    if format not in FORMATS:
        raise UsageError(
            f"unknown format '{format}': choose {', '.join(get_close_matches(format, FORMATS) or FORMATS)}"
        )
    _check_options(format, options)
    if not raw.exists():
        raise GazelineError(f"{raw}: no such file or folder")
    if Path(output).resolve() == (raw if raw.is_dir() else raw.parent).resolve():
        raise UsageError(f"{output}: holds the raw data; choose another output folder")
    reader = import_module(f"gazeline.datasets.readers.{FORMATS[format][0]}")
    workers = workers or min(core_count(), _MAX_DEFAULT_WORKERS)
    # A folder and its labels.csv name the same data.
    origin = raw.parent if raw.name.lower() == "labels.csv" else raw
    return write_store(reader.plan(raw, options), output, workers, origin)


def _check_options(format: str, options: PrepareOptions) -> None:
    for name, value in asdict(options).items():
        owners = [owner for owner, (_, own) in FORMATS.items() if name in own]
        if owners and format not in owners and value != getattr(PrepareOptions, name):
            raise UsageError(f"--{name.replace('_', '-')} applies to {', '.join(owners)}, not to {format}")
