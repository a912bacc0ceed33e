import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from gazeline.errors import GazelineError
from gazeline.storage.atomic import Draft
from gazeline.storage.folder import fill_folder, recorded_files
from gazeline.storage.identity import fingerprint
from gazeline.storage.locks import BusyError, locked
from gazeline.storage.provenance import Provenance
from gazeline.storage.records import RecordFormat

FIRST = Provenance("input 1", {"range_deg": (5, 10)})
OTHER_SETTINGS = replace(FIRST, settings={"range_deg": (5, 20)})


def fill(folder, provenance, files, **options):
    with fill_folder(folder, provenance, **options) as draft:
        for name, text in files.items():
            draft(name).write_text(text)


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "provenance, kept, reason",
    [
        (FIRST, [], ""),
        (OTHER_SETTINGS, ["a.csv"], "other settings"),
        (replace(FIRST, release="99"), ["a.csv"], "made by gazeline"),
        (replace(FIRST, inputs="input 2"), ["a.csv", "a.html"], "another input"),
    ],
)
def test_what_is_replaced_and_what_is_kept(tmp_path, caplog, provenance, kept, reason):
    fill(tmp_path, FIRST, {"a.csv": "old", "a.html": "old", "same.csv": "same", "grown.csv": "1\n3\n"})
    new = {"a.csv": "new", "a.html": "new", "same.csv": "same", "grown.csv": "1\n2\n3\n"}
    fill(tmp_path, provenance, new)
    assert texts(tmp_path) == new | {f"{name}.earlier1": "old" for name in kept}
    assert [reason in line for line in caplog.messages] == [True] * len(kept)
    assert [record.provenance.inputs for _, record in recorded_files(tmp_path, "*.earlier1")] == ["input 1"] * len(kept)


def test_every_edit_is_kept_even_one_that_only_removes_rows(tmp_path):
    for edit in "1\n", "1,note\n2,\n":
        fill(tmp_path, FIRST, {"a.csv": "1\n2\n"})
        (tmp_path / "a.csv").write_text(edit)
    fill(tmp_path, FIRST, {"a.csv": "1\n2\n"})
    assert texts(tmp_path) == {"a.csv": "1\n2\n", "a.csv.earlier1": "1\n", "a.csv.earlier2": "1,note\n2,\n"}


def test_a_users_file_stops_the_whole_set_unless_it_may_be_an_earlier_releases(tmp_path):
    (tmp_path / "b.csv").write_text("mine")
    with pytest.raises(GazelineError, match=r"b\.csv: gazeline did not make this file"):
        fill(tmp_path, FIRST, {"a.csv": "new", "b.csv": "new"})
    assert texts(tmp_path) == {"b.csv": "mine"}
    fill(tmp_path, FIRST, {"b.csv": "new"}, inherited=True)
    assert texts(tmp_path) == {"b.csv": "new", "b.csv.earlier1": "mine"}


def test_the_result_of_a_namesake_stays_while_that_exists(tmp_path):
    for name in "p1", "p2":
        (tmp_path / name).write_text(name)
    first, second = (Provenance.of([tmp_path / name], origin=tmp_path / name) for name in ("p1", "p2"))
    fill(tmp_path / "out", first, {"a.json": "p1"})
    with pytest.raises(GazelineError, match=r"belongs to .*p1, not .*p2"):
        fill(tmp_path / "out", second, {"a.json": "p2"})
    (tmp_path / "p1").unlink()
    fill(tmp_path / "out", second, {"a.json": "p2"})
    assert texts(tmp_path / "out") == {"a.json": "p2", "a.json.earlier1": "p1"}


def test_stale_files_go_under_the_same_rule(tmp_path):
    fill(tmp_path, FIRST, {"a.csv": "old", "a.html": "old"})
    (tmp_path / "b.csv").write_text("mine")
    fill(tmp_path, OTHER_SETTINGS, {}, stale=["a.csv", "a.html", "b.csv", "absent.csv"])
    assert texts(tmp_path) == {"a.csv.earlier1": "old", "b.csv": "mine"}


@pytest.mark.parametrize("step", [(Draft, "publish"), (RecordFormat, "write")])
@pytest.mark.parametrize("provenance", [FIRST, OTHER_SETTINGS])
def test_a_run_that_stops_while_publishing_is_resumed(tmp_path, monkeypatch, step, provenance):
    fill(tmp_path, FIRST, {"a.csv": "old"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(*step, lambda *_: 1 / 0)
        fill(tmp_path, provenance, {"a.csv": "new"})
    fill(tmp_path, provenance, {"a.csv": "new"})
    assert texts(tmp_path)["a.csv"] == "new"
    assert provenance == FIRST or texts(tmp_path)["a.csv.earlier1"] == "old"


def test_runs_at_once_lose_nothing_and_leave_one_runs_set(tmp_path):
    def run(number):
        fill(tmp_path, Provenance(str(number)), {"a.csv": str(number), "b.csv": str(number)})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4)))
    assert sorted(texts(tmp_path).values()) == sorted("00112233")
    assert texts(tmp_path)["a.csv"] == texts(tmp_path)["b.csv"]


def test_a_taken_lock_can_be_refused(tmp_path):
    with locked(tmp_path, "a"), pytest.raises(BusyError, match="another run"), locked(tmp_path, "a", wait=False):
        pass


def test_a_fingerprint_tells_apart_files_of_one_size_and_time(tmp_path):
    prints = []
    for folder, content in ("card1", b"a"), ("card2", b"b"), ("moved", b"a"):
        (tmp_path / folder).mkdir()
        (video := tmp_path / folder / "00001.mts").write_bytes(bytes(20_000) + content)
        os.utime(video, (0, 0))
        prints.append(fingerprint([video]))
    assert prints[0] == prints[2] != prints[1]
