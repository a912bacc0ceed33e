import pytest

from gazeline.calibration.matching import CalibrationFolder
from gazeline.errors import GazelineError


def folder_of(root, *names):
    for name in names:
        (root / "cal" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "cal" / f"{name}.json").touch()
    return CalibrationFolder(root / "cal")


@pytest.mark.parametrize(
    ("recording", "name"),
    [
        ("p1.mp4", "p1"),
        ("P10_task.MOV", "p10"),
        ("task-p1.mp4", "p1"),
        ("p10/day 2/task.mp4", "p10"),
        ("Zoe\u0308/task.mp4", "zoë_calibration"),
        ("sub-02/ses-2/sub-02_ses-2_video.mp4", "sub-02/ses-2"),
        ("sub-02/ses-1/sub-02_ses-1_video.mp4", "sub-02"),
        ("07_trial_08.mp4", "07"),
    ],
)
def test_a_recording_gets_the_calibration_named_in_its_path(tmp_path, recording, name):
    folder = folder_of(tmp_path, "p1", "p10", "zoë_calibration", "sub-02", "sub-02/ses-2", "07", "08", ".gazeline/p1")
    assert folder.find(tmp_path / "study" / recording) == tmp_path / "cal" / f"{name}.json"


@pytest.mark.parametrize(
    ("recording", "cause"),
    [("p100.mp4", "no calibration in"), ("bo/task.mp4", "no calibration in"), ("p1_with_p10.mp4", "could be")],
)
def test_nobody_gets_a_calibration_by_guesswork(tmp_path, recording, cause):
    folder = folder_of(tmp_path / "anna", "p1", "p10", "anna", "calibration")
    with pytest.raises(GazelineError, match=f"{recording.split('/')[-1]}: .*{cause}"):
        folder.find(tmp_path / "anna" / "study" / recording)


def test_someone_who_failed_does_not_get_a_shorter_name(tmp_path):
    folder_of(tmp_path, "anna")
    (tmp_path / "cal/calibrations.csv").write_text("participant,problem\nanna,\nanna_b,poor fit\n")
    with pytest.raises(GazelineError, match="anna_b has no calibration"):
        CalibrationFolder(tmp_path / "cal").find(tmp_path / "anna_b_task.mp4")


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(GazelineError, match="no calibrations"):
        CalibrationFolder(tmp_path)
