"""The study report: who looked at what, the trials, the quality of the data, and the methods."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import mean, median
from typing import Any

from gazeline.events.figures import REASONS, Row
from gazeline.events.rules import AWAY, LENS
from gazeline.events.summary import Summary
from gazeline.reports import timeline
from gazeline.reports.charts import series_colour
from gazeline.reports.page import render_page
from gazeline.reports.recordings import AWAY_COLOUR, RecordingView, area_colours

_REASON_COLOURS = dict(zip(REASONS, ("#56b4e9", "#7b5cb8", "#e69f00", "#d55e00"), strict=True))
_USABLE_COLOUR = "#009e73"


def study_report(summary: Summary, views: list[RecordingView], areas: list[str], citation: str, faces: bool) -> str:
    people = _grouped(summary.people, "source")
    return render_page(
        "study.html",
        title="Who looked at what",
        summary=summary,
        views=views,
        recordings={row["source"]: row for row in summary.recordings},
        worst_first=sorted(summary.recordings, key=lambda row: row["usable_share"]),
        people=people,
        looks=_grouped(summary.looks, "source", "person"),
        overall={source: _overall_shares(rows) for source, rows in people.items()},
        trials=[_trial(name, rows, areas) for name, rows in _grouped(summary.trials, "trial").items()],
        trial_colours=area_colours(areas) | {AWAY: AWAY_COLOUR},
        kind_colours={LENS: series_colour(0), "people": series_colour(1), "areas": series_colour(2), AWAY: AWAY_COLOUR},
        quality_colours={"usable": _USABLE_COLOUR} | _REASON_COLOURS,
        citation=citation,
        faces=faces,
        timeline=timeline,
    )


def _grouped(rows: Iterable[Row], *columns: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[columns[0]] if len(columns) == 1 else tuple(row[column] for column in columns)].append(row)
    return dict(groups)


def _overall_shares(people: list[Row]) -> dict[str, float]:
    seen_s = sum(row["seen_s"] for row in people) or 1
    kinds = (LENS, "people", "areas", AWAY)
    return {kind: sum(row[f"{kind}_share"] * row["seen_s"] for row in people) / seen_s for kind in kinds}


def _trial(name: str, rows: list[Row], areas: list[str]) -> dict[str, Any]:
    """The mean over all the rows of that name."""
    length_s = mean(row["end_s"] - row["start_s"] for row in rows) or 1
    shown = [target for target in (*areas, AWAY) if rows[0][f"{target}_s"] is not None]
    times_s = {target: mean(row[f"{target}_s"] for row in rows) for target in shown}
    firsts = _grouped((row for row in rows if row["first_look"]), "first_look")
    latencies_s = [row["latency_s"] for row in rows if row["first_look"]]
    return {
        "name": name,
        "count": len(rows),
        "times_s": times_s,
        "shares": {target: time_s / length_s for target, time_s in times_s.items()},
        "firsts": sorted(((area, len(own)) for area, own in firsts.items()), key=lambda pair: -pair[1]),
        "latency_s": median(latencies_s) if latencies_s else None,
    }
