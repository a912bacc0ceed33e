"""experiments/columbia.py at toy size."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from drawn_faces import drawn_store

from gazeline.training.recipe import load_recipe

SCRIPT = Path(__file__).parents[2] / "experiments/columbia.py"


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(SCRIPT))


def test_every_row_is_a_valid_recipe_at_every_size(script):
    for size in script["SIZES"]:
        recipes = [load_recipe(script["RECIPE"], row.overrides_at(size)) for row in script["ROWS"][:-1]]
        assert len({recipe.model_spec() for recipe in recipes}) == 11
    assert {key for claim in script["CLAIMS"] for key in claim[1:]} <= {row.key for row in script["ROWS"]}


@pytest.mark.parametrize(
    ("shifts", "verdict"),
    [
        ((-2, -2), "held"),
        ((2, 2), "reversed"),
        ((-0.6, -0.6), "held, weakly"),
        ((-9, 0.1), "held, weakly"),
        ((-9,), "held, weakly"),
        ((-0.1, -0.1), "noise"),
    ],
)
def test_a_firm_verdict_needs_the_people_and_every_fold_to_agree(script, shifts, verdict):
    def model(shifts, spread, seeds=2):
        people = [{f"p{n}": [20 + 5 * n + shift + spread * (-1) ** n] * seeds for n in range(10)} for shift in shifts]
        return {"folds": {fold: {"people_deg": errors} for fold, errors in enumerate(people)}}

    lone = script["judge"]("a beats b", "a", "b", {"a": model(shifts, 1, seeds=1), "b": model((0, 0, 0), 0, seeds=1)})
    assert lone["verdict"] == ("noise" if verdict == "noise" else "one seed cannot tell")
    claim = ("a beats b", "a", "b", {"a": model(shifts, 1), "b": model((0, 0, 0), 0)})
    judged = script["judge"](*claim)
    assert (judged["verdict"], judged["folds_deg"]) == (verdict, pytest.approx(shifts))


def test_it_stops_in_time_resumes_and_outlives_a_failing_row(tmp_path):
    drawn_store(tmp_path / "faces", people=6, count=4)
    (tmp_path / "no-weights").mkdir()

    def run(*more):
        options = ["--size", "toy", "--folds", "2", "--seeds", "2", "--steps", "2", "--batch-size", "4", "--jobs", "1"]
        options += ["--start", "no-weights", "--set", "device=cpu", "-o", "out"]
        status = subprocess.run([sys.executable, SCRIPT, "faces", *options, *more], cwd=tmp_path).returncode
        return status, json.loads((tmp_path / "out/columbia.json").read_text())

    status, results = run("--minutes", "0.001")
    assert (status, results["models"]) == (1, {})

    status, results = run("--rows", "sei", "dp-sw", "finetuned", "--minutes", "60")
    assert (status, list(results["models"]), len(results["failures"])) == (1, ["sei", "dp-sw"], 2)
    tested = [person for fold in results["models"]["sei"]["folds"].values() for person in fold["people_deg"]]
    assert sorted(tested) == [f"p{number}" for number in range(6)]
    assert "| Stacked eyes beat shared weights | 6 |" in (tmp_path / "out/columbia.md").read_text(encoding="utf-8")

    status, again = run("--rows", "sei", "dp-sw")
    assert (status, again["models"]) == (0, results["models"])
    assert run("--steps", "3") == (1, again)
