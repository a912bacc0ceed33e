"""A recording's events as the rows of the result tables."""

from typing import Any

import numpy as np

from gazeline.events.blinks import MIN_FRAME_RATE_HZ
from gazeline.events.coding import Coding, Person
from gazeline.events.rules import AWAY, LENS
from gazeline.events.spans import time_within_s
from gazeline.events.trials import Trial

Row = dict[str, Any]

# Why a face in view had no usable gaze. The last is any other row: its error was too large.
REASONS = ("eyes_closed", "eyes_hidden", "turned_away", "too_uncertain")
_DESCRIBED = ("source", "person")
COLUMNS = {
    "events": (*_DESCRIBED, "event", "target", "start_s", "end_s", "duration_s", "screen_x_px", "screen_y_px"),
    "people": (
        *(*_DESCRIBED, "seen_s", "usable_share", "median_error_deg", "blinks", "blinks_per_min"),
        *("lens_share", "people_share", "away_share", "areas_share", "unknown_share", "mutual_gaze_s"),
        *("face_ids", "face_width_px", "frame_rate_hz", *(f"{reason}_share" for reason in REASONS), "unseen_s"),
    ),
    "looks": (*_DESCRIBED, "target", "looks", "total_s", "mean_s", "longest_s", "share"),
    "recordings": (
        *("source", "duration_s", "frames", "frame_rate_hz", "people"),
        *("usable_share", "no_face_share", "no_participant_share"),
    ),
}
_LEAST_FIRST_LOOK_S = 0.1  # of a trial: less is the tail of a look from before it


def trial_columns(areas: list[str]) -> tuple[str, ...]:
    times = (*(f"{area}_s" for area in areas), "away_s", "unknown_s")
    return "source", "trial", "person", *times, "first_look", "latency_s", "start_s", "end_s"


def event_rows(coding: Coding) -> list[Row]:
    """A mutual gaze is listed once, under the first of the two."""
    order = {person.name: place for place, person in enumerate(coding.people)}
    rows = [
        {"source": coding.recording.source, "person": person.name, "duration_s": event.end_s - event.start_s}
        | event._asdict()
        for person in coding.people
        for event in person.events()
        if event.event != "mutual_gaze" or order[person.name] < order[event.target]
    ]
    return sorted(rows, key=lambda row: row["start_s"])


def look_rows(coding: Coding) -> list[Row]:
    rows = []
    for person in coding.people:
        for target, share in sorted(look_shares(person).items(), key=lambda pair: -pair[1]):
            lengths_s = np.diff(person.looks[target])[:, 0]
            figures = len(lengths_s), lengths_s.sum(), lengths_s.mean(), lengths_s.max(), share
            rows.append(
                dict(zip(COLUMNS["looks"], (coding.recording.source, person.name, target, *figures), strict=True))
            )
    return rows


def look_shares(person: Person) -> dict[str, float]:
    """Of the time in view."""
    seen = person.track.spans()
    seen_s = np.diff(seen).sum()
    return {target: float(time_within_s(seen, *spans.T).sum() / seen_s) for target, spans in person.looks.items()}


def person_row(coding: Coding, person: Person) -> Row:
    track, recording = person.track, coding.recording
    seen_s, status, shares = track.duration_s.sum(), track["status"], look_shares(person)
    names = {other.name for other in coding.people}
    areas = {area.name for area in coding.areas} - names
    rate_hz = len(track) / seen_s
    # Blinks can be counted only while the eyes can be read.
    watched_s = track.duration_s[track.usable | (status == "eyes_closed")].sum()
    countable = rate_hz >= MIN_FRAME_RATE_HZ and track.usable.any()
    lost = {reason: status == reason for reason in REASONS[:-1]}
    lost[REASONS[-1]] = ~track.usable & ~np.any(list(lost.values()), 0)
    return {
        "source": recording.source,
        "person": person.name,
        "seen_s": seen_s,
        "usable_share": track.duration_s[track.usable].sum() / seen_s,
        "median_error_deg": _median(track["error_deg"]),
        "blinks": len(person.closures.blinks),
        "blinks_per_min": 60 * len(person.closures.blinks) / watched_s if countable else None,
        "lens_share": shares.get(LENS, 0.0),
        "people_share": float(sum(share for target, share in shares.items() if target in names)),
        "away_share": shares.get(AWAY, 0.0),
        "areas_share": float(sum(share for target, share in shares.items() if target in areas)),
        "unknown_share": max(1.0 - sum(shares.values()), 0.0),
        "mutual_gaze_s": float(sum(np.diff(spans).sum() for spans in person.mutual.values())),
        "face_ids": " ".join(f"{face_id:.0f}" for face_id in np.unique(track["face_id"])),
        "face_width_px": _median(track["box_width_px"]),
        "frame_rate_hz": rate_hz,
        **{f"{reason}_share": track.duration_s[rows].sum() / seen_s for reason, rows in lost.items()},
        "unseen_s": max(recording.end_s - recording.start_s - seen_s, 0.0),
    }


def recording_row(coding: Coding) -> Row:
    """Its usable share is of all faces' time, with the time that has no face, or no frame, counted as lost."""
    recording = coding.recording
    duration_s = recording.end_s - recording.start_s
    empty_s = sum(recording.faceless_s.values()) + duration_s - recording.filmed_s
    seen_s = sum(track.duration_s.sum() for track in recording.tracks)
    usable_s = sum(track.duration_s[track.usable].sum() for track in recording.tracks)
    return {
        "source": recording.source,
        "duration_s": duration_s,
        "frames": recording.frames,
        "frame_rate_hz": recording.frames / recording.filmed_s,
        "people": len(coding.people),
        "usable_share": usable_s / (seen_s + empty_s) if seen_s else 0.0,
        **{f"{status}_share": time_s / duration_s for status, time_s in recording.faceless_s.items()},
    }


def trial_rows(coding: Coding, areas: list[str]) -> list[Row]:
    """A row for everyone in view during a trial, and always one for the person who is in view the longest."""
    start_s, end_s = np.reshape([trial[1:] for trial in coding.trials], (-1, 2)).T
    main = max(coding.people, key=lambda person: len(person.track), default=None)
    present = [(person, time_within_s(person.track.spans(), start_s, end_s) > 1e-4) for person in coding.people]
    times_s = {
        person: {target: time_within_s(spans, start_s, end_s) for target, spans in person.looks.items()}
        for person in coding.people
    }
    rows = []
    for place, trial in enumerate(coding.trials):
        shown = {area.name for area in coding.areas if area.trial in ("", trial.name)}
        people: list[Person | None] = [person for person, seen in present if seen[place] or person is main]
        for person in people or [None]:
            own_s = {target: float(time_s[place]) for target, time_s in times_s[person].items()} if person else {}
            on_areas = [target for target in own_s if target in shown and own_s[target]]
            first_s, first = min(_first_looks(person, on_areas, trial), default=(None, "")) if person else (None, "")
            row: Row = {"source": coding.recording.source, "trial": trial.name, "person": person.name if person else ""}
            row |= {f"{area}_s": own_s.get(area, 0.0) if area in shown else None for area in areas}
            row["away_s"] = float(sum(time_s for target, time_s in own_s.items() if target not in {*areas}))
            known_s = row["away_s"] + sum(own_s[area] for area in on_areas)
            row["unknown_s"] = max(trial.end_s - trial.start_s - known_s, 0.0)
            rows.append(
                row | {"first_look": first, "latency_s": first_s, "start_s": trial.start_s, "end_s": trial.end_s}
            )
    return rows


def _first_looks(person: Person, areas: list[str], trial: Trial) -> list[tuple[float, str]]:
    """The latency of each area that was looked at."""
    least_s = min(_LEAST_FIRST_LOOK_S, (trial.end_s - trial.start_s) / 2) - 1e-4
    firsts = []
    for area in areas:
        spans = person.looks[area]
        after = np.searchsorted(spans[:, 1], trial.start_s + least_s)
        if after < len(spans) and spans[after, 0] <= trial.end_s - least_s:
            firsts.append((max(float(spans[after, 0]) - trial.start_s, 0.0), area))
    return firsts


def _median(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else None
