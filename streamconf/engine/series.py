"""Numbers each (key, horizon) in the order of its first prediction."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.keys import MAX_HORIZON, Key, checked_key
from streamconf.engine.events import Events
from streamconf.engine.results import Series
from streamconf.errors import InputError
from streamconf.kernels.views import Ints


class SeriesTable:
    def __init__(self, limit: int) -> None:
        self.series: list[Series] = []
        self._numbers: dict[Key, int] = {}
        self._limit = limit

    def add(self, series: list[Series]) -> Ints:
        first = len(self.series)
        self._numbers.update(zip(map(calibration_key, series), itertools.count(first)))
        self.series += series
        return np.arange(first, len(self.series))

    def number(self, events: Events, wanted: NDArray[np.bool_], refusals: dict[int, str]) -> Ints:
        """The number of each `wanted` event's series, else -1. Adds new series, or refuses them."""
        rows = np.flatnonzero(wanted)
        names, codes = _coded(events, rows)
        known = map(self._numbers.get, names, itertools.repeat(-1))
        numbers = np.fromiter(known, np.int64, len(names))
        series = np.full(len(events), -1)
        series[rows] = found = numbers[codes]
        if found.min(initial=0) >= 0:
            return series
        unknown, first_rows = np.unique(codes[found < 0], return_index=True)
        reasons: dict[int, str] = {}
        new: dict[int, Series] = {}
        for code in unknown[np.argsort(first_rows)].tolist():
            try:
                new[code] = self._admit(names[code], len(self.series) + len(new))
            except InputError as error:
                reasons[code] = str(error)
        numbers[list(new)] = self.add(list(new.values()))
        series[rows] = numbers[codes]
        if reasons:
            for place in np.flatnonzero(numbers[codes] < 0).tolist():
                refusals[int(rows[place])] = reasons[codes[place]]
        return series

    def _admit(self, name: Any, count: int) -> Series:
        series = Series(*name) if isinstance(name, tuple) else Series(name, 0)
        checked_key(series.key)
        if count >= self._limit:
            raise InputError(
                f"key {series.key!r:.80} would pass the limit of {self._limit:,} keys and "
                "horizons; raise max_keys if the keys are right"
            )
        return series


def calibration_key(series: Series) -> Key:
    return tuple(series) if series.horizon else series.key


def _coded(events: Events, rows: Ints) -> tuple[Any, Ints]:
    """Calibration keys, and each row's place among them."""
    codes = events.key_codes[rows]
    if events.horizon is None and len(events.keys) <= len(events):
        return events.keys, codes
    horizons = 0 if events.horizon is None else events.horizon[rows]
    pairs, places = np.unique(codes * np.int64(MAX_HORIZON + 1) + horizons, return_inverse=True)
    keys = events.keys
    split = zip(*(part.tolist() for part in np.divmod(pairs, MAX_HORIZON + 1)), strict=True)
    return [(keys[code], horizon) if horizon else keys[code] for code, horizon in split], places
