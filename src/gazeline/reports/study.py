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
_PEOPLE = "other people"


def study_report(summary: Summary, views: list[RecordingView], areas: list[str], citation: str, faces: bool) -> str:
    people = _grouped(summary.people, "source")
    looks = _grouped(summary.looks, "source")
    overall = {source: _overall_shares(rows, looks.get(source, []), areas) for source, rows in people.items()}
    colours = {LENS: series_colour(0)} | area_colours([*areas, _PEOPLE]) | {AWAY: AWAY_COLOUR}
    looked_at = {target for shares in overall.values() for target, share in shares.items() if share}
    return render_page(
        "study.html",
        title="Who looked at what",
        summary=summary,
        views=views,
        recordings={row["source"]: row for row in summary.recordings},
        worst_first=sorted(summary.recordings, key=lambda row: row["usable_share"]),
        people=people,
        looks=_grouped(summary.looks, "source", "person"),
        overall=overall,
        trials=[_trial(name, rows, areas) for name, rows in _grouped(summary.trials, "trial").items()],
        trial_colours=area_colours(areas) | {AWAY: AWAY_COLOUR},
        kind_colours={target: colour for target, colour in colours.items() if target in looked_at},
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


def _overall_shares(people: list[Row], looks: list[Row], areas: list[str]) -> dict[str, float]:
    """Of all the time that a recording's people were in view."""
    seen_s = {row["person"]: row["seen_s"] for row in people}
    shares = dict.fromkeys((LENS, *areas, _PEOPLE, AWAY), 0.0)
    for row in looks:
        target = _PEOPLE if row["target"] in seen_s else row["target"]
        shares[target] += row["share"] * seen_s[row["person"]] / (sum(seen_s.values()) or 1)
    return shares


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
