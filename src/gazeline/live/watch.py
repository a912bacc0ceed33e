"""Noticing that the participant has changed, or may have."""

from gazeline.estimation.result import Gazes

# A face that has just appeared takes a moment to be recognised.
_SETTLING_S = 1.0
# Long enough for two people to change places.
_AWAY_S = 4.0


class ParticipantWatch:
    """
    >>> watch = ParticipantWatch()
    >>> people = [0, 0, 0, 1, 1, 1]
    >>> [news for time_s, one in enumerate(people) if (news := watch.see(time_s, Gazes.of(person=[one])))]
    ['the participant changed: another person is now followed']
    """

    def __init__(self) -> None:
        self._known: int | None = None
        self._current: int | None = None
        self._since_s = self._last_s = self._away_s = 0.0

    def see(self, time_s: float, participant: Gazes) -> str | None:
        """What the user should be told of this frame, if anything. `participant` holds one face or none."""
        if not len(participant):
            return None
        person, away_s = int(participant.person[0]), time_s - self._last_s
        if person != self._current or away_s > _AWAY_S >= self._away_s:
            self._current, self._since_s, self._away_s = person, time_s, max(away_s, self._away_s)
        self._last_s = time_s
        if time_s - self._since_s < _SETTLING_S:
            return None
        known, away_s, self._known, self._away_s = self._known, self._away_s, person, 0.0
        if known is not None and person != known:
            return "the participant changed: another person is now followed"
        if known is not None and away_s > _AWAY_S:
            return "the participant was out of view and is back: check that it is the same person"
        return None
