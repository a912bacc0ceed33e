from pathlib import Path

import pytest

from gazeline.errors import GazelineError
from gazeline.media.inputs import find_inputs


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_folders_are_searched_to_any_depth_in_order(tmp_path):
    touch(tmp_path, "b.JPG", "a/深/c.MOV", "a/d.heic", "notes.txt", "._b.JPG", ".cache/e.jpg", "f.jpg/g.png")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    found = find_inputs([tmp_path, tmp_path / "b.JPG"])
    assert [(item.relative.as_posix(), item.kind) for item in found] == [
        ("a/d.heic", "photo"),
        ("a/深/c.MOV", "video"),
        ("b.JPG", "photo"),
        ("f.jpg/g.png", "photo"),
    ]
    assert Path(found[1].source) == tmp_path / "a/深/c.MOV"


def test_each_problem_is_named_and_the_search_goes_on(tmp_path):
    touch(tmp_path, "empty/notes.txt", "a.png")
    errors = []
    found = find_inputs([tmp_path / "gone.jpg", tmp_path / "empty", "camera:x", "", tmp_path / "a.png"], errors.append)
    assert [item.relative.name for item in found] == ["a.png"]
    for error, expected in zip(errors, ["gone.jpg: no such", "empty: no photos", "camera:0", "no such"], strict=True):
        assert expected in str(error)
    with pytest.raises(GazelineError, match=r"gone\.jpg"):
        find_inputs([tmp_path / "gone.jpg"])
