import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline import GazelineError, Gazes, TableWriter, read_table, table_rows
from gazeline.geometry.angles import vector_from_angles
from gazeline.tables.schema import COLUMNS, STATUSES

GAZES = Gazes.of(
    face_id=[3, 7],
    status=["ok", "turned_away"],
    direction_cam=[vector_from_angles(np.radians(12.5), np.radians(30)), [np.nan] * 3],
    origin_cam_mm=[[0, 0, 1600], [1, 2, 3]],
    screen_px=[[5, 6], [np.nan] * 2],
    on_screen=[True, False],
)
ROWS = table_rows("=a.mp4", 1250, 0.2, GAZES) + table_rows("b é.jpg", 0, None, Gazes.of())


def save(path, rows=ROWS, **options):
    with path.open("w", encoding="utf-8", newline="") as stream:
        TableWriter(stream, path.suffix[1:], **options).append(rows)
    return path


def assert_holds(table, rows):
    assert list(table.columns) == list(rows[0])
    for name in rows[0]:
        np.testing.assert_equal(table[name].tolist(), [np.nan if row[name] is None else row[name] for row in rows])


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_what_was_written_comes_back_across_parts(tmp_path, name):
    assert_holds(read_table(save(tmp_path / name, ROWS * 1500)), ROWS * 1500)
    tiled = table_rows("a.mp4", 0, 0.0, replace(GAZES, tile=np.array([4, 0])))
    assert_holds(read_table(save(tmp_path / name, tiled, tiled=True)), tiled)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(st.floats(-1e6, 1e6).filter(lambda mm: abs(mm) > 1e-9), min_size=3, max_size=3),
    st.sampled_from(STATUSES),
    st.booleans(),
)
def test_any_number_survives_either_decimal_mark(tmp_path_factory, origin, status, comma):
    rows = table_rows("clip", 1, 1.8e9 + 0.033333, Gazes.of(origin_cam_mm=[origin], status=[status]))
    path = save(tmp_path_factory.mktemp("t") / "a.csv", rows)
    if comma:
        path.write_text(path.read_text().replace(",", ";").replace(".", ","))
    assert_holds(read_table(path), rows)


def german(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";"))


@pytest.mark.parametrize(
    "resave",
    [
        german,
        lambda text: german(text).replace(";1250;", ";1.250;").replace("1600,00", "1.600,00"),
        lambda text: text.replace(",1250,", ',"1,250",').replace(",1\n", ",TRUE\n").replace(",ok,", ",OK,"),
        lambda text: "\ufeffMy study,,\n\n" + text.replace("pitch_deg", "Pitch (deg)").replace("\n", "\r\n,,\r\n"),
        lambda text: re.sub(r",(?=[,\n])", ",NA", text),
        lambda text: re.sub(r",+\n", "\n", text).replace(",", "\t"),
    ],
)
def test_a_table_that_a_spreadsheet_saved(tmp_path, resave):
    path = save(tmp_path / "a.csv")
    path.write_bytes(resave(path.read_text(encoding="utf-8")).encode())
    assert_holds(read_table(path), ROWS)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.csv", "turned_away", "gone", "line 3: status is 'gone'"),
        ("a.csv", "30.000", "wide", "line 2: yaw_deg is 'wide'"),
        ("a.csv", "30.000", "1e999", "line 2: yaw_deg is '1e999'"),
        ("a.csv", ",7,", ",7.5,", "line 3: face_id must be a whole number"),
        ("a.csv", ",1\n", ",maybe\n", "line 2: on_screen must be 1, 0 or empty"),
        ("a.csv", "status", "state", "no column named status"),
        ("a.jsonl", '"turned_away"', "3", "line 2: not a row of a gaze table"),
        ("a.jsonl", '"no_face"', '"no_fa', "line 3: not a row of a gaze table"),
    ],
)
def test_a_damaged_table_is_named_with_its_line(tmp_path, name, old, new, message):
    path = save(tmp_path / name)
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(GazelineError, match=f"{name}.*{message}"):
        read_table(path)


def test_only_the_columns_asked_for(tmp_path):
    assert list(read_table(save(tmp_path / "a.csv"), ["yaw_deg"]).columns) == [*COLUMNS[:5], "yaw_deg"]


def test_pandas_gets_the_types_and_its_own_file_is_read_back(tmp_path):
    pytest.importorskip("pandas")
    frame = read_table(save(tmp_path / "a.csv")).to_pandas()
    assert frame.dtypes[["frame", "face_id", "on_screen"]].astype(str).tolist() == ["int64", "Int64", "boolean"]
    assert frame["face_id"].isna().tolist() == [False, False, True]
    frame.to_csv(tmp_path / "b.csv")
    assert_holds(read_table(tmp_path / "b.csv"), ROWS)


def test_polars_gets_the_rows_as_they_were(tmp_path):
    pl = pytest.importorskip("polars")
    frame = read_table(save(tmp_path / "a.jsonl")).to_polars()
    assert frame.to_dicts() == ROWS
    assert (frame.schema["face_id"], frame.schema["on_screen"]) == (pl.Int64, pl.Boolean)
