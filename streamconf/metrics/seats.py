"""Chooses the keys that get series of their own."""

from collections.abc import Hashable
from typing import Generic, TypeVar

Candidate = TypeVar("Candidate", bound=Hashable)

_MARGIN = 0.5  # in standard errors
_TURNOVER_SECONDS = 60.0


class Seats(Generic[Candidate]):
    """The worst keys, changing slowly: each newcomer leaves Prometheus with new series to keep.

    A key gives up its seat only to one that is clearly worse, and in the long run the seats
    change hands at most once a minute each. The worst challenger always comes first.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self.holders: list[Candidate] = []
        self._changes_left, self._then = float(count), 0.0

    def contest(self, shortfalls: dict[Candidate, float], now: float) -> None:
        """A holder that is missing from `shortfalls` has gone."""
        earned = (now - self._then) * self.count / _TURNOVER_SECONDS
        self._changes_left, self._then = min(self._changes_left + earned, self.count), now
        held = {holder: shortfalls[holder] for holder in self.holders if holder in shortfalls}
        for challenger in sorted(shortfalls, key=shortfalls.__getitem__, reverse=True):
            if challenger in held:
                continue
            if len(held) == self.count:
                best = min(held, key=held.__getitem__)
                if self._changes_left < 1 or shortfalls[challenger] < held[best] + _MARGIN:
                    break
                self._changes_left -= 1
                del held[best]
            held[challenger] = shortfalls[challenger]
        self.holders = list(held)
