"""The folder of results: its tables, ELAN and BIDS."""

import gzip
import json
import os
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import numpy as np
import pympi
import pytest
import yaml
from scripted_tables import DESK_SEAT, LENS, Actor, events, on_screen, pair, read_rows, typed, write_table

from gazeline import GazelineError, summarize
from gazeline.summary.methods import CITATION

ROOT = Path(__file__).parents[2]
NAME = '=Zoë <b>&"1"; 2'
TRIALS = "trial,start_s,end_s\n-a,0,5\nb,4,8\n"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Two recordings, with awkward names, overlapping trials, a hole, a screen and a second run."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "my videos").mkdir()
    (folder / "my videos/talk.mp4").touch()
    write_table(folder / "tables/talk.csv", *pair(), source="my videos/talk.mp4", clock_s=0)
    looks = [(2, on_screen(300, 500)), (3, None), (8, on_screen(1600, 500))]
    write_table(folder / "tables/task.csv", Actor(DESK_SEAT, looks, calibrated=True), source="task.mp4", fps=25)
    quoted = NAME.replace('"', '""')
    options = {"trials": typed(folder, "trials.csv", TRIALS), "elan": True, "bids": True}
    summarize(folder / "tables", folder / "out", **options)
    names = typed(folder, "names.csv", f'source,face_id,person\ntalk,1,"{quoted}"\n')
    summarize(folder / "tables", folder / "out", names=names, **options)
    return folder / "out"


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("events", "source person event target start_s end_s"),
        ("people", "source person seen_s usable_share median_error_deg blinks blinks_per_min lens_share people_share"),
        ("trials", "source trial person left_s right_s away_s unknown_s first_look latency_s"),
    ],
)
def test_the_columns(out, name, columns):
    assert " ".join(read_rows(out / f"{name}.csv")[0]).startswith(columns)


def test_names_stay_text_in_a_spreadsheet(out):
    assert f"'{NAME}" in {row["person"] for row in read_rows(out / "people.csv")}
    assert f"'{NAME}" in {row["target"] for row in read_rows(out / "events.csv")}
    assert {row["trial"] for row in read_rows(out / "trials.csv")} == {"'-a", "b"}


def test_a_trial_s_times_add_up_to_its_length(out):
    for row in read_rows(out / "trials.csv"):
        total_s = sum(float(row[f"{target}_s"]) for target in ("left", "right", "away", "unknown"))
        assert total_s == pytest.approx(float(row["end_s"]) - float(row["start_s"]), abs=1e-3)


def test_pympi_reads_the_elan_file(out):
    eaf = pympi.Elan.Eaf(str(out / "elan/talk.eaf"))
    assert [one for one in eaf.get_annotation_data_for_tier("0") if one[2] == NAME] == [
        (1000, 4000, NAME),
        (5000, 5300, NAME),
    ]
    assert eaf.get_annotation_data_for_tier("0 eyes") == [(3000, 3200, "blink")]
    assert eaf.get_annotation_data_for_tier(f"{NAME} mutual gaze") == [(2000, 4000, "0"), (5000, 5300, "0")]
    assert eaf.get_parameters_for_tier(NAME)["PARTICIPANT"] == NAME
    trials = [eaf.get_annotation_data_for_tier(tier) for tier in ("trials", "trials+")]
    assert trials == [[(0, 5000, "-a")], [(4000, 8000, "b")]]
    [video] = eaf.get_linked_files()
    assert video["MEDIA_URL"] == (out.parent / "my videos/talk.mp4").as_uri()
    assert (video["RELATIVE_MEDIA_URL"], video["MIME_TYPE"]) == ("../../my%20videos/talk.mp4", "video/mp4")


@pytest.mark.parametrize("clock_s", [0, 1.4])
def test_elan_counts_from_the_first_frame_even_if_the_table_was_cut(tmp_path, clock_s):
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, [(4, LENS)], [(3, 3.2, 0)]), clock_s=clock_s)
    lines = table.read_text().splitlines(True)
    table.write_text("".join(lines[:1] + lines[61:]))
    summarize(table, tmp_path / "out", elan=True)
    eaf = pympi.Elan.Eaf(str(tmp_path / "out/elan/talk.eaf"))
    assert eaf.get_annotation_data_for_tier("0 eyes") == [(3000, 3200, "blink")]


def test_the_bids_validator_finds_no_error(out, tmp_path):
    deno = pytest.importorskip("deno").find_deno_bin()
    assert list(out.glob("bids/**/*.earlier1"))
    # Its own launcher would let it use the network.
    command = [deno, "run", "--allow-read", "--allow-env", files("bids_validator_deno") / "bids-validator.js"]
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": str(tmp_path)}
    result = subprocess.run([*command, out / "bids", "--json"], capture_output=True, text=True, env=environment)
    report = json.loads(result.stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []
    assert (result.returncode, len(report["summary"]["subjects"])) == (0, 3)


def test_bids_samples_are_even_and_gaps_are_missing(out):
    stem = out / "bids/sub-003/beh/sub-003_task-gaze_recording-eye1_physio"
    sidecar = json.loads(stem.with_suffix(".json").read_text())
    lines = gzip.decompress(stem.with_suffix(".tsv.gz").read_bytes()).decode().splitlines()
    samples = dict(zip(sidecar["Columns"], np.genfromtxt(lines, missing_values="n/a").T, strict=True))
    assert sidecar["SamplingFrequency"] == 25
    np.testing.assert_allclose(samples["timestamp"], np.arange(200) / 25)
    np.testing.assert_equal(samples["screen_x"], [300] * 50 + [np.nan] * 25 + [1600] * 125)
    assert samples["x_coordinate"][0] == pytest.approx(-np.degrees(np.arctan(165 / 550)), abs=0.01)


def test_a_second_run_gives_the_same_bytes_and_clears_what_it_does_not_make(tmp_path):
    table, out = write_table(tmp_path / "t.csv", *pair()), tmp_path / "out"

    def contents():
        return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    summarize(table, out, elan=True, bids=True)
    first = contents()
    summarize(table, out, elan=True, bids=True)
    assert contents() == first
    summarize(table, out)
    assert not [*out.glob("elan/*"), *out.glob("bids/**/*.tsv")]


def test_no_file_of_the_user_s_is_replaced(tmp_path):
    table, trials = write_table(tmp_path / "t.csv", *pair()), typed(tmp_path, "trials.csv", TRIALS)
    with pytest.raises(GazelineError, match=r"trials\.csv: this is an input"):
        summarize(table, tmp_path, trials=trials)
    summarize(table, tmp_path)
    assert trials.read_text() == TRIALS
    (tmp_path / "events.csv").write_text("corrected")
    summarize(table, tmp_path)
    assert (tmp_path / "events.csv.earlier1").read_text() == "corrected"


@pytest.mark.parametrize("name", ["study", "study/p01/task.csv", "table.csv", "table.jsonl"])
def test_the_tables_of_release_0_2_0(tmp_path, name):
    stored = shutil.copytree(ROOT / "tests/stored/0.2.0", tmp_path / "lab", ignore=shutil.ignore_patterns("*run*"))
    summary = summarize(stored / name, tmp_path / "out")
    assert (len(summary.people), summary.people[0]["usable_share"]) == (1, 1)
    assert ("gazeline 0.2.0 (model ares-gaze-small.0.2.0" in summary.methods) == name.startswith("study")
    assert ("[check" in summary.methods) != name.startswith("study")


def test_only_gaze_origin_and_error_are_needed(tmp_path):
    table = write_table(tmp_path / "t.csv", *pair())
    whole, rows = summarize(table), read_rows(table)
    kept = [name for name in rows[0] if not name.startswith(("box", "screen", "on_", "head")) and "eye" not in name]
    table.write_text("\n".join(",".join(cells) for cells in [kept, *([row[name] for name in kept] for row in rows)]))
    assert summarize(table, tmp_path / "out", bids=True).events == whole.events


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.mp4", "", "this is a video"),
        ("a.csv", "", "the file is empty"),
        ("a.csv", "source,frame,time_s,face_id,status\n", "the table has no rows"),
        ("a.csv", TRIALS, "no column named source"),
        ("a.csv", "source,frame,time_s,face_id,status\na.jpg,0,,,no_face\n", "events need a video"),
        ("a.csv", "source,frame,time_s,face_id,status\na.mp4,0,0,,no_face\n", "no column named gaze_x"),
    ],
)
def test_what_is_no_table_of_a_video_is_named(tmp_path, name, text, message):
    with pytest.raises(GazelineError, match=f"{name}: .*{message}"):
        summarize(typed(tmp_path, name, text), tmp_path / "out")


def test_recordings_with_nobody_or_one_frame(tmp_path):
    write_table(tmp_path / "a.csv", Actor(DESK_SEAT, [(2, None)]), source="a.mp4")
    write_table(tmp_path / "b.csv", Actor(DESK_SEAT, [(0.03, LENS)]), source="b.mp4")
    trials = typed(tmp_path, "trials.csv", "trial,start_s,end_s\na,0,1")
    summary = summarize(tmp_path, tmp_path / "out", trials=trials, elan=True, bids=True)
    assert [row["unknown_s"] for row in summary.trials] == [1, 1]
    assert not events(summary)
    assert "nobody is seen in a.mp4" in summary.notes[0]


def test_the_citation_is_that_of_the_project():
    cited = yaml.safe_load((ROOT / "CITATION.cff").read_bytes())
    assert all(text in CITATION for text in (cited["authors"][0]["name"], cited["abstract"][:-1], cited["version"]))


def test_an_earlier_report_is_pointed_out_when_faces_are_left_out(tmp_path):
    summarize(write_table(tmp_path / "t.csv", *pair()), tmp_path / "out")
    table = write_table(tmp_path / "t.csv", Actor(DESK_SEAT, [(4, LENS)]))
    [note] = summarize(table, tmp_path / "out", faces=False).notes
    assert "report.html.earlier1: this earlier report may show faces" in note
    assert not summarize(table, tmp_path / "out").notes
