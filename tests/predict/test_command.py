import csv
import io
import json
import subprocess
import sys
from concurrent.futures import wait
from pathlib import Path

import numpy as np
import pytest
from media.clips import cut_short, read_csv, write_video
from PIL import Image
from predict.footage import BLANK, contents, portrait, save_clip, save_photo, visible

import gazeline
from gazeline.batch import spreading
from gazeline.parallel import Helpers


def test_a_photo_goes_to_standard_output_as_the_library_sees_it(run):
    result = run(save_photo("é 顔.PNG"))
    (row,) = csv.DictReader(io.StringIO(result.out))
    assert (result.status, result.errors) == (0, [])
    assert [row[name] for name in ("source", "frame", "time_s", "face_id", "status")] == [
        "é 顔.PNG",
        "0",
        "",
        "0",
        "ok",
    ]
    for gazes in gazeline.predict("é 顔.PNG"), gazeline.predict(portrait()):
        np.testing.assert_allclose([float(row[f"gaze_{axis}"]) for axis in "xyz"], gazes.direction_cam[0], atol=1e-6)


def test_every_frame_has_a_row_and_the_overlay_has_the_same_times(run):
    write_video(Path("a.mp4"), [portrait(), portrait(), BLANK, BLANK], [0, 33, 200, 233])
    assert run("a.mp4", "-o", "new/a.JSONL", "--overlay", "drawn.mp4").status == 0
    rows = [json.loads(line) for line in Path("new/a.JSONL").read_text().splitlines()]
    assert [(row["frame"], row["time_s"], row["status"]) for row in rows] == [
        (0, 0, "ok"),
        (1, 0.033, "ok"),
        (2, 0.2, "no_face"),
        (3, 0.233, "no_face"),
    ]
    drawn = list(gazeline.read_frames("drawn.mp4"))
    assert [frame.time_s for frame in drawn] == [0, 0.033, 0.2, 0.233]
    assert np.abs(drawn[0].rgb - portrait().astype(int)).max() > 100
    assert np.abs(drawn[3].rgb - BLANK.astype(int)).max() < 30


def test_120_fps_loses_no_row(run):
    write_video(Path("a.mp4"), [portrait(index) for index in range(30)], rate=120)
    assert run("a.mp4", "-o", "a.csv").status == 0
    assert [(row["frame"], row["face_id"]) for row in read_csv(Path("a.csv"))] == [(str(n), "0") for n in range(30)]


def test_a_turned_photo_or_video_gives_the_upright_result(run):
    exif = Image.Exif()
    exif[0x0112] = 6
    save_photo("in/a.png")
    save_photo("in/b.png", np.rot90(portrait()), exif=exif)
    write_video(Path("in/c.mp4"), [np.rot90(portrait()).copy()], rotation=-90)
    assert run("in", "-o", "a.csv").status == 0
    upright, photo, video = read_csv(Path("a.csv"))
    assert photo == upright | {"source": str(Path("in/b.png"))}
    for name in "box_left_px", "box_top_px", "head_roll_deg":
        assert float(video[name]) == pytest.approx(float(upright[name]), abs=4)


def test_broken_files_are_named_and_the_rest_is_done(run):
    cut_short(save_photo("in/a.jpg"))
    Path("in/b.mp4").write_text("not a video")
    cut_short(save_clip("in/c.mkv", 30))
    save_photo("in/d.png")
    result = run("gone.jpg", "in", "-o", "a.csv", "--overlay", "drawn/")
    assert result.status == 1
    for line, name in zip(result.errors, ["gone.jpg", "a.jpg", "b.mp4", "c.mkv"], strict=True):
        assert name in line
    sources = [Path(row["source"]).name for row in read_csv(Path("a.csv"))]
    assert set(sources) == {"c.mkv", "d.png"}
    assert 10 < sources.count("c.mkv") < 30
    assert visible("drawn") == ["c.mkv", "d.png"]


def test_a_file_name_is_no_formula(run):
    assert run(save_photo("=1+1.jpg")).out.splitlines()[1].startswith("'=1+1.jpg,")


@pytest.mark.parametrize(
    "arguments",
    [
        "in/a.png --overlay in/a.png",
        "in/a.png --overlay in/../in/a.png",
        "in/a.png --overlay link.png",
        "in --overlay in",
        "in/b.mp4 -o in/b.mp4",
        "in --camera camera.csv -o camera.csv",
        "in -o tables/ --overlay in/",
        "in --overlay one.mp4",
        "in/a.png --overlay a.mp4",
        "in -o a.txt",
        "in -o a.csv --format jsonl",
        "in --model nonesuch",
        "in --device abacus",
        "in --scheduler tcp://127.0.0.1:1",
        "camera:999 in",
        "camera:999 -o tables/",
    ],
)
def test_wrong_usage_is_one_line_and_touches_nothing(run, tmp_path, arguments):
    Path("link.png").hardlink_to(save_photo("in/a.png"))
    save_clip("in/b.mp4", 1)
    gazeline.Camera.guess(256, 256).save("camera.csv")
    before = contents(tmp_path)
    result = run(*arguments.split())
    assert (result.status, len(result.errors), result.out) == (2, 1, "")
    assert contents(tmp_path) == before


def test_a_failed_run_keeps_the_earlier_results(run, tmp_path):
    arguments = save_clip("a.mkv", 30), "-o", "a.csv", "--overlay", "a.mp4"
    assert run(*arguments).status == 0
    table, overlay = Path("a.csv").read_bytes(), Path("a.mp4").read_bytes()
    video = Path("a.mkv").read_bytes()

    Path("a.mkv").write_bytes(b"")
    assert run(*arguments).status == 1
    assert contents(tmp_path) == {"a.mkv": b"", "a.csv": table, "a.mp4": overlay}

    Path("a.mkv").write_bytes(video[: len(video) // 2])
    result = run(*arguments)
    assert result.status == 1
    assert "a.csv.earlier1" in result.errors[-1]
    assert 0 < len(read_csv(Path("a.csv"))) < 30
    assert (Path("a.csv.earlier1").read_bytes(), Path("a.mp4.earlier1").read_bytes()) == (table, overlay)


def test_overlays_beside_their_inputs_do_not_become_inputs(run):
    save_photo("a/b.tif")
    save_photo("c.png")
    first = run(".", "--overlay", "drawn")
    assert visible("drawn") == ["a/b.tif", "c.png"]
    assert run(".", "--overlay", "drawn") == first


def test_processes_give_the_same_table_in_the_same_order(run, monkeypatch):
    for number in range(9):
        save_photo(f"in/{number}.png", portrait(number))
    Path("in/4.png").write_text("broken")
    monkeypatch.setattr(spreading, "_PHOTOS_PER_WORKER", 2)
    alone = run("in", "--workers", 1)
    share_out, done_here = Helpers.map_unordered, []

    def once_ready(helpers, here, *others):
        def wait_and_do(task):
            done_here.append(wait(helpers._starts))
            return here(task)

        return share_out(helpers, wait_and_do, *others)

    monkeypatch.setattr(Helpers, "map_unordered", once_ready)
    assert run("in", "--workers", 2, "--overlay", "drawn") == alone
    assert 0 < len(done_here) < 9
    assert (alone.status, len(alone.out.splitlines()), len(contents("drawn", "*.png"))) == (1, 9, 8)


def test_a_camera_file_of_another_shape_names_the_photo(run):
    gazeline.Camera.guess(640, 480).save("camera.yaml")
    result = run(save_photo("square.png"), "--camera", "camera.yaml")
    assert result.status == 1
    assert "square.png" in result.errors[0]
    assert "640×480" in result.errors[0]


def test_one_person_keeps_one_of_two(run):
    save_photo("two.png", np.hstack([portrait(), portrait()]))
    both, one = run("two.png"), run("two.png", "--one-person")
    assert [len(result.out.splitlines()) - 1 for result in (both, one)] == [2, 1]
    closing = "Frames: 1, 100.0% with a face. Usable gaze: 100.0% of faces. People set aside: 1. Failures: 0."
    assert (both.errors, one.errors) == ([], [closing])
    for _ in "made", "already done":
        assert "People set aside: 1." in run("two.png", "--one-person", "-o", "t/").errors[0]


def test_the_start_loads_only_what_it_needs(tmp_path):
    code = (
        "import sys, gazeline.cli.app; assert 'numpy' not in sys.modules; "
        "sys.argv[0] = 'gazeline'; gazeline.cli.app.app(standalone_mode=False); "
        "heavy = {'av', 'torch', 'scipy', 'distributed', 'pillow_heif', 'matplotlib'} & set(sys.modules); "
        "assert not heavy, heavy"
    )
    done = subprocess.run([sys.executable, "-c", code, "predict", save_photo(tmp_path / "a.jpg")], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
