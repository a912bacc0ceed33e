"""A video call's gallery."""

from pathlib import Path

import numpy as np
import pytest
from media.clips import write_video
from predict.footage import portrait, save_photo

import gazeline
from gazeline.batch.overview import read_study
from gazeline.estimation.tiles import Grid, lay_out


def gallery(size_wh, tile_wh, corners_px):
    image = np.full((*size_wh[::-1], 3), 26, np.uint8)
    for left, top in corners_px:
        image[top : top + tile_wh[1], left : left + tile_wh[0]] = 120
    return image


@pytest.mark.parametrize(
    "grid, tile_wh, corners_px",
    [
        ("2x2", (480, 270), [(0, 0), (480, 0), (0, 270), (480, 270)]),
        ("2x2", (480, 270), [(0, 0), (480, 0), (240, 270)]),
        ("2x1", (480, 540), [(0, 0), (480, 0)]),
        ("2x1", (480, 270), [(0, 134), (480, 134)]),
        ("1x2", (480, 270), [(240, 0), (240, 270)]),
        ("3x2", (320, 180), [(0, 90), (320, 90), (640, 90), (160, 270), (480, 270)]),
    ],
    ids=["full", "three", "side by side", "bars", "stacked", "five"],
)
def test_tiles_lie_where_call_programs_put_them(grid, tile_wh, corners_px):
    frame = gazeline.Frame.from_array(gallery((960, 540), tile_wh, corners_px))
    assert lay_out(frame, Grid.parse(grid)) == [(*corner, *tile_wh) for corner in corners_px]


@pytest.mark.parametrize("filled", [[], [(0, 0)], [(640, 360)], [(320, 360)]])
def test_cameras_that_are_off_move_no_tile(filled):
    frame = gazeline.Frame.from_array(gallery((960, 540), (320, 180), filled))
    assert [tile[:2] for tile in lay_out(frame, Grid(3, 3))] == [(x, y) for y in (0, 180, 360) for x in (0, 320, 640)]


def call(shift_px=0):
    """The same person in two opposite corners."""
    face, off = portrait(shift_px), np.zeros_like(portrait())
    return np.vstack([np.hstack([face, off]), np.hstack([off, face])])


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_tile_reads_as_its_own_camera_would(mirrored):
    alone, tiled = (
        gazeline.predict(portrait(), mirrored=mirrored),
        gazeline.predict(call(), tiles=(2, 2), mirrored=mirrored),
    )
    assert (tiled.tile.tolist(), tiled.face_id.tolist(), tiled[1].tile.tolist()) == ([0, 3], [0, 1], [3])
    for name in "direction_cam", "origin_cam_mm":
        np.testing.assert_allclose(getattr(tiled, name), getattr(alone, name).repeat(2, 0), atol=1e-4)
    np.testing.assert_allclose(tiled.box_px - alone.box_px, [[0, 0, 0, 0], [256, 256, 0, 0]], atol=1e-3)
    assert np.ptp(gazeline.predict(call(), mirrored=mirrored).yaw_deg) > 15


def test_a_study_of_calls_says_so_in_its_tables_and_its_record(run):
    frames = [np.zeros_like(call()), *map(call, range(14))]
    write_video(Path("call.mp4"), frames, options={"preset": "ultrafast"})
    assert run("call.mp4", "-o", "t/", "--tiles", "2X2", "--overlay", "drawn.mp4", "--smooth").status == 0
    table = gazeline.read_table("t/call.csv")
    faces = table[table["frame"] > 0]
    assert (table["status"][0], len(faces)) == ("no_face", 28)
    assert set(zip(faces["face_id"], faces["tile"], strict=True)) == {(0, 0), (1, 3)}
    assert abs(np.median(np.diff(faces["yaw_deg"].reshape(-1, 2)))) < 2
    assert read_study("t").tables["call.csv"].settings["tiles"] == "2x2"


def test_a_stream_gives_what_steps_give_while_the_layout_changes():
    face, off = portrait(), np.zeros_like(portrait())
    three = np.vstack([np.hstack([face, face]), np.hstack([off[:, :128], face, off[:, :128]])])
    images = [call(), three, *[call()] * 3, *[three] * 9]
    frames = [gazeline.Frame.from_array(image, time_s=index / 5) for index, image in enumerate(images)]
    estimator = gazeline.GalleryEstimator("2x2")
    streamed = [gazes for _, gazes in estimator.stream(frames)]
    assert [gazes.tile.tolist() for gazes in (streamed[0], streamed[-1])] == [[0, 3], [0, 1, 2]]
    estimator.reset()
    for frame, gazes in zip(frames, streamed, strict=True):
        stepped = estimator.step(frame.rgb, frame.time_s)
        assert stepped.face_id.tolist() == gazes.face_id.tolist()
        np.testing.assert_allclose(stepped.direction_cam, gazes.direction_cam, atol=1e-5)


@pytest.mark.parametrize(
    "options, status, cause",
    [
        (["3"], 2, "such as 3x2"),
        ([""], 2, "such as 3x2"),
        (["0x3"], 2, "such as 3x2"),
        (["2x2", "--one-person"], 2, "takes no --one-person"),
        (["10x10"], 1, "a.png: its tiles would have only 24×24"),
    ],
)
def test_tiles_that_cannot_be_get_one_line(run, options, status, cause):
    result = run(save_photo("a.png"), "-o", "a.csv", "--tiles", *options)
    assert (result.status, len(result.errors), Path("a.csv").exists()) == (status, 1, False)
    assert cause in result.errors[0]
