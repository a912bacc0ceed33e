import csv
import json
import shutil
from pathlib import Path

import pytest
from drawn_faces import TINY, drawn_store, narrowing

from gazeline.geometry.normalization import Normalization
from gazeline.models.spec import person_digest
from gazeline.models.weights import read_spec
from gazeline.training.recipe import recipe_names

pytestmark = pytest.mark.usefixtures("no_curves")


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.yaml").write_text("max_steps: 2\nepochs: null\nvalidate_every: 1000\n")
    drawn_store("faces", people=6)


@pytest.fixture
def crossval(gazeline):
    return lambda *more, to="out", on="faces": gazeline(
        "crossval", "tiny.yaml", on, *TINY, "--folds", 2, "-o", to, *more
    )


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


def other_data_set(folder, name, **settings):
    return drawn_store(folder, people=3, count=4, first=10, dataset=name, **settings).folder / "prepared.json"


def test_each_sample_is_predicted_once_by_a_model_that_learnt_from_others(crossval, tmp_path):
    outcome = crossval("max_steps=120")
    assert outcome.status == 0
    with (tmp_path / "out/predictions.csv").open() as file:
        assert [int(row["row"]) for row in csv.DictReader(file)] == list(range(6 * 32))
    # Guessing the centre scores 17°.
    assert results("out")["models"][0]["mean_error_deg"] < 8
    for number, fold in enumerate(json.loads((tmp_path / "out/crossval.json").read_text())["folds"], 1):
        spec = read_spec(tmp_path / f"out/fold-{number:02d}")
        assert {f"p{n}" for n in range(6) if person_digest("drawn", f"p{n}") not in spec.seen} == set(fold["test"])


def test_folds_run_as_separate_jobs_give_the_same_result_and_are_not_run_again(crossval, gazeline, tmp_path):
    first = crossval("--fold", 2)
    assert (first.status, (tmp_path / "out/report.html").exists()) == (0, False)
    assert "fold 1 is not finished" in gazeline("evaluate", "out", "-o", "early").err
    weights = tmp_path / "out/fold-02/model.safetensors"
    stamp = weights.stat().st_mtime_ns

    shutil.copytree("faces", "elsewhere/faces")
    assert "Fold 2 of 2: finished earlier" in crossval("workers=0", on="elsewhere/faces").err
    assert weights.stat().st_mtime_ns == stamp
    crossval(to="whole")
    assert results("out") == results("whole")


def test_other_settings_or_data_never_mix_with_finished_folds(crossval, tmp_path):
    crossval("--fold", 1)
    record = (tmp_path / "out/crossval.json").read_bytes()
    assert "differs in learning_rate" in crossval("learning_rate=0.1").err
    drawn_store("more", people=6, count=33)
    assert "differs in its data" in crossval(on="more").err
    assert (tmp_path / "out/crossval.json").read_bytes() == record


def test_a_start_that_has_seen_a_test_person_is_refused(crossval, gazeline):
    crossval("--fold", 1)
    outcome = gazeline("crossval", "tiny.yaml", "faces", "init=out/fold-01", "-o", "leaky")
    assert outcome.status == 1
    assert "has already seen the test subject" in outcome.err


def test_training_on_one_set_and_testing_on_others(crossval, gazeline, tmp_path):
    other_data_set("second", "second")
    other_data_set("third", "third", splits=["train", "val", "test"])
    assert crossval("--test-on", "second", "--test-on", "split=third").status == 0
    assert [path.name for path in (tmp_path / "out").glob("fold-*")] == ["fold-01"]
    assert all(person_digest("drawn", f"p{number}") in read_spec("out/fold-01").seen for number in range(6))
    assert (results("out/on-second")["samples"], results("out/on-third")["samples"]) == (12, 4)
    assert "choose one with --data" in gazeline("evaluate", "out", "-o", "again").err
    gazeline("evaluate", "out", "--data", "third", "-o", "again")
    assert results("again") == results("out/on-third")


def test_a_test_set_with_the_same_people_or_other_labels_is_refused_before_training(crossval, tmp_path):
    drawn_store("again", people=2)
    assert "subject 'p0' is also in faces" in crossval("--test-on", "again").err
    other_data_set("affine", "second", normalization=Normalization("affine", 64))
    assert "affine normalisation" in crossval("--test-on", "affine").err
    manifest = other_data_set("worn", "second")
    manifest.write_text(manifest.read_text().replace('"camera"', '"head"'))
    assert "relative to the head" in crossval("--test-on", "worn").err
    assert not (tmp_path / "out").exists()


def test_seeds_are_pooled_and_can_be_added_later(crossval, gazeline, tmp_path):
    crossval()
    first = results("out")["models"][0]["over_people"]["mean_deg"]
    assert "Fold 2 of 2, seed 0: finished earlier" in crossval("--seeds", 2).err
    crossval("seed=1", to="second")
    (pooled,), second = results("out")["models"], results("second")["models"][0]["over_people"]["mean_deg"]
    assert (pooled["seeds_deg"], pooled["origin"]["seeds"]) == (pytest.approx([first, second]), [0, 1])
    assert pooled["over_people"]["mean_deg"] == pytest.approx((first + second) / 2)
    assert "the same recipe" in gazeline("evaluate", "out", "second", "-o", "both").out


def test_the_report_says_how_runs_differ_and_other_folds_get_no_verdict(crossval, gazeline, tmp_path):
    crossval()
    crossval("learning_rate=0.01", "--folds", 3, to="other")
    assert "other and out have different folds" in gazeline("evaluate", "out", "other", "-o", "both").out
    (difference,) = results("both")["differences"]
    assert difference["verdict"] == "not comparable: other folds"
    assert difference["differs_in"] == ["learning_rate", "folds"]
    page = (tmp_path / "both/report.html").read_text(encoding="utf-8")
    assert '<tr class="differs"><td>learning_rate</td><td>0.003</td><td>0.01</td>' in page
    assert results("both")["data_digest"] in page


def test_people_marked_test_are_in_no_fold(crossval):
    drawn_store("marked", people=6, count=4, splits=["train"] * 4 + ["val", "test"])
    assert "People marked test are left out: 1." in crossval(on="marked").out
    assert not any(person_digest("drawn", "p5") in read_spec(f"out/fold-0{number}").seen for number in (1, 2))


def test_a_killed_run_is_neither_evaluated_nor_exported(crossval, gazeline, tmp_path):
    crossval("--fold", 1)
    record = tmp_path / "out/fold-01/run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"result": None}))
    assert "not finished" in gazeline("evaluate", record.parent, "--data", "faces", "-o", "report").err
    assert "not finished" in gazeline("export", record.parent, "-o", "model.onnx").err
    so_far = gazeline("evaluate", record.with_name("model.safetensors"), "--data", "faces", "-o", "report")
    assert (so_far.status, "its run is not finished" in so_far.out) == (0, True)


@pytest.mark.parametrize("name", recipe_names())
def test_every_shipped_recipe_trains_and_cross_validates(gazeline, name):
    drawn_store("few", people=4, count=2)
    changes = ["max_steps=1", "batch_size=2", "device=cpu", *narrowing(name)]
    for command in (("train",), ("crossval", "--folds", 2, "--examples", 0)):
        outcome = gazeline(*command, name, "few", *changes, "-o", command[0])
        assert outcome.status == 0, outcome.err
    assert results("crossval")["samples"] == 8


def test_listing_trains_nothing(crossval, tmp_path):
    assert crossval("--list").out.count("  test: p") == 2
    assert not (tmp_path / "out").exists()


def test_a_run_is_evaluated_only_on_people_it_has_not_seen(crossval, gazeline):
    crossval()
    gazeline("evaluate", "out/fold-01", "--data", "faces", "-o", "unseen")
    whole = {person["subject"]: person["error_deg"] for person in results("out")["models"][0]["people"]}
    people = results("unseen")["models"][0]["people"]
    assert len(people) == 3
    assert all(person["error_deg"] == pytest.approx(whole[person["subject"]], abs=1e-3) for person in people)

    both = ("evaluate", "out/fold-01", "out/fold-02", "--data", "faces", "-o", "both")
    assert "no test sample is unseen by every model" in gazeline(*both).err
    assert "flatters" in gazeline(*both, "--include-seen").out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("--fold", 3), 2, "numbered 1 to 2"),
        (("validation_people=p1",), 2, "the protocol chooses"),
        (("--test-on", "splitt=faces"), 2, "unknown protocol 'splitt'"),
        (("--test-on", "nowhere"), 1, "not a prepared folder"),
    ],
)
def test_wrong_usage_gets_one_line(crossval, arguments, status, message):
    outcome = crossval(*arguments)
    assert (outcome.status, outcome.err.count("\n")) == (status, 1)
    assert message in outcome.err


def test_two_people_are_too_few(crossval):
    drawn_store("pair", people=2)
    assert "fold 1 of k-fold has nobody to train" in crossval(on="pair").err
