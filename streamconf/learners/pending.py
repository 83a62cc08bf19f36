"""The predictions that a river wrapper has issued, until `learn_one` brings their features back.

river passes no id and may copy the features, so a label finds its prediction by their content.
"""

import collections
import warnings
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

from streamconf.validation import whole_number

Ticket = TypeVar("Ticket")

MAX_PENDING = 100_000
_SUSPICIOUS_STRAYS = 500

# The ways to ask about an event, as bits.
POINT, PROBABILITIES, REGION = 1, 2, 4


def named(x: Any, key: Any, id: Any) -> Any:
    """What an event is matched on."""
    return x if id is None and key is None else (key, id, x if id is None else None)


def private_copy(x: Any) -> Any:
    """Features that later changes to `x` leave alone. river's text models take a bare string."""
    return x.copy() if hasattr(x, "copy") else x


class Pending(Generic[Ticket]):
    """The latest `limit` predictions without a label; equal features match oldest first.

    Predictions wait in a queue, so a label that comes in order costs one comparison. Only those
    that a label overtakes are hashed, once each. Every call is O(1) amortized. While `asked` is 0
    there is room for one more, and while none is overtaken the head of the queue is the oldest.
    """

    def __init__(self, limit: int) -> None:
        self.limit = whole_number("max_pending", limit, 1, 2**31 - 1)
        self.evicted = 0
        self.asked = 0  # the ways in which the newest prediction was asked for, since any label
        self.queue: collections.deque[tuple[Any, Ticket]] = collections.deque()
        self.overtaken = collections.OrderedDict[int, tuple[int, Any, Ticket]]()
        self._numbers_by_hash: dict[int, list[int]] = {}
        self._next_number = 0
        self._strays = (
            0  # labels that overtook a prediction and found none, since one found its own
        )

    def __len__(self) -> int:
        return len(self.queue) + len(self.overtaken)

    def add(self, content: Any, ticket: Ticket, way: int) -> None:
        self.asked = way
        self.queue.append((content, ticket))
        if len(self.queue) + len(self.overtaken) > self.limit:
            self._evict()

    def takes_another(self, way: int) -> bool:
        """Whether there is room, and asking in this way is a new event whatever its content."""
        return self.asked == way and len(self.queue) + len(self.overtaken) < self.limit

    def again(self, content: Any, way: int) -> Ticket | None:
        """The newest prediction, if this asks about it in another way.

        The point prediction and then the interval are one event, which will get one label.
        """
        if self.asked & way or not self.asked:
            return None
        newest, ticket = self.queue[-1]
        if not _equal(newest, content):
            return None
        self.asked |= way
        return ticket

    def take(self, content: Any) -> Ticket | None:
        """Remove and return the oldest prediction with this content."""
        self.asked = 0
        if self.overtaken and (ticket := self._take_overtaken(content)) is not None:
            return ticket
        overtakes = bool(self.queue)
        while self.queue:
            oldest, ticket = self.queue.popleft()
            try:
                if oldest == content:
                    self._strays = 0
                    return ticket
            except (TypeError, ValueError):  # arrays do not compare to one truth value
                pass
            self._overtake(oldest, ticket)
        found = self._take_overtaken(content) if self.overtaken else None
        if len(self) == self.limit:
            self._evict()
        if overtakes and found is None:
            self._count_stray()
        return found

    def _count_stray(self) -> None:
        self._strays += 1
        if self._strays == _SUSPICIOUS_STRAYS:
            warnings.warn(
                f"{self._strays} labels in a row matched none of the predictions that wait, so "
                "late ones will be covered too rarely. Wrap the whole pipeline, not its last "
                "step, or give predict_one and learn_one the same id",
                stacklevel=1,
            )

    def _evict(self) -> None:
        self.evicted += 1
        if self.overtaken:
            self._remove(next(iter(self.overtaken)))
        else:
            self.queue.popleft()

    def _overtake(self, content: Any, ticket: Ticket) -> None:
        digest, number = hash(_frozen(content)), self._next_number
        self.overtaken[number] = digest, content, ticket
        self._numbers_by_hash.setdefault(digest, []).append(number)
        self._next_number += 1

    def _take_overtaken(self, content: Any) -> Ticket | None:
        for number in self._numbers_by_hash.get(hash(_frozen(content)), ()):
            if _equal(self.overtaken[number][1], content):
                self._strays = 0
                return self._remove(number)
        return None

    def _remove(self, number: int) -> Ticket:
        digest, _, ticket = self.overtaken.pop(number)
        self._numbers_by_hash[digest].remove(number)
        if not self._numbers_by_hash[digest]:
            del self._numbers_by_hash[digest]
        return ticket

    def __getstate__(self) -> tuple[Any, ...]:
        """Hashes differ from one process to the next, so all go back into the queue."""
        overtaken = [(content, ticket) for _, content, ticket in self.overtaken.values()]
        return self.limit, self.evicted, self.asked, [*overtaken, *self.queue]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Pending.__init__(self, state[0])
        _, self.evicted, self.asked, waiting = state
        self.queue.extend(waiting)


def _equal(first: Any, second: Any) -> bool:
    try:
        if first == second:
            return True
    except (TypeError, ValueError):
        pass
    return _frozen(first) == _frozen(second)


_SCALARS = frozenset({int, float, str, bool, type(None)})
_MISSING = ("missing", None)


def _frozen(value: Any) -> Hashable:
    """A hashable form, in which NaN equals NaN and the order of a mapping does not count."""
    if type(value) in _SCALARS:
        return value if value == value else _MISSING
    if hasattr(value, "items"):
        return frozenset(
            [
                item if type(item[1]) in _SCALARS and item[1] == item[1] else _frozen(item)
                for item in value.items()
            ]
        )
    if hasattr(value, "tolist"):
        return _frozen(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    if isinstance(value, set):
        return frozenset(value)
    return value if isinstance(value, Hashable) else repr(value)
