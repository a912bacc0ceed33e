"""From the verdicts on single rows to looks that do not flicker."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter

import numpy as np

from gazeline.events.spans import runs
from gazeline.events.targets import AWAY_CODE, NONE, Verdicts
from gazeline.events.tracks import Track
from gazeline.geometry.angles import angle_between_deg

MAX_GAP_S = 0.2  # of lost frames, or of eyes on their way
MAX_UNSURE_S = 1.0  # a look goes on through rows that fit it without proving it
_LEAST_SURE_SHARE = 0.25
_SAME_PLACE = 0.5  # in errors
_SLACK_S = 1e-4  # times are stored rounded
_first = attrgetter("first")


@dataclass
class _Look:
    code: int
    first: int
    stop: int
    sure_s: float


def find_looks(track: Track, verdicts: Verdicts, blinking: np.ndarray) -> dict[str, np.ndarray]:
    """The spans of each target. Time that belongs to none is unknown."""
    firsts, stops = runs(verdicts.sure, track.follows_gap)
    sure_s = track.end_s[stops - 1] - track.start_s[firsts]
    cells = zip(verdicts.sure[firsts].tolist(), firsts.tolist(), stops.tolist(), sure_s.tolist(), strict=True)
    pieces = [_Look(*piece) for piece in cells if piece[0] != NONE]
    gaps = _Gaps(track, verdicts, blinking)

    def what_stands(look: _Look) -> list[_Look]:
        length_s = track.end_s[look.stop - 1] - track.start_s[look.first]
        if look.sure_s + _SLACK_S < track.rules.min_look_s:
            return []
        if look.sure_s >= max(_LEAST_SURE_SHARE * length_s, _doubt_s(track, verdicts, look)):
            return [look]
        own = pieces[bisect_left(pieces, look.first, key=_first) : bisect_left(pieces, look.stop, key=_first)]
        return [piece for piece in own if piece.sure_s >= max(track.rules.min_look_s, MAX_UNSURE_S)]

    # Twice, because dropping a flicker brings together the looks on its two sides.
    looks = gaps.bridged(chain.from_iterable(map(what_stands, gaps.bridged(pieces))))

    spans = np.array([(track.start_s[look.first], track.end_s[look.stop - 1]) for look in looks]).reshape(-1, 2)
    for place in range(1, len(looks)):
        if gaps.is_a_shift(looks[place - 1], looks[place]):
            spans[place - 1, 1] = spans[place, 0] = (spans[place - 1, 1] + spans[place, 0]) / 2
    codes = np.array([look.code for look in looks])
    return {verdicts.names[code]: spans[codes == code] for code in dict.fromkeys(codes.tolist())}


def _doubt_s(track: Track, verdicts: Verdicts, look: _Look) -> float:
    """The unsure time in a look, and that around it in which the eyes were at the same place.

    A gaze that rests just beyond a target's reach strays into it now and then. A glance comes from elsewhere.
    """
    around_s = track.start_s[look.first] - MAX_UNSURE_S, track.end_s[look.stop - 1] + MAX_UNSURE_S
    first, stop = np.searchsorted(track.start_s, around_s)
    if not len(rows := first + np.flatnonzero(verdicts.unsure[first:stop])):
        return 0.0
    sure = look.first + np.flatnonzero(verdicts.sure[look.first : look.stop] == look.code)
    apart_deg = angle_between_deg(verdicts.gaze_cam[rows], verdicts.gaze_cam[sure].mean(0))
    inside = (rows >= look.first) & (rows < look.stop)
    return float(track.duration_s[rows[inside | (apart_deg < _SAME_PLACE * verdicts.error_deg[rows])]].sum())


class _Gaps:
    """Judges the time between one look and the next."""

    def __init__(self, track: Track, verdicts: Verdicts, blinking: np.ndarray) -> None:
        self._track, self._verdicts = track, verdicts
        self._blinked_s = np.r_[0, np.cumsum(track.duration_s * blinking)]

    def bridged(self, looks: Iterable[_Look]) -> list[_Look]:
        result: list[_Look] = []
        for look in looks:
            if result and result[-1].code == look.code and self._goes_on(result[-1], look):
                result[-1].stop = look.stop
                result[-1].sure_s += look.sure_s
            else:
                result.append(replace(look))
        return result

    def is_a_shift(self, before: _Look, after: _Look) -> bool:
        return self._open_eyed_s(before, after) <= MAX_GAP_S + _SLACK_S

    def _goes_on(self, before: _Look, after: _Look) -> bool:
        gap_s, rows = self._open_eyed_s(before, after), slice(before.stop, after.first)
        if not MAX_GAP_S + _SLACK_S < gap_s <= MAX_UNSURE_S:
            return gap_s <= MAX_UNSURE_S
        verdicts = self._verdicts
        fits = verdicts.may_be_away[rows] if before.code == AWAY_CODE else verdicts.leaning[rows] == before.code
        return gap_s - self._track.duration_s[rows][fits].sum() <= MAX_GAP_S + _SLACK_S

    def _open_eyed_s(self, before: _Look, after: _Look) -> float:
        gap_s = self._track.start_s[after.first] - self._track.end_s[before.stop - 1]
        return gap_s - (self._blinked_s[after.first] - self._blinked_s[before.stop])
