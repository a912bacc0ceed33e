import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from media.clips import cut_short, read_csv
from predict.footage import BLANK, contents, save_clip, save_photo, visible

import gazeline
from gazeline.estimation.model import GazeModel
from gazeline.estimation.result import Gazes


@pytest.fixture
def study(run):
    """Two videos, and a call that returns which tables were written anew."""
    save_clip("in/a.mp4")
    save_clip("in/p1/day 1/b.MOV", start_px=9)

    def stamps():
        return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path("out").rglob("*.csv")}

    def study(*options, status=0, folder="in"):
        before = stamps()
        study.result = run(folder, "-o", "out/", "--workers", 1, *options)
        assert study.result.status == status, study.result.errors
        return sorted(name for name, stamp in stamps().items() if stamp != before.get(name))

    return study


def test_tables_mirror_the_folders_and_equal_single_runs(study, run):
    save_photo("in/p1/x.png")
    save_photo("in/p1/y.png", BLANK)
    study()
    tables = contents("out", "*.csv")
    assert sorted(tables) == ["a.csv", "p1/day 1/b.csv", "p1/photos.csv"]
    assert tables["p1/day 1/b.csv"].decode() == run("in/p1/day 1/b.MOV").out
    assert study.result.errors == [
        "Tables: 3 made, 0 already done. Frames: 14, 92.9% with a face. Usable gaze: 100.0% of faces. Failures: 0."
    ]
    record = json.loads(Path("out/study.json").read_text())
    assert record["finished"]
    assert (record["files"]["model"], record["settings"]["model"]) == (GazeModel().path.name, GazeModel().sha256)
    assert record["tables"]["p1/photos.csv"].items() >= {"frames": 2, "frames_with_face": 1}.items()


def test_faces_without_a_gaze_do_not_count_as_usable(run, monkeypatch):
    seen = Gazes.of(direction_cam=[[0.0, 0, -1]] * 4).without_gaze(np.arange(4) > 0, "eyes_hidden")
    frames = [(SimpleNamespace(index=index, time_s=index / 30), gazes) for index, gazes in enumerate([seen, seen[:0]])]
    monkeypatch.setattr("gazeline.batch.writer.estimate_frames", lambda *_: (result for result in frames))
    save_clip("in/a.mp4", 2)
    for _ in "made", "already done":
        assert "Frames: 2, 50.0% with a face. Usable gaze: 25.0% of faces." in run("in", "-o", "out/").errors[0]
        record = json.loads(Path("out/study.json").read_text())
        for counts in record["summary"], record["tables"]["a.csv"]:
            assert (counts["faces"], counts["faces_with_gaze"]) == (4, 1)


def test_only_what_is_missing_or_changed_is_done_again(study):
    assert study() == ["a.csv", "b.csv"]
    assert study() == []
    assert "0 made, 2 already done. Frames: 12," in study.result.errors[0]
    Path("out/a.csv").unlink()
    assert study() == ["a.csv"]
    cut_short(Path("out/a.csv"))
    assert study() == ["a.csv"]
    save_clip("in/a.mp4", 3)
    save_clip("in/c.mp4", 3)
    assert study() == ["a.csv", "c.csv"]
    Path("in").rename("moved")
    assert study(folder="moved") == []


def test_other_settings_redo_every_table(study):
    study()
    assert study("--smooth") == ["a.csv", "b.csv"]
    for focal_px in 300, 400:
        gazeline.Camera.pinhole(focal_px, 256, 256).save("camera.yaml")
        assert study("--camera", "camera.yaml") == ["a.csv", "b.csv"]
    assert study("--camera", shutil.copy("camera.yaml", "same.yaml")) == []


def test_a_missing_overlay_is_made(study):
    study()
    assert study("--overlay", "drawn/") == ["a.csv", "b.csv"]
    Path("drawn/a.mp4").unlink()
    assert study("--overlay", "drawn/") == ["a.csv"]
    assert visible("drawn") == ["a.mp4", "p1/day 1/b.MOV"]
    assert study() == []


def test_failures_are_named_on_every_run(study):
    Path("in/broken.mp4").write_text("no")
    cut_short(save_clip("in/cut.mkv", 30))
    for made in ["a.csv", "b.csv", "cut.csv"], []:
        assert study(status=1) == made
        assert sorted(line.split(": ")[1].rsplit("/")[-1] for line in study.result.errors[:-1]) == [
            "broken.mp4",
            "cut.mkv",
        ]
        assert study.result.errors[-1].endswith("Failures: 2.")


def test_a_passing_failure_is_tried_again(study, monkeypatch):
    save_photo("in/x.png")
    save_photo("in/y.png")
    estimate = gazeline.GazeEstimator.photos

    def run_out_of_memory(self, frames, **options):
        frames = list(frames)
        if any(frame.source.endswith("x.png") for frame in frames):
            raise MemoryError
        return estimate(self, frames, **options)

    with monkeypatch.context() as patch:
        patch.setattr(gazeline.GazeEstimator, "photos", run_out_of_memory)
        assert study(status=1) == ["a.csv", "b.csv", "photos.csv"]
    assert "x.png: MemoryError" in study.result.errors[0]
    assert study() == ["photos.csv"]


def test_namesakes_get_a_table_each(study):
    study()
    save_clip("in/a.mkv", 2)
    save_clip("in/c.mp4", 3)
    save_clip("in/c.mkv", 4)
    assert study() == ["a.mkv.csv", "c.mkv.csv", "c.mp4.csv"]
    assert [len(read_csv(Path("out", name))) for name in ("a.csv", "a.mkv.csv", "c.mp4.csv", "c.mkv.csv")] == [
        6,
        2,
        3,
        4,
    ]


def test_several_folders_keep_apart(tmp_path):
    folders = [save_clip(tmp_path / name / "cam.mp4", 2).parent for name in ("p1", "p2")]
    summary = gazeline.run_study(folders, tmp_path / "out", table_format="jsonl", workers=1)
    assert (summary.tables_made, summary.frames) == (2, 4)
    assert sorted(contents(tmp_path / "out", "*.jsonl")) == ["p1/cam.jsonl", "p2/cam.jsonl"]


def test_files_of_others_are_never_replaced(study):
    Path("out").mkdir()
    Path("out/a.csv").write_text("my notes")
    assert study(status=1) == ["b.csv"]
    assert "a.csv: gazeline did not make this file" in study.result.errors[0]
    save_clip("other/p1/day 1/b.MOV", 2)
    assert study(status=1, folder="other") == []
    assert "belongs to" in study.result.errors[0]


def test_the_table_of_a_video_that_is_gone_is_not_lost_to_a_namesake(study):
    study()
    earlier = Path("out/a.csv").read_bytes()
    shutil.rmtree("in")
    save_clip("next card/a.mp4", 2)
    assert study(folder="next card") == ["a.csv"]
    assert "is kept as a.csv.earlier1" in study.result.errors[0]
    assert Path("out/a.csv.earlier1").read_bytes() == earlier
    assert len(read_csv(Path("out/a.csv"))) == 2
    assert study(folder="next card") == []
    assert len(study.result.errors) == 1


def test_a_newer_record_is_refused(study):
    study()
    Path("out/study.json").write_text('{"format_version": 2}')
    assert study("--smooth", status=1) == []
    assert "upgrade gazeline" in study.result.errors[0]
