import os
import stat

import pytest

from gazeline.errors import GazelineError
from gazeline.storage.atomic import Draft, atomic_path

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


def write(path, text):
    with atomic_path(path) as partial:
        partial.write_text(text)


def test_a_failure_leaves_the_earlier_file_and_no_draft(tmp_path):
    write(tmp_path / "a.csv", "first")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a.csv") as partial:
        partial.write_text("sec")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "first"}


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_the_mode_is_kept_and_the_draft_is_private(tmp_path, mode):
    (table := tmp_path / "a.csv").touch()
    table.chmod(mode)
    with atomic_path(table) as partial:
        assert stat.S_IMODE(partial.stat().st_mode) == 0o600
    assert stat.S_IMODE(table.stat().st_mode) == mode


def test_a_new_file_gets_the_usual_mode(tmp_path):
    write(tmp_path / "ours", "")
    (tmp_path / "usual").touch()
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


@posix
@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_written_through(tmp_path, exists):
    if exists:
        write(tmp_path / "share/real", "first")
    (tmp_path / "link.csv").symlink_to("share/real")
    write(tmp_path / "link.csv", "second")
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "share/real").read_text() == "second"


@posix
def test_what_is_not_a_file_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(GazelineError, match="pipe: this is not a file"):
        write(tmp_path / "pipe", "")
    assert (tmp_path / "pipe").is_fifo()


def test_abandoned_drafts_of_this_target_alone_are_removed(tmp_path):
    killed, other = Draft(tmp_path / "[a].csv").__enter__(), Draft(tmp_path / "b.csv").__enter__()
    with Draft(killed.target) as draft:
        draft.remove_abandoned()
        assert set(tmp_path.iterdir()) == {draft.path, other.path}
