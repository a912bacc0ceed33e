"""Frames a second beside a peer and beside decoding alone, and what tracking gives up, on each clip.

python benchmarks/peer.py PEER_SCRIPT CLIP... [--seconds 60] [--repeats 3] [--model FILE]

The peer script takes a video and prints a JSON line with `peer_fps`, `decode_only_fps` and `faces`. Clips are looped
with ffmpeg, without encoding again. `command` counts everything from the start of `gazeline predict` to its table;
`library` leaves out loading, as the peer does. Prints one JSON line per clip, with the median of the repeats.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from gazeline.estimation.estimator import GazeEstimator
from gazeline.geometry.angles import angle_between_deg
from gazeline.media.videos import read_video

GAZELINE = [sys.executable, "-c", "from gazeline.cli.app import main; main()"]


def loop(clip: Path, seconds: float, folder: Path) -> tuple[Path, int, int]:
    """The looped clip, its number of frames, and the number of loops."""
    times_s = [frame.time_s for frame in read_video(clip)]
    loops = math.ceil(seconds / (times_s[-1] - times_s[0]))
    looped = folder / clip.name
    command = ["ffmpeg", "-v", "error", "-y", "-stream_loop", str(loops - 1), "-i", clip, "-an", "-c", "copy", looped]
    subprocess.run(command, check=True)
    return looped, loops * len(times_s), loops


def race(peer: Path, video: Path, frames: int, estimator: GazeEstimator) -> dict[str, float]:
    theirs = json.loads(subprocess.run([sys.executable, peer, video], check=True, stdout=subprocess.PIPE).stdout)
    start = time.perf_counter()
    options = ["--model", estimator.model.path, "-o", video.with_suffix(".csv")]
    subprocess.run([*GAZELINE, "predict", video, *options], check=True)
    command_fps = frames / (time.perf_counter() - start)
    start, start_cpu = time.perf_counter(), time.process_time()
    faces = sum(len(gazes) for _, gazes in estimator.stream(read_video(video)))
    library_fps = frames / (time.perf_counter() - start)
    return {
        "peer_fps": theirs["peer_fps"],
        "decode_only_fps": theirs["decode_only_fps"],
        "command_fps": command_fps,
        "library_fps": library_fps,
        "library_cpu_ms": 1000 * (time.process_time() - start_cpu) / frames,
        "command_to_peer": command_fps / theirs["peer_fps"],
        "library_to_peer": library_fps / theirs["peer_fps"],
        "library_to_decoding": library_fps / theirs["decode_only_fps"],
        "faces": faces,
        "peer_faces": theirs["faces"],
    }


def against_full_processing(clip: Path, estimator: GazeEstimator) -> dict[str, float]:
    """Tracking beside treating every frame as a photo. Neither is the truth: see tracking.py for that."""
    differences_deg, photo_faces, ids = [], 0, set()
    for frame, tracked in estimator.stream(read_video(clip)):
        full = estimator.photo(frame)
        photo_faces += len(full)
        ids.update(tracked.face_id.tolist())
        for face in tracked[tracked.has_gaze]:
            same = np.linalg.norm((full.eyes_px - face.eyes_px).mean(1), axis=1) < face.box_px[0, 3] / 3
            differences_deg += angle_between_deg(full.direction_cam[same & full.has_gaze], face.direction_cam).tolist()
    return {"ids": len(ids), "photo_faces": photo_faces, "median_from_photo_deg": np.median(differences_deg or np.nan)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", type=Path)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--model")
    parser.add_argument("--speed-only", action="store_true", help="skip the comparison with full processing")
    args = parser.parse_args()
    cv2.setNumThreads(0)
    estimator = GazeEstimator(args.model)
    for clip in args.clips:
        with tempfile.TemporaryDirectory() as scratch:
            video, frames, loops = loop(clip, args.seconds, Path(scratch))
            races = [race(args.peer, video, frames, estimator) for _ in range(args.repeats)]
        figures = {name: statistics.median(one[name] for one in races) for name in races[0]}
        figures |= {name: figures[name] / loops for name in ("faces", "peer_faces")}
        figures |= {} if args.speed_only else against_full_processing(clip, estimator)
        print(
            json.dumps({"clip": clip.name, "frames": frames} | {k: round(v, 2) for k, v in figures.items()}), flush=True
        )


if __name__ == "__main__":
    main()
