"""The commands and programs in the docs, from the video on, with the default model."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from scripted_tables import read_rows
from typer.testing import CliRunner

from gazeline.cli.app import app

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def follow(page):
    """Each CSV that the page shows is one of the examples."""
    for line in "".join(blocks(page, "sh")).splitlines():
        result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    for program in blocks(page, "python"):
        exec(program, {})
    assert set(blocks(page, "csv")) <= {path.read_text("utf-8") for path in Path("examples").rglob("*.csv")}


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def test_a_conversation_study():
    follow("docs/conversation-study.md")
    told, script = read_rows(Path("results/events.csv")), read_rows(Path("examples/conversations/pair-script.csv"))

    def by_frame(rows):
        targets = {person: np.full(600, "", object) for person in ("Ann", "Bea")}
        for row in rows:
            if row["event"] == "look":
                first, stop = (round(30 * float(row[edge])) for edge in ("start_s", "end_s"))
                targets[row["person"]][first:stop] = row["target"]
        return np.array(list(targets.values()))

    assert np.mean(by_frame(told) == by_frame(script)) >= 0.9
    for kind in "mutual_gaze", "blink":
        found, true = (sorted(float(row["start_s"]) for row in rows if row["event"] == kind) for rows in (told, script))
        assert found == pytest.approx(true, abs=0.15)
    assert Path("results/elan/pair.eaf").is_file()
    assert "data:image/jpeg" not in Path("shared/report.html").read_text("utf-8")

    commands = [line.split("#")[0].strip() for line in "".join(blocks("README.md", "sh")).splitlines()]
    assert set(blocks("docs/conversation-study.md", "sh")[0].splitlines()) <= set(commands)


def test_a_looking_time_study():
    follow("docs/looking-time-study.md")
    page = (ROOT / "docs/looking-time-study.md").read_text("utf-8")
    rows = read_rows(Path("by-side/trials.csv"))
    assert [row["first_look"] for row in rows] == ["right", "left"]
    for row in rows:
        *times_s, first, latency_s = re.search(rf"^\| {row['trial']} \| (.*) \|$", page, re.M)[1].split(" | ")
        assert row["first_look"] == first
        found_s = [float(row[name]) for name in ("left_s", "right_s", "latency_s")]
        assert found_s == pytest.approx([*map(float, times_s), float(latency_s)], abs=0.1)
    assert [row["first_look"] for row in read_rows(Path("by-area/trials.csv"))] == ["target", "target"]


def test_tables_in_python():
    reading, writing = blocks("docs/tables.md", "python")
    exec(writing, {})
    CliRunner().invoke(app, ["predict", "examples/sample.mp4", "-o", "command.csv"], catch_exceptions=False)
    assert Path("gaze.csv").read_bytes() == Path("command.csv").read_bytes()
    exec(reading, found := {})
    assert found["in_pandas"].shape == found["in_polars"].shape == (90, 27)
