"""Small pictures and videos with known content."""

import csv
from fractions import Fraction

import av
import numpy as np


def quadrants(width=96, height=64):
    """Red, green, blue and pale corners, which show any turn, flip or swap of channels."""
    colours = np.array([[[220, 30, 30], [30, 200, 30]], [[30, 30, 220], [230, 220, 200]]], np.uint8)
    return np.ascontiguousarray(colours[np.arange(height) * 2 // height][:, np.arange(width) * 2 // width])


def corners(image):
    height, width = image.shape[:2]
    return image[height // 4 :: height // 2, width // 4 :: width // 2][:2, :2].astype(int)


def write_video(
    path, images, times_ms=None, rate=25, codec="libx264", pix_fmt="yuv420p", options=None, muxer=None, **tags
):
    """Tags: `rotation` (counter-clockwise degrees), `hflip`, `colorspace`, `color_range`, `pixel_aspect`, `sound_s`,
    `fields` (tff or bff), `cover`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    tick = Fraction(1, 1000 if times_ms else rate)
    with av.open(f"file:{path}", "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate, options or {})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt, stream.codec_context.thread_count = pix_fmt, 1
        stream.time_base = stream.codec_context.time_base = tick
        if "rotation" in tags:
            stream.set_display_rotation(tags["rotation"], hflip=tags.get("hflip", False))
        if "pixel_aspect" in tags:
            stream.codec_context.sample_aspect_ratio = tags["pixel_aspect"]
        if "cover" in tags:
            stream.disposition = av.stream.Disposition.attached_pic
        if "fields" in tags:
            stream.codec_context.flags |= av.codec.context.Flags.interlaced_dct
        sound = container.add_stream("aac", 8000, layout="mono") if "sound_s" in tags else None
        for index, image in enumerate(images):
            picture = av.VideoFrame.from_ndarray(image, "rgb24").reformat(
                format=pix_fmt, dst_colorspace=tags.get("colorspace"), dst_color_range=tags.get("color_range")
            )
            if index == 0 and "colorspace" in tags:
                stream.codec_context.colorspace = picture.colorspace
                stream.codec_context.color_range = picture.color_range
            picture.pts, picture.time_base = times_ms[index] if times_ms else index, tick
            container.mux(stream.encode(flagged(picture, tags["fields"]) if "fields" in tags else picture))
        container.mux(stream.encode(None))
        if sound:
            tone = np.sin(np.arange(int(8000 * tags["sound_s"]), dtype=np.float32))[None]
            samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            samples.sample_rate, samples.pts = 8000, 0
            container.mux([*sound.encode(samples), *sound.encode(None)])
    return path


def flagged(picture, order):
    graph = av.filter.Graph()
    source = graph.add_buffer(None, picture.width, picture.height, picture.format, time_base=picture.time_base)
    graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink")).configure()
    graph.vpush(picture)
    return graph.vpull()


def noise(count, width=64, height=48):
    """Frames that each take about the same number of bytes."""
    return list(np.random.default_rng(0).integers(0, 255, (count, height, width, 3), np.uint8))


def cut_short(path, share=0.6):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
