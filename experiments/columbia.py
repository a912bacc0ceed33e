"""The papers' comparisons on Columbia Gaze, at equal budgets and on unseen people. docs/experiments.md has the method.

    gazeline prepare columbia RAW -o prepared/columbia
    python experiments/columbia.py prepared/columbia -o results

The trainings run side by side, one process each. Whatever has finished is in columbia.json and columbia.md, and the
same command again does the rest.
"""

import argparse
import hashlib
import json
import multiprocessing
import sys
import time
from collections import defaultdict, deque
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gazeline.datasets.protocols import split_data
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.evaluation.metrics import error_by_person
from gazeline.evaluation.verdicts import Interval, mean_interval
from gazeline.geometry.angles import angle_between_deg
from gazeline.parallel import core_count, start_worker
from gazeline.storage.atomic import atomic_path
from gazeline.storage.records import RecordFormat
from gazeline.training.folds import FoldFolder, data_digest
from gazeline.training.recipe import load_recipe
from gazeline.training.records import CROSSVAL_RECORD, RUN_FORMAT

RECIPE = Path(__file__).with_name("columbia.yaml")
RESULTS_FORMAT = RecordFormat("experiment", dict)
# A training that fails gets a second try with these, which leave its budget as it is.
CAUTIOUS = ("speedup=none", "precision=fp32")


_FROM_SCRATCH = "architecture={standardize: true, head_norm: true}"
FAMILIES = {
    "eyes": (
        _FROM_SCRATCH,
        "crop={eye_span: 0.26, equalize_eyes: false}",
    ),
    "cadse": (_FROM_SCRATCH, "crop.face_grey=true", "learning_rate=7e-4", "augment.shift=0.02"),
    "gazetr": ("architecture.standardize=true", "crop.face_grey=true", "learning_rate=7e-4", "augment.shift=0.02"),
    "spatial": ("architecture.standardize=true", "crop.face_grey=true", "learning_rate=2e-4", "augment.shift=0.02"),
    "pretrained": ("learning_rate=2e-3", "augment.shift=0.04"),
}
SIZES: dict[str, dict[str, tuple[str, ...]]] = {
    "paper": {},
    "medium": {
        "cadse": (
            "architecture={stem_widths: [16, 32, 32], stem_strides: [2, 2, 1]}",
            "architecture={widths: [32, 96, 192], blocks: [1, 2, 4], token_widths: [8, 8, 24], heads: [1, 1, 3]}",
        ),
        "spatial": ("crop.face_px=224", "architecture.arguments.hidden_width=512"),
    },
    "small": {
        "eyes": ("crop.eye_size_wh=40,20", "architecture.eyes={widths: [32, 32, 64], stem_width: 16}"),
        "cadse": (
            "crop.face_px=112",
            "architecture={stem_widths: [8, 16], stem_strides: [2, 2], flatten: true}",
            "architecture={widths: [16, 32, 32], blocks: [1, 1, 1], token_widths: [4, 4, 4], heads: [2, 2, 2]}",
            "learning_rate=2e-3",
        ),
        "gazetr": (
            "crop.face_px=112",
            "architecture.arguments={widths: [8, 16, 32], blocks: [1, 1, 1], layers: 2, heads: 2, hidden_width: 64}",
            "architecture.arguments.dropout=0",
            "learning_rate=2e-3",
        ),
        "spatial": (
            "crop.face_px=160",
            "architecture.arguments={widths: [8, 16, 32, 32, 32], hidden_width: 128, dropout: 0}",
            "learning_rate=7e-4",
        ),
    },
    "toy": {
        "eyes": (
            "crop.eye_size_wh=24,12",
            "architecture.eyes={widths: [32, 32, 32], blocks: [1, 1, 1], stem_width: 8}",
        ),
        "cadse": (
            "crop.face_px=32",
            "architecture={stem_widths: [8, 8], widths: [8, 8], blocks: [1, 1], token_widths: [4, 4], heads: [2, 2]}",
        ),
        "gazetr": ("crop.face_px=32", "architecture.arguments={widths: [4, 4], blocks: [1, 1], layers: 1}"),
        "spatial": ("crop.face_px=64", "architecture.arguments={widths: [4, 4, 4, 4, 4], hidden_width: 8}"),
    },
}


@dataclass(frozen=True)
class Row:
    """One model. `budget` multiplies the steps."""

    key: str
    label: str
    family: str
    overrides: tuple[str, ...] = ()
    budget: int = 1

    def overrides_at(self, size: str) -> tuple[str, ...]:
        return (*FAMILIES[self.family], *SIZES[size].get(self.family, ()), *self.overrides)


def _ares14(heads: int) -> Row:
    overrides = ("model=ares14-eyes", f"architecture.eyes.heads={heads}")
    return Row(f"ares14-{heads}", f"ARes-14, {heads} heads, stacked eyes", "eyes", overrides)


ROWS = (
    Row("sei", "ResNet-14, stacked eyes", "eyes", ("model=resnet14-eyes-sei",)),
    Row("sei-again", "ResNet-14, stacked eyes, other seeds", "eyes", ("model=resnet14-eyes-sei",)),
    Row("dp-sw", "ResNet-14, double pass, shared weights", "eyes", ("model=resnet14-eyes-dp-sw",)),
    Row("dp-tb", "ResNet-14, double pass, twin branches", "eyes", ("model=resnet14-eyes-dp-tb",)),
    *map(_ares14, (2, 4, 8)),
    Row("cadse", "CADSE", "cadse", ("model=cadse",)),
    Row("no-projection", "CADSE without convolution projection", "cadse", ("model=cadse-no-conv-projection",)),
    Row("no-deconv", "CADSE without deconvolution", "cadse", ("model=cadse-no-deconv",)),
    Row("gazetr-hybrid", "GazeTR-Hybrid", "gazetr", ("model=gazetr-hybrid",)),
    Row("spatial-weights", "Spatial weights", "spatial", ("model=spatial-weights",)),
    Row(
        "sei-long", "Outside the budget: ResNet-14, stacked eyes, 6× the steps", "eyes", ("model=resnet14-eyes-sei",), 6
    ),
    Row("finetuned", "Outside the budget: pre-trained on renders, 2× the steps", "pretrained", budget=2),
)

# The papers say that the first of each pair has the lower error.
CLAIMS = (
    ("Stacked eyes beat shared weights", "sei", "dp-sw"),
    ("Stacked eyes beat twin branches", "sei", "dp-tb"),
    ("ARes-14 (8 heads) beats ResNet-14", "ares14-8", "sei"),
    ("ARes-14 (4 heads) beats ResNet-14", "ares14-4", "sei"),
    ("8 heads beat 4", "ares14-8", "ares14-4"),
    ("8 heads beat 2", "ares14-8", "ares14-2"),
    ("CADSE's convolution projection helps", "cadse", "no-projection"),
    ("CADSE's deconvolution helps", "cadse", "no-deconv"),
    ("CADSE beats GazeTR-Hybrid", "cadse", "gazetr-hybrid"),
    ("CADSE beats spatial weights", "cadse", "spatial-weights"),
    ("GazeTR-Hybrid beats spatial weights", "gazetr-hybrid", "spatial-weights"),
)
CONTROL = ("Control: only the seed differs", "sei", "sei-again")


@dataclass(frozen=True)
class Job:
    row: str
    fold: int
    folds: int
    seeds: int
    data: Path
    overrides: tuple[str, ...]
    folder: Path


def train_fold(job: Job) -> None:
    import torch

    from gazeline.training.crossval import CrossValidation

    torch.set_num_threads(1)
    # Timing cuDNN's kernels takes long, and tells nothing, on a GPU that other processes share.
    torch.backends.cudnn.benchmark_limit = 1
    recipe = load_recipe(RECIPE, job.overrides)
    CrossValidation(recipe, PreparedData(job.data), "k-fold", job.folder, job.folds, seeds=job.seeds).run([job.fold])
    torch.cuda.empty_cache()


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.data = options, PreparedData(options.data)
        self.rows = [row for row in ROWS if row.key in options.rows]
        self.failures: dict[str, str] = {}
        self.settings = {
            "data_digest": data_digest(self.data),
            "samples": int(self.data.labelled.sum()),
            "people": len(split_data(self.data, "k-fold", options.folds).test_people),
            **{key: getattr(options, key) for key in ("size", "folds", "seeds", "steps", "batch_size", "start", "set")},
            "recipe": load_recipe(RECIPE, options.set).to_dict(),
            "rows": {row.key: list(self._overrides(row)) for row in ROWS},
        }
        self.runs = options.runs / hashlib.sha256(json.dumps(self.settings).encode()).hexdigest()[:8]
        self.path = options.output / "columbia.json"
        if self.path.exists() and RESULTS_FORMAT.read(self.path).get("settings") != self.settings:
            raise GazelineError(f"{self.path}: holds results of other settings; choose another folder")

    def missing_jobs(self) -> list[Job]:
        """The long ones first. Then fold by fold, so that the models have tested the same people if time runs out."""
        order = [(row, fold) for fold in range(1, self.options.folds + 1) for row in reversed(self.rows)]
        options = self.options
        return [
            Job(row.key, fold, options.folds, options.seeds, options.data, self._overrides(row), self.runs / row.key)
            for row, fold in sorted(order, key=lambda pair: -pair[0].budget)
            if not ((results := self._results(row)) and fold not in results.unfinished)
        ]

    def write(self) -> str:
        """Write both files from the folds that have finished, and return the Markdown."""
        models = {row.key: summary for row in ROWS if (summary := self._summary(row))}
        if not models and self.path.exists():
            return "No fold has finished."
        claims = [claim for words in CLAIMS if (claim := judge(*words, models))]
        if control := judge(*CONTROL, models):
            claims.append(control | {"verdict": "luck"})
        content = {"settings": self.settings, "models": models, "claims": claims, "failures": self.failures}
        RESULTS_FORMAT.write(self.path, content)
        text = markdown(content)
        with atomic_path(self.path.with_suffix(".md")) as partial:
            partial.write_text(text, encoding="utf-8")
        return text

    def _overrides(self, row: Row) -> tuple[str, ...]:
        steps = row.budget * self.options.steps
        budget = (f"max_steps={steps}", f"validate_every={steps}", f"batch_size={self.options.batch_size}")
        start = (f"init={self.options.start}",) if row.family == "pretrained" else ()
        seed = (f"seed={self.options.seeds}",) if row.key == CONTROL[2] else ()
        return (*row.overrides_at(self.options.size), *start, *seed, *budget, *self.options.set)

    def _results(self, row: Row) -> FoldFolder | None:
        return FoldFolder.open(self.runs / row.key) if (self.runs / row.key / CROSSVAL_RECORD).exists() else None

    def _summary(self, row: Row) -> dict[str, Any] | None:
        if not (results := self._results(row)):
            return None
        folds = {fold: self._fold(results, fold) for fold in results.numbers if fold not in results.unfinished}
        if not folds:
            return None
        errors_deg = [error for fold in folds.values() for error in fold["people_deg"].values()]
        model = {key: getattr(results.record, key) for key in ("parameters", "init_sha256")}
        return {"label": row.label, **model, "error": asdict(mean_interval(np.transpose(errors_deg))), "folds": folds}

    def _fold(self, results: FoldFolder, fold: int) -> dict[str, Any]:
        """`people_deg` has each person's error under each seed."""
        people_deg, trainings = defaultdict(list), []
        for seed in results.seeds:
            rows, gaze_norm, _ = results.load_predictions(fold, seed)
            error_deg = angle_between_deg(gaze_norm, self.data.gaze_norm[rows])
            for person in error_by_person(self.data.columns["subject"][rows], error_deg):
                people_deg[person.subject].append(round(person.error_deg, 4))
            trainings.append(RUN_FORMAT.read(results.run_folder(fold, seed) / "run.json").result.history[-1])
        return {"trainings": trainings, "people_deg": dict(people_deg)}


def judge(claim: str, first: str, second: str, models: dict[str, Any]) -> dict[str, Any] | None:
    """The paired difference over the people whom both have tested, and over the seeds.

    A firm verdict also holds when widened for all the claims, and in every fold.
    """
    both = [models.get(key, {}).get("folds", {}) for key in (first, second)]
    if not (folds := [fold for fold in both[0] if fold in both[1]]):
        return None
    ours, theirs = (
        [np.transpose([side[fold]["people_deg"][person] for person in both[0][fold]["people_deg"]]) for fold in folds]
        for side in both
    )
    folds_deg = [float(own.mean() - other.mean()) for own, other in zip(ours, theirs, strict=True)]
    alone, among_all = (mean_interval(np.hstack(ours), np.hstack(theirs), level=1 - 0.05 / n) for n in (1, len(CLAIMS)))
    firm = among_all.excludes_zero and len(folds) > 1 and all(mean * alone.mean_deg > 0 for mean in folds_deg)
    verdict = ("held" if alone.mean_deg < 0 else "reversed") + ("" if firm else ", weakly")
    verdict = "noise" if not alone.excludes_zero else verdict if len(ours[0]) > 1 else "one seed cannot tell"
    return {"claim": claim, "difference": asdict(alone), "folds_deg": folds_deg, "verdict": verdict}


def markdown(content: dict[str, Any]) -> str:
    lines = ["| Model | Parameters | People tested | Mean error [95% interval] |", "|---|--:|--:|---|"]
    for model in content["models"].values():
        error = Interval(**model["error"])
        lines.append(f"| {model['label']} | {model['parameters'] / 1e6:.2f} M | {error.people} | {error.text()} |")
    lines += ["", "| Claim | People | Paired difference [95% interval] | By fold | Verdict |", "|---|--:|---|---|---|"]
    for claim in content["claims"]:
        difference = Interval(**claim["difference"])
        by_fold = " ".join(f"{mean:+.2f}" for mean in claim["folds_deg"])
        cells = (claim["claim"], str(difference.people), difference.text(signed=True), by_fold, claim["verdict"])
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", *(f"- {job}: {cause}" for job, cause in content["failures"].items())]).strip() + "\n"


def run_jobs(experiment: Experiment, workers: int, deadline_s: float) -> None:
    """Each worker is a pool of its own, so that a crash or a broken CUDA context costs one fold and no more."""
    waiting, started_s = deque(experiment.missing_jobs()), time.monotonic()
    idle: list[ProcessPoolExecutor] = []
    running: dict[Future[None], tuple[Job, ProcessPoolExecutor]] = {}
    try:
        while (waiting or running) and time.monotonic() < deadline_s:
            while waiting and len(running) < workers:
                pool = (
                    idle.pop() if idle else ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_worker)
                )
                job = waiting.popleft()
                running[pool.submit(train_fold, job)] = job, pool
            for future in wait(running, deadline_s - time.monotonic(), FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                name, outcome = f"{job.row}, fold {job.fold}", "done"
                if error := future.exception():
                    outcome = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
                    if name not in experiment.failures:
                        waiting.appendleft(replace(job, overrides=(*job.overrides, *CAUTIOUS)))
                    experiment.failures[name] = outcome
                elif name in experiment.failures:
                    experiment.failures[name] += f" (then done with {' '.join(CAUTIOUS)})"
                if error and not isinstance(error, GazelineError):
                    pool.shutdown(wait=False)
                else:
                    idle.append(pool)
                print(f"{time.monotonic() - started_s:4.0f} s  {name}: {outcome}", file=sys.stderr, flush=True)
                experiment.write()
    finally:
        for child in multiprocessing.active_children():
            child.kill()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    keys = [row.key for row in ROWS]
    parser.add_argument("data", type=Path, help="a prepared folder")
    parser.add_argument("-o", "--output", type=Path, required=True, help="folder for columbia.json and columbia.md")
    parser.add_argument("--runs", type=Path, default=Path("runs/columbia"), help="for the weights (%(default)s)")
    parser.add_argument("--size", choices=SIZES, default="small", help="medium and paper need a GPU (%(default)s)")
    parser.add_argument("--folds", type=int, default=4, help="(%(default)s)")
    parser.add_argument("--seeds", type=int, default=3, help="trainings of each model and fold (%(default)s)")
    parser.add_argument("--steps", type=int, default=700, help="for each training (%(default)s)")
    parser.add_argument("--batch-size", type=int, default=32, help="(%(default)s)")
    parser.add_argument("--jobs", type=int, default=min(core_count(), 12), help="trainings at once (%(default)s)")
    parser.add_argument("--minutes", type=float, default=60, help="stop then, keeping what is done (%(default)s)")
    parser.add_argument("--rows", nargs="+", choices=keys, default=keys, metavar="ROW", help=" ".join(keys))
    parser.add_argument("--start", default="ares-gaze-small", help="the model that is fine-tuned (%(default)s)")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="changes to columbia.yaml")
    return parser.parse_args()


def main() -> int:
    started_s, options = time.monotonic(), parse_options()
    try:
        experiment = Experiment(options)
        run_jobs(experiment, max(options.jobs, 1), started_s + 60 * options.minutes)
        print(experiment.write())
    except GazelineError as error:
        print(error, file=sys.stderr)
        return 1
    if missing := experiment.missing_jobs():
        print(f"{len(missing)} trainings are unfinished: run the same command again", file=sys.stderr)
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
