"""Whom a model has seen, when names change or coincide."""

import json
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from drawn_faces import EYES_PX, NORMALIZATION, SIZE_PX, drawn_store

from gazeline.datasets.samples import Job, Plan, Sample
from gazeline.datasets.writer import write_store
from gazeline.models.registry import model_spec
from gazeline.models.spec import person_digest
from gazeline.models.weights import read_spec
from gazeline.training import seen
from gazeline.training.samples import Samples
from gazeline.training.seen import recognise, remembering


def trained_on(data, rows=None):
    return remembering(model_spec("cadse"), [Samples(data, np.arange(len(data)) if rows is None else rows)])


def _portraits(numbers, prefix, extra):
    for number in numbers:
        face = cv2.resize(np.random.default_rng(number).integers(256, size=(16, 16), dtype=np.uint8), (SIZE_PX,) * 2)
        yield Sample(face, EYES_PX, np.array([0, 0, -1.0]), None, f"{prefix}{number % 1000}", str(number), extra)


def crowd(folder, numbers, prefix="p", **extra):
    jobs = [Job(partial(_portraits, numbers, prefix, extra), len(numbers))]
    return write_store(Plan("csv", jobs, NORMALIZATION, grey=True), folder, workers=1)


def test_the_same_pictures_are_known_under_another_format_and_name(tmp_path):
    model = trained_on(drawn_store(tmp_path / "first", 2, 4, dataset="mpiifacegaze"))
    renamed = drawn_store(tmp_path / "second", count=4, names=["ana", "bo", "cy"], dataset="csv")
    assert recognise(model, renamed) == ({"ana", "bo"}, set())


def test_a_published_sets_numbers_count_however_they_are_spelt(tmp_path):
    model = trained_on(drawn_store(tmp_path / "first", count=2, names=["6"], dataset="eyediap"))
    other_frames = drawn_store(tmp_path / "second", count=2, first=20, names=["p6", "p7"], dataset="eyediap")
    assert recognise(model, other_frames) == ({"p6"}, set())


def test_a_common_name_alone_is_unknown_and_a_personal_one_decides(tmp_path):
    names = ["001", "ana"]
    model = trained_on(drawn_store(tmp_path / "first", count=2, names=names, dataset="csv"))
    others = drawn_store(tmp_path / "second", count=2, first=20, names=[*names, "002"], dataset="csv")
    known = recognise(model, others)
    assert known == ({"ana"}, {"001"})
    assert "unknown whether mine has seen 1 of these people, such as '001'" in known.doubt("mine")[0]


@pytest.mark.parametrize("dataset", ["csv", "synthetic"])
def test_the_shipped_model_does_not_claim_a_stranger_called_001(tmp_path, dataset):
    strangers = drawn_store(tmp_path, count=2, names=["001", "002"], dataset=dataset)
    for name in ("ares-gaze-small", "ares-gaze-small.0.2.0"):
        assert not recognise(read_spec(name), strangers).seen


def test_a_model_without_pictures_goes_by_names(tmp_path):
    model = replace(model_spec("cadse"), seen=(person_digest("csv", "p0"),))
    assert recognise(model, drawn_store(tmp_path, 2, 2, dataset="csv")) == ({"p0"}, set())


def test_renders_of_one_portrait_are_one_person(tmp_path):
    model = trained_on(crowd(tmp_path / "first", [1], portrait_sha256="abc"))
    assert recognise(model, crowd(tmp_path / "second", [2], portrait_sha256="abc")).seen == {"p2"}


def test_a_crowd_takes_little_room_and_is_still_told_from_strangers(tmp_path, monkeypatch):
    monkeypatch.setattr(seen, "_WELL_KNOWN", 4)
    monkeypatch.setattr(seen, "_CROWD_PICTURES", 8)
    data = crowd(tmp_path / "all", range(300))
    model = trained_on(data, np.arange(200))
    assert len(json.dumps([model.seen, model.seen_pictures])) < 200 * 16 + 12 * 100
    assert recognise(model, data) == ({f"p{number}" for number in range(200)}, set())
    namesakes = recognise(model, crowd(tmp_path / "namesakes", range(1000, 1020)))
    assert (namesakes.seen, len(namesakes.unknown)) == (set(), 20)
    assert recognise(model, crowd(tmp_path / "strangers", range(1000, 1020), "s")) == (set(), set())
    renamed = recognise(model, crowd(tmp_path / "renamed", range(200), "s"))
    assert (len(renamed.seen), len(renamed.unknown)) == (12, 188)
