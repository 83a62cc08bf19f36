"""Coverage within groups, which a good average can hide (Angelopoulos and Bates 2021)."""

import bisect
import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from streamconf.errors import InputError, SettingError
from streamconf.validation import as_float, as_list

MAX_STRATA = 10_000


class Stratum(NamedTuple):
    name: Any  # the value, or the (low, high] of a bin
    judged: int
    coverage: float


class StratifiedCoverage:
    """The least coverage over groups of set size, interval width or a feature.

    Each distinct value is a stratum or, with `edges`, each bin. A minimum over small strata
    reads low by chance, so look at the counts in `strata`.

    >>> by_size = StratifiedCoverage()
    >>> by_size.update_many(covered=[True, True, True, False], values=[1, 1, 2, 2])
    >>> by_size.get(), by_size.strata()[0]
    (0.5, Stratum(name=2, judged=2, coverage=0.5))
    """

    def __init__(self, edges: Iterable[float] | None = None) -> None:
        self._edges = None if edges is None else _checked_edges(edges)
        self._counts: dict[Any, list[int]] = {}  # missed and covered

    def update(self, covered: bool, value: Any) -> None:
        """Count one judged prediction. Those whose value is None or NaN are a stratum too."""
        self.update_many([covered], [value])

    def update_many(self, covered: Iterable[bool], values: Iterable[Any]) -> None:
        try:
            events = [
                (self._stratum(value), (False, True).index(hit))
                for hit, value in zip(as_list(covered), as_list(values), strict=True)
            ]
            new = [name for name in dict(events) if name not in self._counts]
        except (TypeError, ValueError):
            kind = "a single value" if self._edges is None else "a number"
            raise InputError(f"each event needs covered, true or false, and {kind}") from None
        if len(self._counts) + len(new) > MAX_STRATA:
            raise InputError(f"the values pass the limit of {MAX_STRATA:,} strata; give edges")
        self._counts |= {name: [0, 0] for name in new}
        for name, hit in events:
            self._counts[name][hit] += 1

    def get(self) -> float:
        """The coverage of the worst stratum; NaN before any event."""
        return min((stratum.coverage for stratum in self.strata()), default=math.nan)

    def strata(self) -> list[Stratum]:
        """Those with any event, worst first."""
        strata = [
            Stratum(name, missed + covered, covered / (missed + covered))
            for name, (missed, covered) in self._counts.items()
        ]
        return sorted(strata, key=lambda stratum: stratum.coverage)

    def _stratum(self, value: Any) -> Any:
        if value is None or value != value:
            return None
        if self._edges is None:
            return value
        above = bisect.bisect_left(self._edges, value, 1)
        return self._edges[above - 1], self._edges[above]


def _checked_edges(edges: Iterable[float]) -> list[float]:
    try:
        bounds = [-math.inf, *map(as_float, edges), math.inf]
        if all(low < high for low, high in itertools.pairwise(bounds)):
            return bounds
    except (TypeError, ValueError):
        pass
    raise SettingError(f"edges must be finite numbers in rising order; got {edges!r:.80}")
