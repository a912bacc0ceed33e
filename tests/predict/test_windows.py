"""What differs on Windows, as far as other systems can imitate it."""

import errno
import os
import signal
from enum import IntEnum
from pathlib import Path, PureWindowsPath

import cv2
from media.clips import read_csv
from media.webcam import FakeWebcam
from predict.footage import portrait, save_photo

from gazeline.batch.places import below_common_folder


def test_a_camera_runs_where_some_signals_cannot_be_handled(run, monkeypatch):
    monkeypatch.setattr(signal, "Signals", IntEnum("Signals", {"CTRL_C_EVENT": 0, "SIGINT": 2, "SIGTERM": 15}))
    monkeypatch.setattr(cv2, "VideoCapture", FakeWebcam(portrait(), frames=3))
    run("camera:0", "-o", "a.csv")
    assert read_csv(Path("a.csv"))[-1]["frame"] == "2"


def test_inputs_on_several_drives_get_a_folder_each():
    def places(*paths):
        return [place.as_posix() for place in below_common_folder(list(map(PureWindowsPath, paths)))]

    assert places(r"C:\p\a.mp4", r"E:\a.mp4", r"\\lab\raw\a.mp4") == ["C/p/a.mp4", "E/a.mp4", "lab_raw/a.mp4"]
    assert places(r"C:\study\p1\a.mp4", r"C:\study\p2\a.mp4") == ["p1/a.mp4", "p2/a.mp4"]


def test_the_rows_are_saved_when_the_table_is_open_in_a_spreadsheet(run, monkeypatch):
    def refuse(source, target):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(source))

    Path("a.csv").write_text("open")
    monkeypatch.setattr(Path, "replace", refuse)
    result = run(save_photo("a.png"), "-o", "a.csv")
    assert result.errors == ["gazeline: a.csv: Permission denied; the rows so far are in a.csv.unfinished1"]
    assert (Path("a.csv").read_text(), len(read_csv(Path("a.csv.unfinished1")))) == ("open", 1)
