"""`gazeline predict` and `gazeline summarize` end to end, against scripts and labels.

python benchmarks/answers.py [--portraits DIR] [--webcams DIR] [--clips DIR] [--hours 1 10] [--model M] [--keep DIR]

The example conversation is always scored. Each option adds a part:

--portraits  Three more conversations, rendered from the last six portraits in the folder.
--webcams    Photos of people who look at dots, held a second each as trials. labels.csv has source, person, sitting
             and x_px. A trial is correct with half its time on the dot's side, and wrong with a fifth on the other.
--clips      video00.mp4 and video01.mp4, against the model-labelled moments in CLIPS.
--hours      The time and memory for the example's table, repeated to these lengths.
"""

import argparse
import csv
import logging
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import av
import numpy as np

import gazeline

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples/conversations/pair.mp4"
TRIAL_FPS = 10
# For the face nearest to a pixel column: when it blinks, and stretches in which it looks at neither lens nor face.
CLIPS = {
    "video00.mp4": {420: {"blinks_s": [2.1, 3.3, 4.6, 6.35, 8.5, 10.45], "away_s": [(2.3, 17.2)]}},
    "video01.mp4": {
        300: {"blinks_s": [], "away_s": [(0, 6.6), (8.5, 10.7)]},
        800: {"blinks_s": [], "away_s": [(0, 5.4), (7.1, 9.3)]},
    },
}
# A child's peak memory starts from its parent's, so a small process starts it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""

Row = dict


def read(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def predicted(videos: list[Path], folder: Path, model: str | None) -> Path:
    if failures := gazeline.run_study(videos, folder, model=model, workers=1).failures:
        sys.exit("\n".join(failures))
    return folder


def spans(events: list[Row], **wanted: str) -> list[tuple[float, float]]:
    return [(float(row["start_s"]), float(row["end_s"])) for row in events if wanted.items() <= row.items()]


def targets_at(events: list[Row], person: str, times_s: np.ndarray) -> np.ndarray:
    targets = np.full(len(times_s), "unknown", object)
    for row in events:
        if (row["person"], row["event"]) == (person, "look"):
            targets[(float(row["start_s"]) <= times_s) & (times_s < float(row["end_s"]))] = row["target"]
    return targets


def overlapping(span: tuple[float, float], others: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return [other for other in others if other[0] < span[1] and span[0] < other[1]]


def face_columns_px(folder: Path, video: Path) -> dict[int, float]:
    """The median middle of each id's box, longest seen first."""
    table = gazeline.read_table(folder / f"{video.stem}.csv")
    middle_px, ids = table["box_left_px"] + table["box_width_px"] / 2, table["face_id"]
    return {int(one): np.median(middle_px[ids == one]) for one, _ in Counter(ids[ids >= 0].tolist()).most_common()}


def conversation(video: Path, work: Path, model: str | None) -> None:
    tables, script = predicted([video], work / video.stem, model), read(video.with_name(f"{video.stem}-script.csv"))
    names = [f"{video.name},{one},{'Ann' if x < 480 else 'Bea'}\n" for one, x in face_columns_px(tables, video).items()]
    (work / "names.csv").write_text("source,face_id,person\n" + "".join(names))
    events = gazeline.summarize(tables, work / f"{video.stem}-results", names=work / "names.csv").events

    times_s = (np.arange(600) + 0.5) / 30
    told, truth = (
        np.r_[targets_at(rows, "Ann", times_s), targets_at(rows, "Bea", times_s)] for rows in (events, script)
    )
    line = f"{video.stem}: frames agree {np.mean(told == truth):.1%}, unknown {np.mean(told == 'unknown'):.1%}"
    for kind, who in ("mutual_gaze", [{}]), ("blink", [{"person": "Ann"}, {"person": "Bea"}]):
        onsets_s, count, extra = [], 0, 0
        for person in who:
            found, true = spans(events, event=kind, **person), spans(script, event=kind, **person)
            onsets_s += [abs(hits[0][0] - span[0]) for span in true if (hits := overlapping(span, found))]
            count, extra = count + len(true), extra + len(found)
        line += f"; {kind} {len(onsets_s)}/{count}, {extra - len(onsets_s)} extra"
        line += f", worst onset {1000 * max(onsets_s, default=np.nan):.0f} ms"
    print(line, flush=True)


def webcams(folder: Path, work: Path, model: str | None) -> None:
    sittings = defaultdict(list)
    for label in read(folder / "labels.csv"):
        sittings[work / f"{label['person']}-{label['sitting']}.mp4"].append(label)
    lines = ["source,trial,start_s,end_s\n"]
    for video, labels in sittings.items():
        lines += [f"{video.name},{label['source']},{place},{place + 1}\n" for place, label in enumerate(labels)]
        if not video.exists():
            slide_show([folder / label["source"] for label in labels], video)
    (work / "trials.csv").write_text("".join(lines))
    summary = gazeline.summarize(predicted(list(sittings), work / "webcams", model), trials=work / "trials.csv")
    times_s: dict[str, Counter] = defaultdict(Counter)
    for row in summary.trials:
        times_s[row["trial"]].update({side: row[f"{side}_s"] for side in ("left", "right", "away")})

    counts: dict[tuple[str, str], Counter] = defaultdict(Counter)
    for labels in sittings.values():
        columns_px = [float(label["x_px"]) for label in labels]
        low, high = min(columns_px), max(columns_px)
        for label, x_px in zip(labels, columns_px, strict=True):
            if abs(across := (x_px - low) / (high - low) - 0.5) > 0.05:
                own, (side, other) = times_s[label["source"]], ("left", "right")[:: 1 if across < 0 else -1]
                most = next((one for one in (side, "away") if own[one] >= 0.5), "unknown")
                verdict = "wrong" if own[other] >= 0.2 else "correct" if most == side else most
                for person in "all", label["person"]:
                    counts["outer" if abs(across) > 0.45 else "inner", person][verdict] += 1
    for (dots, person), count in sorted(counts.items(), reverse=True):
        print(f"webcams, {dots} dots, {person}: {count['correct'] / count.total():.1%} correct; {dict(count)}")


def slide_show(photos: list[Path], path: Path) -> None:
    height, width = gazeline.read_photo(photos[0]).rgb.shape[:2]
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", TRIAL_FPS, {"crf": "16", "preset": "veryfast"}, width=width, height=height)
        for photo in photos:
            rgb = gazeline.read_photo(photo).rgb
            for _ in range(TRIAL_FPS):
                video.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        video.mux(stream.encode())


def clips(folder: Path, work: Path, model: str | None) -> None:
    for name, faces in CLIPS.items():
        video = folder / name
        tables = predicted([video], work / video.stem, model)
        events = gazeline.summarize(tables, work / f"{video.stem}-results").events
        columns_px = face_columns_px(tables, video)
        for column_px, seen in faces.items():
            person = str(next(one for one, x_px in columns_px.items() if abs(x_px - column_px) < 150))
            shut = spans(events, person=person, event="blink") + spans(events, person=person, event="eyes_closed")
            hits = sum(bool(overlapping((time_s - 0.15, time_s + 0.15), shut)) for time_s in seen["blinks_s"])
            told = Counter(
                targets_at(events, person, np.concatenate([np.arange(*span, 0.02) for span in seen["away_s"]]))
            )
            shares = ", ".join(f"{target} {count / told.total():.0%}" for target, count in told.most_common())
            blinks = f"{hits}/{len(seen['blinks_s'])}, {len(shut) - hits} extra"
            print(f"{name}, face {person}: blinks {blinks}; away is told as {shares}")
        for person in map(str, sorted(columns_px)):
            own = (row for row in events if row["person"] == person)
            print(
                f"  {person}:",
                ", ".join(f"{row['target'] or row['event']} {row['start_s']:.2f}-{row['end_s']:.2f}" for row in own),
            )


def length(hours: float, work: Path) -> None:
    header, *rows = (line.split(",", 3) for line in (work / EXAMPLE.stem / "pair.csv").read_text().splitlines(True))
    table = work / "long.csv"
    with table.open("w") as file:
        file.write(",".join(header))
        for first in range(0, round(hours * 3600 * 30), 600):
            frames = ((first + int(frame), rest) for _, frame, _, rest in rows)
            file.writelines(f"long.mp4,{frame},{frame / 30:.6f},{rest}" for frame, rest in frames)
    command = [Path(sys.executable).with_name("gazeline"), "summarize", table, "-o", work / f"{hours:g}-hours"]
    start_s = time.perf_counter()
    cpu_s, peak_kb = map(float, subprocess.check_output([sys.executable, "-c", MEASURE, *command]).split())
    wall_s = time.perf_counter() - start_s
    table.unlink()
    print(f"{hours:g} h of two people: {wall_s:.1f} s, {cpu_s:.1f} CPU-s, {peak_kb / 1024:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in "--portraits", "--webcams", "--clips":
        parser.add_argument(option, type=Path, metavar="DIR")
    parser.add_argument("--hours", type=float, nargs="*", default=[])
    parser.add_argument("--model")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the videos and reports here, and use them again")
    args = parser.parse_args()
    logging.getLogger("gazeline").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        work = (args.keep or Path(scratch)).absolute()
        work.mkdir(parents=True, exist_ok=True)
        conversation(EXAMPLE, work, args.model)
        portraits = sorted(args.portraits.glob("*_03.jpg"))[-6:] if args.portraits else []
        for seed, pair in enumerate(zip(portraits[::2], portraits[1::2], strict=True), 1):
            if not (video := work / f"pair{seed}.mp4").exists():
                script = ROOT / "scripts/make_conversation.py"
                subprocess.run([sys.executable, script, video, "--seed", str(seed), "--portraits", *pair], check=True)
            conversation(video, work, args.model)
        if args.webcams:
            webcams(args.webcams, work, args.model)
        if args.clips:
            clips(args.clips, work, args.model)
        for hours in args.hours:
            length(hours, work)


if __name__ == "__main__":
    main()
