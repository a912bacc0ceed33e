"""Blinks and longer closures, from the status and from dips in the eyes' openness."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from gazeline.events.spans import runs, time_within_s
from gazeline.events.tracks import EYES, GAZE, Track
from gazeline.geometry.angles import angles_from_vector

MIN_FRAME_RATE_HZ = 8.0  # at a lower rate, most blinks fall between frames
DIP_SHARE = 0.72  # of the usual openness: a dip this deep is a blink even if no frame shows the eyes shut
_LEAST_DEPTH = 0.25  # of a wide-open eye: narrow eyes waver by a large share of their openness
_NARROW = 0.5
_SHUT = 0.45
_LONGEST_DIP_S = 0.25  # at half its depth; lids that stay low for longer follow a glance down
_USUAL_OVER_S = 1.0
_MOVING_SHARE = 0.9  # below it the lids are on their way, and the gaze is read badly
_LID_TRAVEL_S = 0.25
_LOOKING_DOWN_DEG = 30.0  # from the lens: further down, the lids hide the eyes anyway, and a dip means nothing
_GLANCE_DOWN_DEG = 12.0  # lids overshoot as they follow the eyes this far down
_FLUTTER_S = 0.07  # eyes that seem open for no longer than this stayed shut
_SHORTEST_S = 0.045  # one frame in 30 a second is a misreading, as when the head jerks
_WITNESS_S = 0.3  # readable eyes must be seen this soon before and after a blink


class Closures(NamedTuple):
    blinks: np.ndarray  # spans
    long: np.ndarray  # spans
    blinking: np.ndarray  # (N,) the rows of blinks and of the lids' travel


def find_closures(track: Track) -> Closures:
    closed = track["status"] == "eyes_closed"
    # Lids on their way can make a gaze so doubtful that its row is `eyes_hidden`.
    watched = track.usable | closed | (track["status"] == "eyes_hidden")
    eyes = np.where(watched[:, None], track.stack(*EYES), np.nan).T
    # The wider eye decides, so that a wink is no blink. The narrower one spoils the gaze first.
    wider, narrower = np.fmax(*eyes), np.fmin(*eyes)
    # A row is also `eyes_closed` while the lids fall fast, be it for a blink or a glance down.
    shut = closed & ~((wider >= _SHUT) & (wider < _MOVING_SHARE))
    usual = _usual(wider, track.period_s)
    least_share = narrower / _usual(narrower, track.period_s)
    closures = _joined(track.spans(shut | _brief_dips(track, wider, usual, shut)))
    start_s, end_s = closures.T
    long = end_s - start_s > track.rules.max_blink_s + 1e-4

    readable = track.spans(track.usable)
    before_s = time_within_s(readable, start_s - _WITNESS_S, start_s)
    after_s = time_within_s(readable, end_s, end_s + _WITNESS_S)
    brief = closures[~long & (end_s - start_s >= _SHORTEST_S) & (before_s > 0) & (after_s > 0)]
    # Lids that are low anyway, in a look down or a laugh, pass in and out of `eyes_closed` without a blink.
    wavering = (usual < _NARROW) & (usual - wider < _LEAST_DEPTH)
    blinks = brief[time_within_s(track.spans(~wavering), *brief.T) > 1e-4]

    middle_s = track.start_s + track.duration_s / 2

    def within(margin_s: float) -> np.ndarray:
        return time_within_s(brief, middle_s - margin_s, middle_s + margin_s) > 0

    return Closures(blinks, closures[long], within(1e-4) | (within(_LID_TRAVEL_S) & (least_share < _MOVING_SHARE)))


def _usual(openness: np.ndarray, period_s: float) -> np.ndarray:
    """The level with all dips of under a second filled in, which follows a squint or a long look down."""
    size = round(_USUAL_OVER_S / period_s) | 1
    return np.maximum(minimum_filter1d(maximum_filter1d(np.nan_to_num(openness), size), size), 0.05)


def _brief_dips(track: Track, openness: np.ndarray, usual: np.ndarray, shut: np.ndarray) -> np.ndarray:
    """The rows in the lower half of each dip that is deep and brief."""
    dips, share = np.zeros(len(track), bool), openness / usual
    firsts, stops = runs(share < _MOVING_SHARE, track.follows_gap)
    deep = np.logical_or.reduceat((share < DIP_SHARE) & (usual - openness >= _LEAST_DEPTH), firsts)
    pitch_rad, lens_rad = (angles_from_vector(line).pitch_rad for line in (track.stack(*GAZE), -track.origin_cam_mm))
    below_deg = np.degrees(lens_rad - pitch_rad)
    settled = stops + round(_LID_TRAVEL_S / track.period_s)
    before_deg, after_deg, settled_deg = below_deg.take([firsts - 1, stops, settled], mode="clip")
    dropped = np.fmin(after_deg, settled_deg) - before_deg > _GLANCE_DOWN_DEG
    deep &= ~(dropped | (np.fmax(before_deg, after_deg) > _LOOKING_DOWN_DEG))
    for first, stop in zip(firsts[deep], stops[deep], strict=True):
        low = first + np.flatnonzero(share[first:stop] <= (1 + share[first:stop].min()) / 2)
        longest_s = track.rules.max_blink_s if shut[first:stop].any() else _LONGEST_DIP_S
        if track.end_s[low[-1]] - track.start_s[low[0]] <= longest_s + 1e-4:
            dips[low[0] : low[-1] + 1] = True
    return dips


def _joined(spans: np.ndarray) -> np.ndarray:
    if not len(spans):
        return spans
    apart = spans[1:, 0] - spans[:-1, 1] > _FLUTTER_S
    return np.c_[spans[np.r_[True, apart], 0], spans[np.r_[apart, True], 1]]
