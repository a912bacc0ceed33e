"""Frames a second beside Intel's pipeline, decoding alone and an earlier release, as a table for docs/speed.md.

python benchmarks/peer.py NETWORKS CLIP... [--earlier CHECKOUT] [--seconds 60] [--repeats 1]

NETWORKS is the folder of Intel's four networks: see intel_pipeline.py. Needs ffmpeg and `pip install openvino`.
gazeline gets each clip looped, since it has a start to pay for. The peer's start is not timed, so it gets one pass.
"""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import Cost, ffmpeg, meter, print_header, print_row, time_command, time_library, version_in

import gazeline
from gazeline.parallel import core_count

SAMPLE = Path(__file__).parents[1] / "examples/sample.mp4"
PEER, COMMAND, LIBRARY = "Intel's pipeline", "`gazeline predict`", "`gazeline.predict_video`"
DECODING = "Decoding alone, on every core"


def race(networks: Path, clip: Path, earlier: dict[str, Path], seconds: float, repeats: int) -> dict[str, str]:
    """One column of the table. The runners take turns, and each figure is the median of the repeats."""
    times_s = [frame.time_s for frame in gazeline.read_frames(clip)]
    loops = math.ceil(seconds / (times_s[-1] - times_s[0]))
    runs: list[dict[str, Cost]] = []
    with tempfile.TemporaryDirectory() as scratch:
        video, table = Path(scratch, clip.name), Path(scratch, "gaze.csv")
        ffmpeg("-stream_loop", loops - 1, "-i", clip, "-an", "-c", "copy", video)
        for _ in range(repeats):
            whole, printed = meter(sys.executable, Path(__file__).with_name("intel_pipeline.py"), networks, clip)
            peer_s, peer_cpu_s, peer_faces = json.loads(printed)
            run = {PEER: Cost(loops * peer_s, loops * peer_cpu_s, whole.peak_mb)}
            run |= {name: time_command("predict", video, "-o", table, checkout=path) for name, path in earlier.items()}
            run[COMMAND] = time_command("predict", video, "-o", table)
            run[LIBRARY] = time_library("for _ in predict_video(source): pass", video, table)
            run[DECODING] = time_library("for _ in read_frames(source, count): pass", video, table, core_count())
            runs.append(run)
        rows = gazeline.read_table(table)
    costs = {name: Cost(*np.median([run[name] for run in runs], axis=0)) for name in runs[0]}
    frames, command = loops * len(times_s), costs[COMMAND]
    faces = np.isfinite(rows["face_id"][rows["frame"] < len(times_s)]).sum()
    return {
        **{f"{name}, frames a second": f"{frames / cost.seconds:,.0f}" for name, cost in costs.items()},
        "**Command ÷ Intel's**": f"**{costs[PEER].seconds / command.seconds:.1f}**",
        "Library ÷ Intel's": f"{costs[PEER].seconds / costs[LIBRARY].seconds:.1f}",
        **{f"Command ÷ {name}": f"{costs[name].seconds / command.seconds:.2f}" for name in earlier},
        "Command ÷ decoding alone": f"{costs[DECODING].seconds / command.seconds:.2f}",
        "CPU ms a frame: Intel's / command / decoding": " / ".join(
            f"{1000 * costs[name].cpu_s / frames:.1f}" for name in (PEER, COMMAND, DECODING)
        ),
        "Faces in one pass: Intel's / gazeline": f"{peer_faces:,} / {faces:,}",
        "The command's peak memory, MB": f"{command.peak_mb:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("networks", type=Path)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--earlier", type=Path, help="a checkout of another release, with its face networks built")
    parser.add_argument("--seconds", type=float, default=60, help="clips are looped to at least this length")
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    earlier = {f"gazeline {version_in(args.earlier)}": args.earlier} if args.earlier else {}
    for checkout in None, *earlier.values():
        time_command("predict", SAMPLE, checkout=checkout)  # so that no timed run compiles the source
    columns = [race(args.networks, clip, earlier, args.seconds, args.repeats) for clip in args.clips]
    print_header(f"{core_count()} cores", *(clip.stem for clip in args.clips))
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
