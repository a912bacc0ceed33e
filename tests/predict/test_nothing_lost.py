"""Second runs into a folder of tables or overlays."""

import json
import os
import shutil
import threading
from pathlib import Path

import pytest
from media.clips import read_csv
from predict.footage import contents, portrait, save_clip, save_photo, visible

import gazeline
from gazeline.batch.overview import read_study
from gazeline.storage.locks import locked


def sources(table):
    return [Path(row["source"]).name for row in read_csv(Path(table))]


@pytest.mark.parametrize("output", ["t/", "t.csv"])
def test_an_overlay_never_replaces_a_recording(run, output):
    save_clip("p1/task.mp4", 2)
    save_clip("p2/task.mp4", 3)
    before = contents(".")
    result = run("p1", "-o", output, "--overlay", "p2/")
    assert (result.status, len(result.errors)) == (1, 1)
    assert "task.mp4: gazeline did not make this file" in result.errors[0]
    assert contents(".") == before


@pytest.mark.parametrize("name, save", [("task.mp4", save_clip), ("task.png", save_photo)])
def test_two_people_drawn_into_one_folder_keep_their_overlays(run, name, save):
    save(f"p1/{name}")
    save(f"p2/{name}", *([3] if save is save_clip else [portrait(9)]))
    for option in [], ["--mirrored"]:
        assert run("p1", "--overlay", "drawn/", *option).errors == []
    first = Path("drawn", name).read_bytes()
    result = run("p2", "--overlay", "drawn/")
    assert (result.status, visible("drawn")) == (1, [name])
    assert "belongs to" in result.errors[0]
    shutil.rmtree("p1")
    assert f"kept as {name}.earlier1" in run("p2", "--overlay", "drawn/").errors[0]
    assert Path("drawn", f"{name}.earlier1").read_bytes() == first


def test_the_next_memory_card_costs_neither_table_nor_overlay(run):
    arguments = "card", "-o", "t/", "--overlay", "drawn/"
    save_clip("card/C0001.mp4", 2)
    run(*arguments)
    first = [Path(name).read_bytes() for name in ("t/C0001.csv", "drawn/C0001.mp4")]
    save_clip("card/C0001.mp4", 3, start_px=9)
    result = run(*arguments)
    assert result.status == 0
    assert "made from another input, so it is kept as C0001.csv.earlier1" in result.errors[1]
    assert [Path(f"{name}.earlier1").read_bytes() for name in ("t/C0001.csv", "drawn/C0001.mp4")] == first
    study = read_study("t")
    assert (study.tables["C0001.csv"].frames, study.earlier_tables["C0001.csv.earlier1"].frames) == (3, 2)


def test_notes_stay_in_their_table_until_the_settings_change_and_then_beside_it(run):
    save_clip("in/a.mp4", 3)
    run("in", "-o", "t/")
    Path("t/a.csv").write_text(noted := Path("t/a.csv").read_text().replace("\n", ",note\n"))
    result = run("in", "-o", "t/")
    assert (result.status, Path("t/a.csv").read_text()) == (0, noted)
    assert "has been edited" in result.errors[0]
    run("in", "-o", "t/", "--mirrored")
    mirrored = Path("t/a.csv").read_text()
    run("in", "-o", "t/")
    assert [Path(f"t/a.csv.earlier{number}").read_text() for number in (1, 2)] == [noted, mirrored]


def test_a_table_that_comes_out_the_same_needs_no_copy(run):
    video = save_clip("in/a.mp4", 2)
    run("in", "-o", "t/")
    os.utime(video, (0, 0))
    assert run("in", "-o", "t/").errors[0].startswith("Tables: 1 made")
    assert visible("t") == ["a.csv", "study.json"]


def test_photos_of_several_runs_share_their_table(run):
    for shift_px, name in enumerate(["in/b.png", "in/a.png", "more/c.png"]):
        assert run(save_photo(name, portrait(shift_px)), "-o", "t/").status == 0
    assert (sources("t/photos.csv"), visible("t")) == (["a.png", "b.png", "c.png"], ["photos.csv", "study.json"])
    assert run("in", "-o", "t/").errors[0].startswith("Tables: 0 made")
    assert "belongs to" in run(save_photo("other/a.png"), "-o", "t/").errors[0]
    Path("in/a.png").unlink()
    run("in", "-o", "t/")
    assert [len(sources(f"t/{name}")) for name in ("photos.csv", "photos.csv.earlier1")] == [2, 3]


def test_the_record_holds_every_batch_with_its_own_settings(run):
    save_clip("first/a.mp4", 2)
    Path("first/broken.mp4").write_text("no")
    run("first", "-o", "t/", "--workers", 1)
    run(save_clip("second/b.mp4", 3), "-o", "t/", "--smooth")
    record = json.loads(Path("t/study.json").read_text())
    assert {name: table["settings"]["smooth"] for name, table in record["tables"].items()} == {
        "a.csv": False,
        "b.csv": True,
    }
    assert record["tables"]["a.csv"]["origin"] == str(Path("first/a.mp4").absolute())
    assert (record["finished"], record["summary"]["frames"], len(record["summary"]["failures"])) == (True, 5, 1)


def test_a_run_does_the_other_tables_and_then_waits_for_one_that_another_run_is_making(tmp_path):
    videos, folder = [save_clip(tmp_path / name, 2) for name in ("a.mp4", "b.mp4")], tmp_path / "t"
    waiting, summaries = threading.Event(), []
    options = {"workers": 1, "report": lambda line: "waiting" in line and waiting.set()}
    thread = threading.Thread(target=lambda: summaries.append(gazeline.run_study(videos, folder, **options)))
    with locked(folder, "a.csv"):
        thread.start()
        assert waiting.wait(180)
        gazeline.run_study(save_clip(tmp_path / "c.mp4", 2), folder)
        assert visible(folder) == ["b.csv", "c.csv", "study.json"]
        assert not read_study(folder).finished
    thread.join()
    record = json.loads((folder / "study.json").read_text())
    assert (summaries[0].tables_made, record["finished"]) == (2, True)
    assert list(record["tables"]) == ["a.csv", "b.csv", "c.csv"]


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_a_private_table_behind_a_link_stays_both(run):
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    assert run(save_photo("a.png"), "-o", "link.csv").status == 0
    assert Path("link.csv").is_symlink()
    assert (sources("private.csv"), Path("private.csv").stat().st_mode & 0o777) == (["a.png"], 0o600)
