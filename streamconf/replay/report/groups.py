"""Coverage by key, by category and by ranges of a number."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamconf.kernels.views import Floats, Ints
from streamconf.metrics.shortfall import shortfall
from streamconf.replay.report.chance import chance_range, falls_short
from streamconf.storage.arrays import grown

SHOWN_GROUPS = 20
RANGES = 10

_MOST_BUCKETS = 8192
_MAGNITUDE = np.int64(2**63 - 1)


class Group(NamedTuple):
    name: str
    judged: int
    coverage: float
    chance: tuple[float, float]
    short: bool


class Breakdown(NamedTuple):
    by: str
    shown: list[Group]
    groups: int
    short: int
    of_sizes: bool = False


class Categories:
    """Counts by a code from 0 up."""

    def __init__(self) -> None:
        self.counts: Ints = np.zeros((0, 2), np.int64)  # missed, covered

    def add(self, codes: Ints, covered: NDArray[np.bool_]) -> None:
        self.counts = grown(self.counts, int(codes.max(initial=-1)) + 1)
        np.add.at(self.counts.reshape(-1), 2 * codes + covered, 1)

    def breakdown(self, by: str, level: float, name: Callable[[int], str]) -> Breakdown:
        """Those that fall shortest come first."""
        codes = np.flatnonzero(self.counts.any(axis=1))
        judged, covered = self.counts[codes].sum(axis=1), self.counts[codes, 1]
        order = np.argsort(-shortfall(covered / judged, judged, level), kind="stable")
        names = [name(code) for code in codes[order[:SHOWN_GROUPS]].tolist()]
        return _breakdown(by, level, names, judged[order], covered[order])


class Ranges:
    """Counts by a number, of which it drops just enough low bits to keep few distinct ones."""

    def __init__(self) -> None:
        self._dropped_bits = 1  # which makes room for the verdict
        self._entries: Ints = np.zeros(0, np.int64)  # twice the bucket, plus 1 if covered
        self._counts: Ints = np.zeros(0, np.int64)
        self._others = {"unbounded": [0, 0], "blank": [0, 0]}

    def add(self, values: Floats, covered: NDArray[np.bool_]) -> None:
        if not (finite := np.isfinite(values)).all():
            for name, rows in (("unbounded", np.isinf(values)), ("blank", np.isnan(values))):
                self._others[name] += np.bincount(covered[rows], minlength=2)
            values, covered = values[finite], covered[finite]
        buckets = _in_order((values + 0.0).view(np.int64)) >> self._dropped_bits
        entries, counts = np.unique(2 * buckets + covered, return_counts=True)
        self._merge(np.append(self._entries, entries), np.append(self._counts, counts))
        while len(self._entries) > _MOST_BUCKETS:
            self._dropped_bits += 1
            self._merge(self._entries >> 2 << 1 | self._entries & 1, self._counts)

    def breakdown(self, by: str, level: float) -> Breakdown:
        """Up to RANGES ranges with about equal counts, in rising order."""
        buckets, places = np.unique(self._entries >> 1, return_inverse=True)
        counts = np.zeros((len(buckets), 2), np.int64)
        counts[places, self._entries & 1] = self._counts
        sizes = counts.sum(axis=1)
        tenths = (np.cumsum(sizes) - sizes // 2 - 1) * RANGES // max(sizes.sum(), 1)
        ranges = np.arange(len(buckets)) if len(buckets) <= RANGES else tenths
        edges = [*np.flatnonzero(np.diff(ranges, prepend=-1)).tolist(), len(buckets)]
        spans = list(itertools.pairwise(edges))
        values = _in_order(buckets << self._dropped_bits).view(np.float64)
        names = _range_names([(values[start], values[stop - 1]) for start, stop in spans])
        rows = [counts[start:stop].sum(axis=0) for start, stop in spans]
        for name, other in self._others.items():
            if sum(other):
                names.append(name)
                rows.append(other)
        table = np.array(rows, np.int64).reshape(-1, 2)
        return _breakdown(by, level, names, table.sum(axis=1), table[:, 1])

    def _merge(self, entries: Ints, counts: Ints) -> None:
        self._entries, places = np.unique(entries, return_inverse=True)
        self._counts = np.bincount(places, counts).astype(np.int64)


def _in_order(bits: Ints) -> Ints:
    """Makes the bits of floats sort as the floats do, and undoes that."""
    return bits ^ (bits >> 63 & _MAGNITUDE)


def _range_names(spans: list[tuple[float, float]]) -> list[str]:
    """With as many digits as it takes to tell the ranges apart.

    >>> _range_names([(0.0, 0.0), (1.04, 2.5), (2.51, 12345.6)])
    ['0', '1.04 to 2.5', '2.51 to 12,346']
    """

    def spelt(value: float, digits: int) -> str:
        return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:,.{digits}g}"

    for digits in range(3, 17):
        ends = [(spelt(low, digits), spelt(high, digits)) for low, high in spans]
        if len({low for low, _ in ends}) == len(spans):
            break
    return [low if low == high else f"{low} to {high}" for low, high in ends]


def _breakdown(by: str, level: float, names: list[str], judged: Ints, covered: Ints) -> Breakdown:
    """The first groups are shown, as many as there are names."""
    short = falls_short(covered, judged, level, len(judged))
    low, high = chance_range(judged[: len(names)], level, len(judged))
    shown = [
        Group(name, int(judged[n]), covered[n] / judged[n], (low[n], high[n]), bool(short[n]))
        for n, name in enumerate(names)
    ]
    return Breakdown(by, shown, len(judged), int(short.sum()))
