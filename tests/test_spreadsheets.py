import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline.errors import GazelineError
from gazeline.spreadsheets import as_text, read_sheet


def sheet_of(folder, text):
    path = folder / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_sheet(path, ("source", "x_px"))


@pytest.mark.parametrize(
    "text",
    [
        "source,x_px\né.jpg,1250.5\nb.jpg,-3\n",
        "\ufeffSource;X (px);\r\né.jpg;1250,5;\r\n;;\r\nb.jpg;-3;\r\n;;\r\n",
        "Study 4, day 2\n\nx_px\tnote\tsource\n1.2505e3\t\te\u0301.jpg\n   \n−3\tlate\tb.jpg",
        'sep=;\r"source";"x_px"\r"é.jpg";"1.250,5"\r"b.jpg";"-3,0"\r',
        'source, x_px\n é.jpg , "1,250.5"\nb.jpg, -3\n',
        "source;x_px\né.jpg;1\u00a0250,5\nb.jpg;-3\n",
    ],
)
def test_every_spelling_gives_the_same_table(tmp_path, text):
    sheet = sheet_of(tmp_path, text)
    assert sheet.texts("source") == ["é.jpg", "b.jpg"]
    assert sheet.numbers("x_px").tolist() == [1250.5, -3]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("source,x_px\na,1.250\n", 1.25),
        ("source;x_px\na;1.250\nb;0,5\n", 1250),
        ("source;x_px\na;1,250\nb;0,5\n", 1.25),
        ("source;x_px;y_px\na;1,250;7,5\n", 1.25),
        ('source,x_px\na,"1,250"\nb,0.5\n', 1250),
    ],
)
def test_other_cells_settle_a_three_digit_group(tmp_path, text, value):
    assert sheet_of(tmp_path, text).numbers("x_px")[0] == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("source,x_px\n", "no rows"),
        ("source,y_px\na,1\n", "no column named x_px"),
        ("source,x_px,X_PX\na,1,2\n", "2 columns are named x_px"),
        ("source,x_px\n\na,\n", "line 3: x_px is empty"),
        ("source,x_px\na,nan\n", "line 2: x_px is 'nan'"),
        ("source,x_px\na,1e999\n", "not a number"),
        ("source,x_px\na,12,5\n", "line 2: more cells"),
        ('source,x_px\na,"1,250"\n', "could mean 1250"),
        ("source;x_px\na;1.250\n", "could mean 1250"),
        ('source,x_px\n"a,1\nb,2\n', "line 2: check the quotes"),
        ("source,x_px\né,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, text, cause):
    with pytest.raises(GazelineError, match=rf"table\.csv.*{cause}"):
        sheet_of(tmp_path, text).numbers("x_px")


def test_an_optional_cell_may_be_empty(tmp_path):
    np.testing.assert_equal(sheet_of(tmp_path, "source,x_px\na\nb,2\n").numbers("x_px", optional=True), [np.nan, 2])


def test_formulas_become_text():
    assert [as_text(cell) for cell in ("=1+1.jpg", " @x", "-a", "a=b")] == ["'=1+1.jpg", "' @x", "'-a", "a=b"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    name=st.text("ab=+-@'\",; .", min_size=1).filter(lambda text: text == text.strip()),
    value=st.floats(allow_nan=False, allow_infinity=False),
)
def test_what_we_write_reads_back(tmp_path_factory, name, value):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("source", "x_px"), (as_text(name), value)])
    sheet = read_sheet(path, ("source", "x_px"))
    assert (sheet.texts("source"), sheet.numbers("x_px").tolist()) == ([name], [value])
