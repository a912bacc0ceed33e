from fractions import Fraction

import av
import numpy as np
import pytest
from media.clips import corners, cut_short, noise, quadrants, write_video

from gazeline.errors import GazelineError
from gazeline.estimation.annotation import draw_frame
from gazeline.estimation.result import Gazes
from gazeline.media.inputs import Input, read_frames
from gazeline.media.overlays import open_overlay
from gazeline.media.videos import DamagedVideoError

UPRIGHT = quadrants()
UNEVEN_MS = [0, 33, 200, 233]


def assert_upright(frame):
    """In RGB, and in the planes read as their flags say."""
    assert frame.rgb.shape == UPRIGHT.shape
    assert np.abs(corners(frame.rgb) - corners(UPRIGHT)).max() <= 6
    y, u, v = (corners(plane) for plane in frame.planes)
    weights = (0.2126, 0.7152, 0.0722) if frame.bt709 else (0.299, 0.587, 0.114)
    np.testing.assert_allclose(y if frame.full_range else (y - 16) * 255 / 219, corners(UPRIGHT) @ weights, atol=4)
    assert (u.argmax(), v.argmax()) == (2, 0)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("hflip", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_rotation_tag_is_applied_once(tmp_path, suffix, turns, hflip):
    stored = np.ascontiguousarray(np.rot90(UPRIGHT[:, ::-1] if hflip else UPRIGHT, -turns))
    frames = list(read_frames(write_video(tmp_path / f"a.{suffix}", [stored] * 2, rotation=90 * turns, hflip=hflip)))
    assert len(frames) == 2
    for frame in frames:
        assert_upright(frame)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "tags"),
    [
        ("hd.mp4", "libx264", "yuv420p", {"colorspace": "ITU709", "color_range": "MPEG"}),
        ("full.mp4", "libx264", "yuv420p", {"colorspace": "ITU709", "color_range": "JPEG"}),
        ("10 bits.MOV", "libx264", "yuv420p10le", {"colorspace": "ITU709", "color_range": "MPEG"}),
        ("é:顔 %d.mkv", "libx264", "yuv444p", {}),
        ("webcam.avi", "mjpeg", "yuvj422p", {}),
        ("screen.mkv", "ffv1", "bgr0", {}),
        ("browser.webm", "libvpx-vp9", "yuv420p", {}),
        ("camcorder.ts", "libx264", "yuv420p", {}),
        ("bare.h264", "libx264", "yuv420p", {}),
    ],
)
def test_pixel_formats_and_containers(tmp_path, name, codec, pix_fmt, tags):
    frames = list(read_frames(write_video(tmp_path / name, [UPRIGHT] * 12, codec=codec, pix_fmt=pix_fmt, **tags)))
    np.testing.assert_allclose(np.diff([frame.time_s for frame in frames]), [0.04] * 11)
    assert_upright(frames[-1])


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    path = write_video(tmp_path / "a.avi", [UPRIGHT] * 2, codec="mjpeg", pix_fmt="yuvj420p")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert len(list(read_frames(path))) == 2


def test_pixels_are_made_square(tmp_path):
    path = write_video(tmp_path / "a.mp4", [quadrants(48, 64)], pixel_aspect=Fraction(2))
    assert_upright(next(read_frames(path)))


def test_ordinary_video_is_not_copied(tmp_path):
    frame = next(read_frames(write_video(tmp_path / "a.mp4", [UPRIGHT])))
    assert not any(plane.flags.owndata for plane in frame.planes)
    assert not frame.full_range


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_uneven_times_come_out_as_they_are(tmp_path, suffix):
    frames = read_frames(write_video(tmp_path / f"a.{suffix}", [UPRIGHT] * 4, UNEVEN_MS))
    assert [frame.time_s for frame in frames] == [0, 0.033, 0.2, 0.233]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("suffix", ["mp4", "avi"])
def test_120_fps_with_b_frames_loses_nothing(tmp_path, suffix, threads):
    images = [np.full((32, 32, 3), 4 * level, np.uint8) for level in range(60)]
    path = write_video(
        tmp_path / f"a.{suffix}", images, rate=120, options={"x264-params": "bframes=3:b-adapt=0:scenecut=0:qp=5"}
    )
    with av.open(path) as container:
        assert av.video.frame.PictureType.B in {picture.pict_type for picture in container.decode()}
    frames = list(read_frames(path, threads))
    assert [frame.index for frame in frames] == list(range(60))
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(60) / 120, atol=1e-9)
    np.testing.assert_allclose([frame.rgb.mean() for frame in frames], 4 * np.arange(60), atol=2)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_video_cut_short_gives_its_frames_and_then_says_so(tmp_path, capfd, suffix, threads):
    muxer = {"movflags": "faststart"} if suffix == "mp4" else None
    path = cut_short(write_video(tmp_path / f"cut.{suffix}", noise(50), muxer=muxer))
    frames = []
    with pytest.raises(DamagedVideoError, match=r"cut\..*cut short"):
        frames.extend(read_frames(path, threads))
    assert 20 <= len(frames) <= 35
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("filling", [bytes(40_000), np.random.default_rng(1).bytes(40_000), b""], ids=len)
@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mkv", "libx264", "yuv420p"),
        ("a.mkv", "mjpeg", "yuvj420p"),
        ("a.webm", "libvpx", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("a.flv", "libx264", "yuv420p"),
    ],
)
def test_a_hole_is_reported_and_later_frames_keep_their_times(tmp_path, name, codec, pix_fmt, filling):
    options = {"g": "5", "b": "3M", "preset": "ultrafast", "deadline": "realtime"}
    path = write_video(tmp_path / name, noise(60, 128, 96), codec=codec, pix_fmt=pix_fmt, options=options)
    whole = list(read_frames(path))
    content = bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 3 + 40_000] = filling
    path.write_bytes(content)
    frames = []
    with pytest.raises(DamagedVideoError, match=rf"{name}: cut short or damaged") as error:
        frames.extend(read_frames(path))
    assert len(frames) < len(whole)
    assert np.array_equal(frames[-1].pixels, whole[-1].pixels)
    if name == "a.avi" and not filling:
        assert "times after the hole are too early" in str(error.value)
    else:
        assert frames[-1].time_s == whole[-1].time_s


@pytest.mark.parametrize("muxer", [{}, {"live": "1"}, {"reserve_index_space": "20000"}])
def test_a_pause_padding_and_open_lengths_are_no_hole(tmp_path, muxer):
    path = write_video(tmp_path / "a.mkv", noise(4), [0, 40, 9000, 9040], muxer=muxer, sound_s=1)
    path.write_bytes(path.read_bytes() + bytes(5000))
    assert len(list(read_frames(path))) == 4


@pytest.mark.parametrize("threads", [1, 3])
def test_after_a_change_of_size_frames_are_those_of_a_file_of_their_own(tmp_path, threads):
    parts = [
        write_video(tmp_path / "small.h264", noise(5, 64, 48)),
        write_video(tmp_path / "turned.h264", noise(5, 48, 64), pixel_aspect=Fraction(1)),
        write_video(tmp_path / "wide.h264", noise(5, 96, 128), pixel_aspect=Fraction(2)),
    ]
    (tmp_path / "call.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = list(read_frames(tmp_path / "call.h264", threads))
    assert [frame.index for frame in frames] == list(range(15))
    assert [frame.size_wh for frame in frames[::5]] == [(64, 48), (48, 64), (192, 128)]
    for frame, alone in zip(frames, (frame for part in parts for frame in read_frames(part)), strict=True):
        assert np.array_equal(frame.rgb, alone.rgb)


def test_an_overlay_puts_a_turned_picture_between_bars(tmp_path):
    parts = [write_video(tmp_path / f"{w}.h264", [quadrants(w, h)] * 2) for w, h in [(96, 64), (64, 128)]]
    (tmp_path / "a.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    drawn = copy_as_overlay(tmp_path / "a.h264", tmp_path / "b.mp4")[-1].rgb
    assert drawn[:, :28].max() < 20 and drawn[:, 68:].max() < 20
    assert np.abs(corners(drawn[:, 32:64]) - corners(UPRIGHT)).max() <= 10


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_interlaced_video_shows_the_moment_of_its_first_field(tmp_path, order):
    fields = np.zeros((12, 64, 128, 3), np.uint8)
    for moment, field in enumerate(fields):
        field[:, 8 * moment : 8 * moment + 8] = 220
    woven, second = fields[::2].copy(), slice(order == "tff", None, 2)
    woven[:, second] = fields[1::2, second]
    tags = {"colorspace": "ITU709", "color_range": "JPEG", "fields": order}
    frames = list(read_frames(write_video(tmp_path / "a.ts", list(woven), options={"qp": "1"}, **tags)))
    np.testing.assert_allclose(np.diff([frame.time_s for frame in frames]), [0.04] * 5)
    for frame, shown in zip(frames, fields[::2], strict=True):
        assert frame.bt709 and frame.full_range
        assert np.abs(frame.rgb.astype(int) - shown)[4:-4].max() < 30


def test_the_cover_of_a_sound_file_is_no_video(tmp_path):
    path = write_video(tmp_path / "song.mp4", [UPRIGHT], codec="mjpeg", pix_fmt="yuvj420p", sound_s=1, cover=True)
    with pytest.raises(GazelineError, match=r"song\.mp4: it holds sound and a cover picture"):
        list(read_frames(path))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path, suffix):
    assert len(list(read_frames(write_video(tmp_path / f"a.{suffix}", [UPRIGHT] * 5, sound_s=2)))) == 5


@pytest.mark.parametrize("content", [b"", b"not a video\n" * 50])
def test_a_broken_video_is_one_line(tmp_path, content):
    (tmp_path / "broken.mp4").write_bytes(content)
    with pytest.raises(GazelineError, match=r"broken\.mp4: not a readable video"):
        list(read_frames(tmp_path / "broken.mp4"))


def copy_as_overlay(source, path):
    with open_overlay(path, path.suffix, Input.named(source)) as save:
        for frame in read_frames(source):
            save(draw_frame(frame, Gazes.of()), frame.time_s)
    return list(read_frames(path))


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm"])
def test_an_overlay_keeps_timing_colours_and_sound(tmp_path, suffix):
    source = write_video(tmp_path / "a.mp4", [np.rot90(UPRIGHT).copy()] * 4, UNEVEN_MS, rotation=-90, sound_s=0.3)
    frames = copy_as_overlay(source, tmp_path / f"b.{suffix}")
    assert [frame.time_s for frame in frames] == [0, 0.033, 0.2, 0.233]
    assert_upright(frames[-1])
    with av.open(tmp_path / f"b.{suffix}") as container:
        samples = sum(part.samples for sound in container.streams.audio for part in container.decode(sound))
    # WebM cannot hold AAC.
    assert samples == 0 if suffix == "webm" else samples >= 2400


def test_an_overlay_of_odd_size_gains_a_row_and_a_column(tmp_path):
    source = write_video(tmp_path / "a.mkv", [quadrants(95, 63)] * 2, codec="ffv1", pix_fmt="bgr0")
    assert_upright(copy_as_overlay(source, tmp_path / "b.mp4")[-1])


def test_an_overlay_keeps_colours_when_its_source_changes_their_encoding_midway(tmp_path):
    kinds = ("ITU709", "MPEG"), ("ITU601", "MPEG"), ("ITU709", "JPEG")
    clips = [
        write_video(tmp_path / f"{at}.mp4", [UPRIGHT], colorspace=space, color_range=levels)
        for at, (space, levels) in enumerate(kinds)
    ]
    with open_overlay(tmp_path / "b.mp4", ".mp4", Input.named(clips[0])) as save:
        for at, clip in enumerate(clips):
            save(draw_frame(next(read_frames(clip)), Gazes.of()), at / 25)
    frames = list(read_frames(tmp_path / "b.mp4"))
    assert [frame.bt709 for frame in frames] == [True] * 3
    # Each conversion rounds a little. The wrong matrix or range would be off by 15 or more.
    assert max(np.abs(corners(frame.rgb) - corners(UPRIGHT)).max() for frame in frames) < 10
