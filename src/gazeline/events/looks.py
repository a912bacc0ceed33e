"""From the verdicts on single rows to looks that do not flicker."""

from dataclasses import dataclass

import numpy as np

from gazeline.events.spans import runs
from gazeline.events.targets import AWAY_CODE, NONE, Verdicts
from gazeline.events.tracks import Track

MAX_GAP_S = 0.2  # of lost frames, or of eyes on their way
MAX_UNSURE_S = 1.0  # a look goes on through rows that fit it without proving it
_LEAST_SURE_SHARE = 0.25
_SLACK_S = 1e-4  # times are stored rounded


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
    pieces = zip(verdicts.sure[firsts].tolist(), firsts.tolist(), stops.tolist(), sure_s.tolist(), strict=True)
    gaps = _Gaps(track, verdicts, blinking)

    def stands(look: _Look) -> bool:
        length_s = track.end_s[look.stop - 1] - track.start_s[look.first]
        return look.sure_s + _SLACK_S >= max(track.rules.min_look_s, _LEAST_SURE_SHARE * length_s)

    # Twice, because dropping a flicker brings together the looks on its two sides.
    looks = gaps.bridged([_Look(*piece) for piece in pieces if piece[0] != NONE])
    looks = gaps.bridged([look for look in looks if stands(look)])

    spans = np.array([(track.start_s[look.first], track.end_s[look.stop - 1]) for look in looks]).reshape(-1, 2)
    for place in range(1, len(looks)):
        if gaps.is_a_shift(looks[place - 1], looks[place]):
            spans[place - 1, 1] = spans[place, 0] = (spans[place - 1, 1] + spans[place, 0]) / 2
    codes = np.array([look.code for look in looks])
    return {verdicts.names[code]: spans[codes == code] for code in dict.fromkeys(codes.tolist())}


class _Gaps:
    """Judges the time between one look and the next."""

    def __init__(self, track: Track, verdicts: Verdicts, blinking: np.ndarray) -> None:
        self._track, self._verdicts = track, verdicts
        self._blinked_s = np.r_[0, np.cumsum(track.duration_s * blinking)]

    def bridged(self, looks: list[_Look]) -> list[_Look]:
        result: list[_Look] = []
        for look in looks:
            if result and result[-1].code == look.code and self._goes_on(result[-1], look):
                result[-1].stop = look.stop
                result[-1].sure_s += look.sure_s
            else:
                result.append(look)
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
