import json
import math
from dataclasses import dataclass

import numpy as np
import pytest

from gazeline.errors import GazelineError
from gazeline.storage.records import RecordFormat


@dataclass(frozen=True)
class Seat:
    distance_mm: float
    offset_mm: tuple[float, float] = (0.0, 0.0)
    source: str = ""

    def __post_init__(self):
        if self.distance_mm <= 0:
            raise ValueError("the seat must be in front of the camera")


SEATS = RecordFormat(
    "seat",
    Seat,
    [lambda old: {"distance_cm": 100 * old["distance_m"]}, lambda old: {"distance_mm": 10 * old["distance_cm"]}],
)


@pytest.mark.parametrize(
    "version, content", [(1, {"distance_m": 2}), (2, {"distance_cm": 200}), (3, {"distance_mm": 2000})]
)
def test_every_version_reads_as_the_newest(version, content):
    assert SEATS.from_dict({"format_version": version} | content, "seat.json") == Seat(2000.0)


def test_numpy_nan_and_any_file_name_come_back(tmp_path):
    SEATS.write(tmp_path / "seat.json", Seat(np.float32("nan"), np.array([1.0, 2.0]), "caf\udce9.mp4"))
    seat = SEATS.read(tmp_path / "seat.json")
    assert math.isnan(seat.distance_mm)
    assert (seat.offset_mm, seat.source) == ((1.0, 2.0), "caf\udce9.mp4")
    assert json.loads((tmp_path / "seat.json").read_text())["format_version"] == 3


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "not a gazeline seat"),
        ("[" * 100_000, "not a gazeline seat"),
        ("[1]", "not a gazeline seat"),
        ('{"format_version": 0}', "not a gazeline seat"),
        ('{"format_version": true}', "not a gazeline seat"),
        ('{"format_version": 4}', "format version 4; upgrade gazeline"),
        ('{"format_version": 1}', "it has no 'distance_m'"),
        ('{"format_version": 3}', "missing required field `distance_mm`"),
        ('{"format_version": 3, "distance_mm": "far"}', "Expected `float`, got `str`.*distance_mm"),
        ('{"format_version": 3, "distance_mm": -1}', "in front of the camera"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_record_is_one_line_with_the_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "seat.json").write_text(text)
    with pytest.raises(GazelineError, match=rf"seat\.json: .*{cause}"):
        SEATS.read(tmp_path / "seat.json")
