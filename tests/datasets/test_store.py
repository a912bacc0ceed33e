import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from drawn_faces import drawn_store
from miniatures.numbered import numbered_face, numbered_plan, numbered_samples

from gazeline.datasets.samples import Job, Skip
from gazeline.datasets.sheets import draw_distributions
from gazeline.datasets.store import PreparedData
from gazeline.datasets.writer import write_store
from gazeline.errors import GazelineError
from gazeline.geometry.crops import CropSpec, cut_crops
from gazeline.storage.locks import locked


def shard_times(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "shards").glob("[0-9a-f]*.npy")}


def altered_samples(changes):
    return [replace(sample, **change) for sample, change in zip(numbered_samples(range(9)), changes, strict=False)]


def altered_plan(*groups):
    return replace(numbered_plan([0]), jobs=[Job(partial(altered_samples, group), len(group)) for group in groups])


def test_eyediaps_static_and_mobile_heads_are_drawn_apart(tmp_path):
    data = drawn_store(tmp_path, people=2, count=8, dataset="eyediap")
    whole = draw_distributions(data)
    data.columns["head_motion"] = np.repeat(["S", "M"], 8)
    static, mobile = np.split(draw_distributions(data), 2)
    empty = [(picture[60:410, 60:410] == 240).all(2) for picture in (whole, static, mobile)]
    assert (empty[1] != empty[2]).any()
    np.testing.assert_array_equal(empty[0], empty[1] & empty[2])


def test_samples_come_back_in_job_order_with_typed_columns(tmp_path):
    data = write_store(numbered_plan([5, 1], [-1], [3, -2, 0]), tmp_path, workers=2)
    assert data.columns["frame"].tolist() == [5, 1, 3, 0]
    assert data.columns["frame"].dtype == np.int64
    assert data.columns["subject"].tolist() == ["0002", "0001", "0000", "0000"]
    assert data.columns["openness"].tolist() == [1.25, 0.25, 0.75, 0]
    assert data.columns["pitch_deg"].tolist() == [5, 1, 3, 0]
    assert data.columns["yaw_deg"].tolist() == [-10, -2, -6, 0]
    assert data.gaze_norm[3].tolist() == [0, 0, -1]
    assert np.isnan(data.head_norm).all()
    assert data.eyes_px[0].tolist() == [[10.5, 12], [22, 12]]
    assert np.array_equal(data.faces([3, 0, 2, 0]), [numbered_face(number) for number in (0, 5, 3, 5)])
    assert data.faces([]).shape == (0, 32, 32, 3)
    assert data.skipped == {"negative": 2}
    assert "-2.png,negative,1" in (tmp_path / "skipped.csv").read_text()
    assert cv2.imread(str(tmp_path / "contact_sheet.jpg")).std() > 0
    assert cv2.imread(str(tmp_path / "distributions.png")).std() > 0


def test_shards_are_ordinary_npy_files(tmp_path):
    write_store(numbered_plan([4, -1, 7], grey=True), tmp_path, workers=1)
    images = np.load(next((tmp_path / "shards").glob("*.npy")), mmap_mode="r")
    assert np.array_equal(images, [cv2.cvtColor(numbered_face(number), cv2.COLOR_RGB2GRAY) for number in (4, 7)])


@pytest.mark.parametrize("workers", [1, 2])
def test_crops_are_those_that_prediction_cuts(tmp_path, monkeypatch, workers):
    monkeypatch.setattr("gazeline.datasets.store._CROPS_PER_TASK", 2)
    data = write_store(numbered_plan(range(3), range(3, 7)), tmp_path, workers=1)
    spec, order = CropSpec(face_px=16, eye_size_wh=(8, 4)), [6, 0, 3, 3, 1]
    crops = data.crops(order, spec, workers)
    for position, number in enumerate(order):
        for name, image in cut_crops(numbered_face(number), data.eyes_px[number], spec).items():
            assert np.array_equal(crops[name][position], image)


def test_a_column_that_some_samples_lack_is_empty_there(tmp_path):
    plan = altered_plan([{"extra": {"camera": 3}}], [{"extra": {"note": "x"}, "gaze_norm": None}])
    data = write_store(plan, tmp_path, workers=1)
    np.testing.assert_array_equal(data.columns["camera"], [3, np.nan])
    assert data.columns["note"].tolist() == ["", "x"]
    assert data.labelled.tolist() == [True, False]


def test_text_is_no_formula_and_bad_labels_are_skipped(tmp_path):
    plan = altered_plan([{"source": '=1+1,"é".png'}, {"gaze_norm": np.full(3, np.nan)}])
    data = write_store(plan, tmp_path, workers=1)
    assert data.columns["source"].tolist() == ['\'=1+1,"é".png']
    assert data.skipped == {"label is not a finite direction": 1}


def test_a_failed_run_keeps_the_earlier_result_and_is_resumed(tmp_path):
    folder, gate = tmp_path / "out", tmp_path / "gate"
    write_store(numbered_plan([8, 9]), folder, workers=1)
    earlier = set(shard_times(folder))
    gate.write_text("fail")
    plan = numbered_plan([0, 1], [2], gate=gate)
    with pytest.raises(OSError, match="No space"):
        write_store(plan, folder, workers=1)
    assert np.array_equal(PreparedData(folder).faces([1])[0], numbered_face(9))
    done = {name: stamp for name, stamp in shard_times(folder).items() if name not in earlier}
    gate.unlink()
    assert write_store(plan, folder, workers=1).columns["frame"].tolist() == [0, 1, 2]
    assert len(done) == 1
    assert done.items() < shard_times(folder).items()
    assert not earlier & set(shard_times(folder))


def test_a_killed_run_is_resumed(tmp_path):
    folder, gate = tmp_path / "out", tmp_path / "gate"
    gate.write_text("hang")
    script = (
        "import sys; from pathlib import Path; from miniatures.numbered import numbered_plan;"
        "from gazeline.datasets.writer import write_store;"
        "write_store(numbered_plan([0, 1], [2], gate=Path(sys.argv[2])), sys.argv[1], workers=1)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", script, folder, gate], env=environment) as process:
        while not (list(folder.glob("shards/[0-9a-f]*.json")) and list(folder.glob("shards/.*.partial.npy"))):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    with pytest.raises(GazelineError, match="did not finish"):
        PreparedData(folder)
    done = shard_times(folder)
    gate.unlink()
    assert len(write_store(numbered_plan([0, 1], [2], gate=gate), folder, workers=1)) == 3
    assert done.items() < shard_times(folder).items()
    assert not list(folder.rglob("*.partial.*"))


def test_a_changed_input_or_a_damaged_shard_is_redone(tmp_path):
    photo, folder = tmp_path / "photo", tmp_path / "out"
    photo.write_text("a")
    plan = numbered_plan([0, 1])
    plan = replace(plan, jobs=[replace(plan.jobs[0], inputs=[photo])])
    write_store(plan, folder, workers=1)
    before = set(shard_times(folder))
    photo.write_text("ab")
    data = write_store(plan, folder, workers=1)
    assert not before & set(shard_times(folder))
    os.truncate(next(folder.glob("shards/*.npy")), 4000)
    with pytest.raises(GazelineError, match="cut short"):
        data.faces([1])
    assert np.array_equal(write_store(plan, folder, workers=1).faces([1])[0], numbered_face(1))


def test_an_empty_result_is_an_error_with_the_reasons(tmp_path):
    plan = replace(numbered_plan([-1, -2]), skips=[Skip("blink", "a.mov", 5)])
    with pytest.raises(GazelineError, match="no usable samples: 5 blink; 2 negative"):
        write_store(plan, tmp_path, workers=1)
    assert not (tmp_path / "prepared.json").exists()


def test_files_of_the_user_are_never_replaced(tmp_path):
    (tmp_path / "samples.csv").write_text("mine")
    with pytest.raises(GazelineError, match="would be replaced"):
        write_store(numbered_plan([0]), tmp_path, workers=1)
    assert (tmp_path / "samples.csv").read_text() == "mine"


def test_an_edited_table_is_kept(tmp_path):
    table = write_store(numbered_plan([0, 1]), tmp_path, workers=1).folder / "samples.csv"
    made = table.read_bytes()
    table.write_bytes(edited := made.replace(b"\r\n", b",note\r\n"))
    write_store(numbered_plan([0, 1]), tmp_path, workers=1)
    assert {path.name: path.read_bytes() for path in tmp_path.glob("*.earlier*")} == {"samples.csv.earlier1": edited}
    assert table.read_bytes() == made


def test_the_faces_of_other_raw_data_are_never_deleted(tmp_path):
    first, second, folder = tmp_path / "first", tmp_path / "second", tmp_path / "out"
    first.mkdir()
    second.mkdir()
    write_store(numbered_plan([8, 9]), folder, 1, first)
    with pytest.raises(GazelineError, match=r"belongs to .*first"):
        write_store(numbered_plan([0]), folder, 1, second)
    first.rmdir()
    assert len(write_store(numbered_plan([0]), folder, 1, second)) == 1
    (tmp_path / "back").mkdir()
    for path in folder.glob("*.earlier1"):
        path.rename(tmp_path / "back" / path.stem)
    assert np.array_equal(PreparedData(tmp_path / "back").faces([1])[0], numbered_face(9))


def test_a_second_run_at_once_is_refused(tmp_path):
    with locked(tmp_path, "shards"), pytest.raises(GazelineError, match="another run"):
        write_store(numbered_plan([0]), tmp_path, workers=1)


def test_newer_and_damaged_folders_are_refused(tmp_path):
    write_store(numbered_plan([0]), tmp_path, workers=1)
    (tmp_path / "samples.csv").write_text("subject\n")
    with pytest.raises(GazelineError, match="damaged"):
        PreparedData(tmp_path)
    (tmp_path / "prepared.json").write_text(json.dumps({"format_version": 2}))
    for attempt in (lambda: PreparedData(tmp_path), lambda: write_store(numbered_plan([0]), tmp_path)):
        with pytest.raises(GazelineError, match="format version 2"):
            attempt()


def test_reading_and_writing_need_no_video_or_face_libraries():
    script = (
        "import sys, gazeline.datasets.writer;"
        "sys.exit(bool({'av', 'ai_edge_litert', 'onnxruntime', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
