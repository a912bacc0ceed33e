"""Row by row, what a gaze is on, as far as its `error_deg` lets that be told.

A gaze is on a target if it passes within the target's reach, and away if it misses every reach by half its error more.
Between the two, and between targets that fit about equally well, it is unsure.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gazeline.events.areas import Area
from gazeline.events.rules import AWAY, LENS
from gazeline.events.screens import px_per_deg
from gazeline.events.spans import positions_by_value
from gazeline.events.tracks import SCREEN, Track
from gazeline.events.trials import Trial
from gazeline.geometry.angles import angle_between_deg, angles_from_vector, unit

NONE, AWAY_CODE = -1, 0

# In errors. Between two halves, a lead of 0.8 is 0.4 errors from the middle: the side is right three times in four
# there, and more often further out.
_AWAY_MARGIN = 0.5
_SURE_LEAD = 0.8
_LEANING_LEAD = 0.5
_LEAST_ERROR_DEG = 2.0

LENS_RADIUS_DEG = 2.0
_LENS_REACH_DEG = 10.0  # however large the error: the middle of a laptop's screen is 12° below its lens
_LENS_MAX_ERROR_DEG = 18.0  # beyond it, eye contact cannot be told from a look at a screen
_AREA_REACH_DEG = 12.0
MIDDLE_DEG = 4.0  # nearer the middle is neither side: trials begin there, and a person's own bias is this large
_HEAD_REACH_DEG = 18.0
HEAD_RADIUS_MM = 100.0
_DEPTHS = (0.94, 1.0, 1.06)  # distance comes from the size of a face, and faces differ
_NEAREST_MM = 180.0  # anything nearer is the same head under another id
_STILL_THERE_S = 0.5  # after a face is lost, or before it is found
_MAYBE_THERE_S = 3.0
TURNED_DEG = 60.0  # a head that is turned this far from the lens looks at no screen under it
_TURNED_ERROR_DEG = 30.0  # how far the eyes may then be from where the head points


class Verdicts(NamedTuple):
    """Codes index `names`."""

    names: list[str]
    sure: np.ndarray  # (N,) or NONE
    unsure: np.ndarray  # (N,) bool: a gaze that is neither on a target nor away
    leaning: np.ndarray  # (N,) the target that an unsure row could go on with, or NONE
    may_be_away: np.ndarray  # (N,) bool, in unsure rows
    gaze_cam: np.ndarray  # (N, 3), as it was judged
    error_deg: np.ndarray  # (N,)


class _Candidate(NamedTuple):
    name: str
    rows: np.ndarray
    miss_deg: np.ndarray  # from its edge; negative inside
    reach_deg: np.ndarray
    on: np.ndarray  # bool
    rank_deg: np.ndarray | None = None  # to compare it with others by, in place of the miss


@dataclass(frozen=True)
class Surroundings:
    """All that there is to look at in a recording, besides the lens."""

    tracks: Sequence[Track]
    areas: Sequence[Area] = ()
    trials: Sequence[Trial] = ()


def judge_rows(track: Track, readable: np.ndarray, around: Surroundings) -> Verdicts:
    """`readable` marks the rows whose gaze counts."""
    gaze_cam = track.steady_gaze_cam(readable)
    error_deg = np.maximum(track.steadied(("error_deg",), readable)[:, 0], _LEAST_ERROR_DEG)
    turned = np.zeros(len(track), bool)
    if around.areas and all(area.unit != "deg" for area in around.areas):
        head_cam = track.head_cam
        turned = ~track.usable & (angle_between_deg(head_cam, -track.origin_cam_mm) >= TURNED_DEG)
        gaze_cam[turned], error_deg[turned] = head_cam[turned], _TURNED_ERROR_DEG

    ranking = _Ranking(error_deg)
    for candidate in _areas(track, readable, gaze_cam, error_deg, around):
        ranking.offer(candidate)
    # Nobody can tell the lens from the screen around it, so the areas come first.
    ranking.offer(_lens(track, np.flatnonzero(readable & (ranking.best == NONE)), gaze_cam, error_deg))
    others = [other for other in around.tracks if other is not track]
    for lost in False, True:
        rows = np.flatnonzero((readable | turned) & ((ranking.best == NONE) | (not lost)))
        for candidate in _people(track, rows, gaze_cam, error_deg, others, lost):
            ranking.offer(candidate._replace(on=candidate.on & readable[candidate.rows]))
    return ranking.verdicts(readable | turned, gaze_cam)


class _Ranking:
    """Keeps each row's two best candidates, so that memory does not grow with their number."""

    def __init__(self, error_deg: np.ndarray) -> None:
        self._error_deg = error_deg
        self._codes = {AWAY: AWAY_CODE}
        self.best = np.full(len(error_deg), NONE)
        self._on = np.zeros(len(error_deg), bool)
        self._first_deg, self._second_deg = np.full((2, len(error_deg)), 1e6)

    def offer(self, candidate: _Candidate) -> None:
        fits = candidate.miss_deg < candidate.reach_deg + _AWAY_MARGIN * self._error_deg[candidate.rows]
        rank_deg = (candidate.miss_deg if candidate.rank_deg is None else candidate.rank_deg)[fits]
        rows = candidate.rows[fits]
        wins = rank_deg < self._first_deg[rows]
        self._second_deg[rows] = np.minimum(self._second_deg[rows], np.maximum(self._first_deg[rows], rank_deg))
        won = rows[wins]
        self._first_deg[won], self._on[won] = rank_deg[wins], candidate.on[fits][wins]
        self.best[won] = self._codes.setdefault(candidate.name, len(self._codes))

    def verdicts(self, judged: np.ndarray, gaze_cam: np.ndarray) -> Verdicts:
        lead = (self._second_deg - self._first_deg) / self._error_deg
        sure = np.where(self._on & (lead >= _SURE_LEAD), self.best, NONE)
        sure[judged & (self.best == NONE)] = AWAY_CODE
        unsure = judged & (sure == NONE)
        leaning = np.where(unsure & (lead >= _LEANING_LEAD), self.best, NONE)
        return Verdicts(list(self._codes), sure, unsure, leaning, unsure & ~self._on, gaze_cam, self._error_deg)


def _lens(track: Track, rows: np.ndarray, gaze_cam: np.ndarray, error_deg: np.ndarray) -> _Candidate:
    error_deg = error_deg[rows]
    miss_deg = angle_between_deg(gaze_cam[rows], -track.origin_cam_mm[rows]) - LENS_RADIUS_DEG
    on = (miss_deg <= np.minimum(error_deg, _LENS_REACH_DEG)) & (error_deg <= _LENS_MAX_ERROR_DEG)
    return _Candidate(LENS, rows, miss_deg, error_deg, on)


def _people(
    track: Track, rows: np.ndarray, gaze_cam: np.ndarray, error_deg: np.ndarray, others: Sequence[Track], lost: bool
) -> Iterator[_Candidate]:
    """Heads in view or, with `lost`, places where one was lately. A look there is neither at them nor away."""
    times_s = track.start_s[rows]
    for other in others:
        near = slice(*np.searchsorted(times_s, (other.start_s[0] - _MAYBE_THERE_S, other.end_s[-1] + _MAYBE_THERE_S)))
        if near.start == near.stop:
            continue
        own, theirs, apart_s = rows[near], *nearest_rows(other, times_s[near])
        distance_mm = np.linalg.norm(other.origin_cam_mm[theirs] - track.origin_cam_mm[own], axis=1)
        # Each tile of a video call is another room.
        there = (apart_s <= _MAYBE_THERE_S) & ((apart_s > _STILL_THERE_S) == lost)
        there &= (other.tile[theirs] == track.tile[own]) & (distance_mm >= _NEAREST_MM)
        own, head_mm = own[there], other.origin_cam_mm[theirs[there]]
        lines = (depth * head_mm - track.origin_cam_mm[own] for depth in _DEPTHS)
        cosine = np.max([np.einsum("ij,ij->i", unit(line), gaze_cam[own]) for line in lines], 0)
        angle_deg = np.degrees(np.arccos(cosine.clip(-1, 1)))
        # The error, and where on the face one looks, are independent, and so add as squares.
        radius_deg = np.degrees(np.arctan(HEAD_RADIUS_MM / distance_mm[there]))
        reach_deg = np.hypot(radius_deg, error_deg[own]) - radius_deg
        on = (angle_deg <= np.hypot(radius_deg, np.minimum(error_deg[own], _HEAD_REACH_DEG))) & (not lost)
        yield _Candidate(other.person, own, angle_deg - radius_deg, reach_deg, on)


def nearest_rows(track: Track, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The track's row nearest to each time, and how far off that is."""
    after = np.searchsorted(track.start_s, times_s).clip(0, len(track) - 1)
    before = (after - 1).clip(0)
    rows = np.where(times_s - track.start_s[before] < track.start_s[after] - times_s, before, after)
    return rows, np.abs(track.start_s[rows] - times_s)


def yaw_pitch_deg(vectors: np.ndarray) -> np.ndarray:
    pitch_rad, yaw_rad = angles_from_vector(vectors)
    return np.degrees(np.stack([yaw_rad, pitch_rad], -1))


def _areas(
    track: Track, readable: np.ndarray, gaze_cam: np.ndarray, error_deg: np.ndarray, around: Surroundings
) -> Iterator[_Candidate]:
    units = {area.unit for area in around.areas}
    if not units:
        return
    points, per_deg = {"deg": yaw_pitch_deg(gaze_cam)}, {"deg": 1.0}
    if "lens_deg" in units:
        from_lens_deg = points["deg"] - yaw_pitch_deg(-track.origin_cam_mm)
        for area in around.areas:
            rows = np.flatnonzero(readable)
            miss_deg, reach_deg = area.outside(from_lens_deg[rows]), error_deg[rows]
            # The screen's size is a guess, so its outer edges are generous, and only the side decides between halves.
            side_deg = from_lens_deg[rows, 0] * (1 if area.low[0] < 0 else -1)
            on = (miss_deg <= np.minimum(reach_deg, _AREA_REACH_DEG)) & (side_deg <= -MIDDLE_DEG)
            yield _Candidate(area.name, rows, miss_deg, reach_deg, on, side_deg)
        return
    if "px" in units and (scale := px_per_deg(track)):
        on_plane = readable & np.isfinite(track.stack(*SCREEN)).all(1)
        points["px"], per_deg["px"] = track.steadied(SCREEN, on_plane), scale

    for rows, areas in _layouts(track, readable, around):
        # From the smallest up: where areas overlap, the smaller one has the look.
        shown = (area for area in areas if area.unit in points)
        parts: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        for area in sorted(shown, key=lambda area: area.size.prod() / per_deg[area.unit] ** 2):
            miss_deg = area.outside(points[area.unit][rows]) / per_deg[area.unit]
            for name, smaller in parts.items():
                for other_miss_deg, _ in smaller if name != area.name else ():
                    miss_deg = np.fmax(miss_deg, np.where(other_miss_deg < 0, -other_miss_deg, -np.inf))
            # An area that is smaller than the error grows to its size.
            reach_deg = np.maximum(error_deg[rows] - area.size.min() / per_deg[area.unit] / 2, 0)
            parts.setdefault(area.name, []).append((miss_deg, reach_deg))
        for name, own in parts.items():
            miss_deg, reach_deg = np.fmin.reduce([miss for miss, _ in own]), np.min([reach for _, reach in own], 0)
            yield _Candidate(name, rows, miss_deg, reach_deg, miss_deg <= np.minimum(reach_deg, _AREA_REACH_DEG))


def _layouts(track: Track, readable: np.ndarray, around: Surroundings) -> Iterator[tuple[np.ndarray, list[Area]]]:
    """Groups of rows, each with the areas that are on show. Of trials that overlap, the later one's are."""
    by_trial: dict[str, list[Area]] = {"": []}
    for area in around.areas:
        by_trial.setdefault(area.trial, []).append(area)
    numbers = {name: number for number, name in enumerate(by_trial)}
    layout = np.zeros(len(track), int)
    middle_s = track.start_s + track.duration_s / 2
    for trial in sorted(around.trials, key=lambda trial: trial.start_s):
        if trial.name in numbers:
            layout[slice(*np.searchsorted(middle_s, (trial.start_s, trial.end_s)))] = numbers[trial.name]
    layouts = [by_trial[""] + (own if name else []) for name, own in by_trial.items()]
    for number, rows in positions_by_value(np.where(readable, layout, -1)).items():
        if number >= 0:
            yield rows, layouts[number]
