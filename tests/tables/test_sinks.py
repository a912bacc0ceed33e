import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline import GazelineError, TableWriter, table_rows
from gazeline.errors import UsageError
from gazeline.estimation.result import Gazes
from gazeline.geometry.angles import head_rotation, vector_from_angles
from gazeline.tables.schema import COLUMNS

GAZES = Gazes.of(
    face_id=[3, 7],
    status=["ok", "eyes_closed"],
    direction_cam=[vector_from_angles(0, np.radians(30)), [np.nan] * 3],
    origin_cam_mm=[[0, 0, 600], [1, 2, 3]],
    cam_from_head=head_rotation(*np.radians([[1, 0], [2, 0], [3, 0]])),
    error_deg=[4.5, np.nan],
    eyes_open=[[0.9, 0.6], [0.1, 0.2]],
    box_px=[[10, 20, 30, 40]] * 2,
    screen_px=[[-5, 6], [np.nan] * 2],
)


def written(table_format, gazes, source="a.mp4", time_s=0.2):
    stream = io.StringIO(newline="")
    TableWriter(stream, table_format).write(source, 5, time_s, gazes)
    return stream.getvalue()


def test_the_columns_and_their_values():
    assert written("csv", GAZES).splitlines() == [
        "source,frame,time_s,face_id,status,pitch_deg,yaw_deg,gaze_x,gaze_y,gaze_z,lens_angle_deg,error_deg,"
        "left_eye_open,right_eye_open,origin_x_mm,origin_y_mm,origin_z_mm,head_pitch_deg,head_yaw_deg,head_roll_deg,"
        "box_left_px,box_top_px,box_width_px,box_height_px,screen_x_px,screen_y_px,on_screen",
        "a.mp4,5,0.200000,3,ok,0.000,30.000,-0.500000,0.000000,-0.866025,30.000,4.50,0.600,0.900,0.00,0.00,600.00,"
        "1.00,2.00,3.00,10.0,20.0,30.0,40.0,-5.0,6.0,0",
        "a.mp4,5,0.200000,7,eyes_closed,,,,,,,,0.200,0.100,1.00,2.00,3.00,0.00,0.00,0.00,10.0,20.0,30.0,40.0,,,",
    ]


def test_a_frame_with_no_face_gets_a_row_of_empty_cells():
    assert written("csv", Gazes.of(), time_s=None).splitlines()[1] == "a.mp4,5,,,no_face" + "," * 22


@pytest.mark.parametrize("gazes", [GAZES, Gazes.of()])
def test_json_lines_hold_what_the_csv_holds(gazes):
    rows = [json.loads(line, parse_constant=pytest.fail) for line in written("jsonl", gazes).splitlines()]
    assert rows == table_rows("a.mp4", 5, 0.2, gazes)
    for row, cells in zip(rows, csv.DictReader(io.StringIO(written("csv", gazes))), strict=True):
        assert tuple(row) == COLUMNS
        for name, cell in cells.items():
            assert row[name] == (None if cell == "" else cell if name in ("source", "status") else float(cell))


@settings(derandomize=True, deadline=None)
@given(st.text('=+-@,;"\t\r\n nan1é顔', min_size=1))
def test_a_file_name_stays_one_cell_of_text(name):
    _, row = csv.reader(io.StringIO(written("csv", GAZES[0], name), newline=""))
    assert len(row) == len(COLUMNS)
    assert row[0].removeprefix("'") == name
    assert json.loads(written("jsonl", GAZES[0], name))["source"] == name
    for separator in ",;\t":
        _, row = csv.reader(io.StringIO(written("csv", GAZES[0], name), newline=""), delimiter=separator)
        assert not row[0].lstrip().startswith(tuple("=+-@"))
        assert len(row) == (len(COLUMNS) if separator == "," else 1)


def test_a_name_that_is_not_unicode_can_be_saved():
    assert b"caf\\udce9.jpg" in written("csv", GAZES, "caf\udce9.jpg").encode()


def test_an_unknown_format_is_refused_before_anything_is_written():
    stream = io.StringIO()
    with pytest.raises(GazelineError, match="csv or jsonl, not 'parquet'"):
        TableWriter(stream, "parquet")
    assert stream.getvalue() == ""


def test_a_gallery_gets_a_last_column_for_the_tile():
    stream = io.StringIO()
    sink = TableWriter(stream, tiled=True)
    sink.write("a.mp4", 0, 0.0, gallery := replace(GAZES, tile=np.array([4, 0])))
    sink.write("a.mp4", 1, 0.1, gallery[:0])
    with pytest.raises(UsageError, match="tiled=True"):
        TableWriter(io.StringIO()).write("a.mp4", 0, 0.0, gallery)
    assert [line.rsplit(",")[-1] for line in stream.getvalue().splitlines()] == ["tile", "4", "0", ""]
