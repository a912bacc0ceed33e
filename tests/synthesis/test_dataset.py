import csv

import pytest
from PIL import Image
from skimage.data import astronaut
from typer.testing import CliRunner

from gazeline.cli.app import app
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.synthesis.dataset import synthesize


@pytest.fixture
def portraits(tmp_path):
    (tmp_path / "portraits").mkdir()
    Image.fromarray(astronaut()).save(tmp_path / "portraits" / "007_03.PNG")
    Image.fromarray(astronaut()[:, ::-1]).save(tmp_path / "portraits" / "=Zoë.jpg")
    return tmp_path / "portraits"


def test_images_depend_on_the_seed_alone(portraits, tmp_path):
    for name, count, seed, workers in (("a", 3, 1, 1), ("b", 5, 1, 2), ("c", 3, 2, 1)):
        synthesize(portraits, count, tmp_path / name, seed, workers=workers)
    a, b, c = ((tmp_path / name / "images" / "0000002.jpg").read_bytes() for name in "abc")
    assert a == b != c
    with (tmp_path / "b" / "labels.csv").open(encoding="utf-8") as file:
        assert [row["subject"] for row in csv.DictReader(file)] == ["007", "'=Zoë"] * 2 + ["007"]
    assert (tmp_path / "b" / "contact_sheet.jpg").is_file()


def test_a_bad_portrait_is_named_and_the_rest_make_the_full_count(portraits, tmp_path):
    Image.new("RGB", (99, 99)).save(portraits / "empty.png")
    arguments = [portraits, "-n", 7, "-o", tmp_path / "out", "--prepared", "--grey", "--workers", 1]
    result = CliRunner().invoke(app, ["synthesize", *map(str, arguments)])
    assert result.exit_code == 1
    assert "empty.png: no face found" in result.stderr
    assert PreparedData(tmp_path / "out").faces(range(7)).shape == (7, 224, 224)


def test_a_folder_with_files_in_it_is_left_alone(portraits):
    with pytest.raises(GazelineError, match="already holds files"):
        synthesize(portraits, 1, portraits)
