"""A paragraph for a paper, which says how the figures were made."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from gazeline import __version__
from gazeline.batch.overview import StudyTable
from gazeline.events.areas import HALVES, Area
from gazeline.events.blinks import DIP_SHARE
from gazeline.events.fixations import MIN_FIXATION_S, MIN_RADIUS_DEG
from gazeline.events.looks import MAX_GAP_S
from gazeline.events.rules import Rules
from gazeline.events.summary import Summary
from gazeline.events.targets import HEAD_RADIUS_MM, LENS_RADIUS_DEG, MIDDLE_DEG
from gazeline.events.tracks import MEDIAN_S
from gazeline.models.registry import DEFAULT_MODEL, WEIGHTS, shipped_weights

CITATION = (
    f"The gazeline authors. gazeline: Where people look, from ordinary photos, videos and webcams "
    f"(Version {__version__}) [Computer software]."
)
_OPTIONS = {
    "camera": "a measured camera",
    "calibration": "a personal calibration",
    "one_person": "only the participant followed",
    "mirrored": "mirrored input",
    "smooth": "smoothing",
    "tiles": "a camera for each tile of the call",
}


def methods(summary: Summary, records: Sequence[StudyTable | None], rules: Rules, areas: Sequence[Area]) -> str:
    """`records` has one entry for each recording."""
    makings = Counter(map(_making, records))
    made = "; and with ".join(
        text + (f" ({count} of {len(records)} recordings)" if len(makings) > 1 else "")
        for text, count in makings.items()
    )
    sentences = [
        f"Gaze was estimated from video with {made}, and events were coded automatically with version {__version__}.",
        f"Frames without a gaze, or with an estimated error (80th percentile) above {rules.max_error_deg:g}°, "
        f"were not used, and gaze was steadied with a {_ms(MEDIAN_S)} running median.",
        "A gaze counted as on a target when it passed within about its estimated error of the lens "
        f"(radius {LENS_RADIUS_DEG:g}°) or of another person's head (radius {HEAD_RADIUS_MM:g} mm), and as away when "
        "it missed every target by half that error more; time in between, and time in which two targets fitted "
        "about equally, was unknown.",
    ]
    if tuple(areas) == HALVES:
        sentences.append(
            "Left and right were the two sides of a screen under the lens, as the participant saw them, "
            f"and replaced the lens as a target; gaze within {MIDDLE_DEG:g}° of the middle was on neither."
        )
    elif areas:
        sentences.append("Looks at areas of interest were coded alike; areas smaller than the error were grown to it.")
    sentences += [
        f"Looks of at least {_ms(rules.min_look_s)} counted, and spanned blinks and gaps of up to {_ms(MAX_GAP_S)}.",
        f"Blinks were closures of both eyes, or brief dips to under {DIP_SHARE:.0%} of their usual openness, "
        f"of up to {_ms(rules.max_blink_s)}.",
    ]
    kinds = {row["event"] for row in summary.events}
    if "mutual_gaze" in kinds:
        sentences.append("Mutual gaze was the time in which two people looked at each other.")
    if "fixation" in kinds:
        sentences.append(
            f"Fixations were stretches of at least {_ms(MIN_FIXATION_S)} in which the point on the screen stayed "
            f"within {MIN_RADIUS_DEG:g}° of its mean, or within 1.5 median steps between frames if that was more."
        )
    count = len(summary.recordings)
    errors_deg = [row["median_error_deg"] for row in summary.people if row["median_error_deg"] is not None]
    error = f", and the median person's estimated error was {median(errors_deg):.1f}°" if errors_deg else ""
    recordings = "recording" if count == 1 else f"{count} recordings"
    sentences.append(f"In the {recordings}, {summary.usable_share:.1%} of the data was usable{error}.")
    return " ".join(sentences)


def _making(record: StudyTable | None) -> str:
    if record is None or not record.settings:
        default = shipped_weights(DEFAULT_MODEL)
        assert default
        return (
            f"gazeline {__version__} (model {default.name}; default settings) "
            "[check these defaults: only a study's tables record how they were made]"
        )
    settings = record.settings
    sha256 = str(settings.get("model"))
    shipped = (row.name for row in WEIGHTS if row.onnx_sha256 == sha256)
    model = next(shipped, f"{Path(record.files.get('model', 'own')).stem}, SHA-256 {sha256[:12]}")
    options = [text for option, text in _OPTIONS.items() if settings.get(option)] or ["default settings"]
    return f"gazeline {settings.get('gazeline')} (model {model}; {', '.join(options)})"


def _ms(time_s: float) -> str:
    return f"{1000 * time_s:g} ms"
