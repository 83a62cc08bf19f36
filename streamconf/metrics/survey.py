"""What is known about each key of one engine or calibrator, read a bounded slice at a time."""

import collections
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamconf.engine.results import Verdicts
from streamconf.kernels.tally import RECENT_LABELS, TOTALS, add_outcomes
from streamconf.kernels.views import Floats, Ints
from streamconf.metrics.families import Labels
from streamconf.metrics.shortfall import shortfall
from streamconf.storage.arrays import grown

LIFELONG_COUNTS = ("alarms", "recalibrations", "unmonitored")

_LEAST_SLICE = 4096
_MOST_SLICES = 16
_RECENT_SAMPLE = 2 * RECENT_LABELS - 1  # labels with the same variance as the moving average


class Survey:
    """`read` gives the gauges of some series, of which `known` exist already."""

    def __init__(
        self,
        levels: tuple[float, ...],
        known: int,
        read: Callable[[Ints], dict[str, Floats]],
        name: Callable[[int], Labels],
    ) -> None:
        self.size, self.name = known, name
        self.totals: NDArray[np.void] = np.zeros((known, len(levels)), TOTALS)
        self._levels, self._read = np.array(levels), read
        self._columns = {name: column.copy() for name, column in read(np.arange(known)).items()}
        self._columns["shortfall"] = np.full(known, -np.inf)  # until it has a label
        self._stale: NDArray[np.bool_] = np.zeros(known, np.bool_)
        self._cursor = 0

    def column(self, name: str) -> Floats:
        """A reading of every series, or of none if the task has no such reading."""
        return self._columns.get(name, np.zeros(0))[: self.size]

    def has_judged(self, series: int) -> bool:
        return series < self.size and bool(self._columns["shortfall"][series] > -np.inf)

    def add(self, series: Ints, verdicts: Verdicts, overall: NDArray[np.void]) -> None:
        """Add outcomes up here and in `overall`, which outlives any one survey."""
        known, self.size = self.size, max(self.size, int(series.max(initial=-1)) + 1)
        if self.size > len(self._stale):
            self._stale, self.totals = grown(self._stale, self.size), grown(self.totals, self.size)
            self._columns = {name: grown(c, self.size) for name, c in self._columns.items()}
        self._columns["shortfall"][known : self.size] = -np.inf
        self._stale[series] = True
        columns: Any = map(np.ascontiguousarray, (series, *verdicts))
        add_outcomes(self.totals, overall, *columns)

    def next_slice(self, *, whole: bool = False) -> Ints:
        """Changed series, in rotation so that each has its turn."""
        stale = np.flatnonzero(self._stale)
        most = max(_LEAST_SLICE, self.size // _MOST_SLICES)
        if len(stale) > most and not whole:
            stale = np.roll(stale, -int(stale.searchsorted(self._cursor)))[:most]
            self._cursor = int(stale[-1]) + 1
        return stale

    def read(self, series: Ints) -> collections.Counter[str]:
        """Bring distinct series up to date, and return how much the lifelong counts have risen."""
        risen: collections.Counter[str] = collections.Counter()
        if len(series) == 0:
            return risen
        self._stale[series] = False
        for name, values in self._read(series).items():
            if name in LIFELONG_COUNTS:
                risen[name] = max(int((values - self._columns[name][series]).sum()), 0)
            self._columns[name][series] = values
        labels = np.minimum(self.totals["judged"][series], _RECENT_SAMPLE)
        by_level = shortfall(self.totals["recent_coverage"][series], labels, self._levels)
        self._columns["shortfall"][series] = by_level.max(axis=1)
        return risen

    def worst(self, count: int) -> list[int]:
        """The series with the greatest shortfall, among those that have had a label here."""
        shortfalls = self.column("shortfall")
        series = np.flatnonzero(shortfalls > -np.inf)
        if len(series) > count:
            series = series[np.argpartition(-shortfalls[series], count)[:count]]
        worst: list[int] = series.tolist()
        return worst
