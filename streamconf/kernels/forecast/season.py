"""Finds a key's period from the order of its predictions, and the usual label at each phase.

The period is the lag at which changes of the residual correlate most. Changes are rounded to
-2..2, which tames outliers and lets one instruction serve many lags.
"""

import math

import numpy as np

from streamconf.kernels.forecast.averages import approach, clipped
from streamconf.kernels.heap import BLOCK, allocate
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.views import Floats, Record, Span, layout, span

LAGS = 368  # holds a week of half-hours and a year of days
SHORTEST_PERIOD = 4

SEASON = layout(
    tables=BLOCK,
    count=int,  # of changes, over the same memory as their products
    usual_change=float,
    period=int,  # 0 for none
    age=int,  # labels since it was chosen
    origin=float,  # the profile holds (label - origin) / unit, so its rounding has no units
    unit=float,
    deviation=float,  # of the last label from the profile
)

_SHORT, _SINGLE = np.dtype(np.int16), np.dtype(np.float32)
_SHORTS_WORDS, _SINGLES_WORDS = LAGS // 4, LAGS // 2
_TABLE_WORDS = 2 * _SHORTS_WORDS + _SINGLES_WORDS

_FIRST_LABEL = 64  # a key with fewer pays for no tables
_SEARCH_EVERY = 128
_MEMORY = 3072  # changes, at which all products are halved; four times this fits a short
_SIGNIFICANCE = 4.5  # standard errors
_LOYALTY = 1.2  # how much stronger a new period must be
_CHANGE_RATE = 0.125
_PROFILE_RATE = 0.15


@inlined
def _changes(heap: Floats, season: Record) -> Span:
    """A ring that runs backwards in time, so that lags run forwards in it."""
    return span(heap, season.tables.start, _SHORTS_WORDS, _SHORT)


@inlined
def _products(heap: Floats, season: Record) -> Span:
    return span(heap, season.tables.start + _SHORTS_WORDS, _SHORTS_WORDS, _SHORT)


@inlined
def _profile(heap: Floats, season: Record) -> Span:
    return span(heap, season.tables.start + 2 * _SHORTS_WORDS, _SINGLES_WORDS, _SINGLE)


@inlined
def _has_period(season: Record) -> bool:
    return bool(season.tables.size == _TABLE_WORDS and 0 < season.period < LAGS)


@inlined
def _phase(season: Record, serial: int) -> int:
    return int(np.uint32(serial) % np.uint32(season.period))


@inlined
def restart(season: Record) -> None:
    season.period = 0
    season.usual_change = season.deviation = 0.0


@inlined
def usual_label(heap: Floats, season: Record, serial: int, otherwise: float) -> float:
    if not _has_period(season):
        return otherwise
    usual = season.origin + season.unit * _profile(heap, season)[_phase(season, serial)]
    return float(usual if math.isfinite(usual) else otherwise)


@inlined
def remember(heap: Floats, season: Record, serial: int, label: float, limit: float) -> None:
    if not _has_period(season):
        return
    season.deviation = label - usual_label(heap, season, serial, label)
    rate = max(_PROFILE_RATE, season.period / (season.period + abs(season.age) + 1))
    profile, phase = _profile(heap, season), _phase(season, serial)
    value = (label - season.origin) / season.unit
    moved = approach(profile[phase], value, rate, limit / season.unit)
    profile[phase] = moved if math.isfinite(moved) else value
    season.age += 1


@inlined
def correlate(heap: Floats, season: Record, serial: int, change: float) -> bool:
    """Add the change's products with those before it. Says whether a search is due."""
    season.count += 1
    season.usual_change += _CHANGE_RATE * (abs(change) - season.usual_change)
    if season.tables.size != _TABLE_WORDS:
        if season.count >= _FIRST_LABEL:
            allocate(heap, season.tables, _TABLE_WORDS)
            season.count = 0
        return False
    relative = change / season.usual_change if season.usual_change > 0 else 0.0
    rounded = np.int16(np.rint(clipped(relative, 2.0)))
    changes, products = _changes(heap, season), _products(heap, season)
    now = LAGS - 1 - serial % LAGS
    changes[now] = rounded
    for lag in range(LAGS - now):
        products[lag] += rounded * changes[now + lag]
    for slot in range(now):
        products[LAGS - now + slot] += rounded * changes[slot]
    return bool(season.count % _SEARCH_EVERY == 0)


@inlined
def _strength(products: Span, lag: int, chance: float) -> float:
    """A cycle shows at every multiple of its period; a forecast that copies one, negatively."""
    total = multiples = 0
    while (multiples + 1) * lag < LAGS:
        total, multiples = total + products[(multiples + 1) * lag], multiples + 1
    # Neighbouring changes share a label, which makes sums over many lags noisier.
    if total > chance and total > chance * math.sqrt(1.5 * multiples - 0.5):
        return total / (multiples + 1)  # a mean that favours the shortest of equal periods
    return -products[lag] / 2 if -products[lag] > chance else 0.0


@kernel
def search(heap: Floats, season: Record, origin: float, unit: float) -> None:
    """Adopt the strongest lag, if it is neither chance nor about as good as the present one."""
    products = _products(heap, season)
    chance = _SIGNIFICANCE * abs(products[0]) / math.sqrt(max(season.count, 1))
    best, strongest = 0, 0.0
    for lag in range(SHORTEST_PERIOD, LAGS):
        strength = _strength(products, lag, chance)
        if strength > strongest:
            best, strongest = lag, strength
    present = _strength(products, season.period, chance) if _has_period(season) else 0.0
    if strongest > _LOYALTY * present:
        season.period, season.age, season.origin, season.unit = best, 0, origin, unit
        profile = _profile(heap, season)
        for phase in range(best):
            profile[phase] = math.nan
    if season.count >= _MEMORY:
        season.count //= 2
        for lag in range(LAGS):
            products[lag] //= 2
