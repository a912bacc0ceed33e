"""Which searches for newcomers are due in each frame of a video."""

from collections import deque

from gazeline.faces.picture import Square
from gazeline.faces.searches import Search, close_up, plan_searches

_ROUND_S = 0.44  # every part of the frame is searched this often, times the slack
# Once nobody has come or gone for this long, and all faces are wider than this share of the frame, every other round
# is one search of the whole.
_SETTLED_S, _LARGE_FACE = 2.0, 0.1
_SECOND_LOOK_S = 0.22


def slack_for(hindsight_s: float) -> float:
    """How many times rarer the searches may be, from 1 to 2, if a newcomer can be traced back this far."""
    return 1 + min(hindsight_s / _ROUND_S, 1)


class Patrol:
    """Spreads rounds of searches over the frames of one size."""

    def __init__(self, size_wh: tuple[int, int]) -> None:
        self._plan, self._whole = plan_searches(*size_wh), Square.around(*size_wh)
        self._round: deque[Search] = deque()
        self._rounds = self._full_rounds = self._known_count = 0
        self._share_per_search, self._share_owed, self._settled_s = 1.0, 0.0, 0.0
        self._suspects: deque[tuple[float, Square]] = deque()

    def due(self, elapsed_s: float, jumped: bool, known: list[Square], slack: float = 1.0) -> list[Search]:
        """This frame's share of a round, or a whole and full one after a jump or a long wait."""
        self._settled_s = self._settled_s + elapsed_s if len(known) == self._known_count and not jumped else 0.0
        self._known_count = len(known)
        if jumped or elapsed_s >= _ROUND_S:
            self._suspects.clear()
            return self._full_round()
        self._share_owed += elapsed_s / (slack * _ROUND_S)
        due: list[Search] = []
        while True:
            if not self._round:
                self._start_round(known)
            if self._share_owed + 1e-9 < self._share_per_search:
                return due
            self._share_owed -= self._share_per_search
            due.append(self._round.popleft())

    def suspect(self, square: Square, now_s: float) -> None:
        """Something there was nearly a face. A half hidden one passes only now and then, so it gets another chance."""
        if not any(square.coincides(other) for _, other in self._suspects):
            self._suspects.append((now_s + _SECOND_LOOK_S, square))

    def second_looks(self, now_s: float, known: list[Square]) -> list[Search]:
        squares = []
        while self._suspects and self._suspects[0][0] <= now_s:
            squares.append(self._suspects.popleft()[1])
        return [close_up(square, "near") for square in squares if not any(map(square.coincides, known))]

    def _start_round(self, known: list[Square]) -> None:
        self._rounds += 1
        large = min((square.side_px for square in known), default=0) > _LARGE_FACE * self._whole.side_px
        if self._rounds % 2 and large and self._settled_s >= _SETTLED_S:
            self._round.append(Search("far", self._whole, mirrored=self._rounds % 4 == 1))
        else:
            self._round.extend(self._full_round())
        self._share_per_search = 1 / len(self._round)

    def _full_round(self) -> list[Search]:
        # Every other one is mirrored, so that a face missed once gets a different chance.
        self._full_rounds += 1
        return [search._replace(mirrored=self._full_rounds % 2 == 0) for search in self._plan]
