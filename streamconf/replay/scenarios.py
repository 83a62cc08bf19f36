"""Seeded streams, each with one kind of trouble."""

import csv
from collections.abc import Callable
from typing import Any, TextIO, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from streamconf.kernels.views import Floats
from streamconf.validation import require_choice, whole_number

MAX_ROWS = 20_000_000
_SHOCKED_KEYS = 20

Errors: TypeAlias = Callable[[Generator, int], Floats]


def _spells(random: Generator, rows: int, mean_length: int) -> NDArray[np.int64]:
    """For each row, the number of the spell of random length that it lies in."""
    return np.cumsum(random.random(rows) < 1 / mean_length)


def _calm(random: Generator, rows: int) -> Floats:
    return random.normal(size=rows)


def _abrupt(random: Generator, rows: int) -> Floats:
    spell = np.arange(rows) * 5 // rows
    return random.normal(np.array([0, 0, 4, -2, 0])[spell], np.array([1, 3, 1, 2, 0.5])[spell])


def _gradual(random: Generator, rows: int) -> Floats:
    return random.normal(np.linspace(0, 5, rows), np.linspace(1, 3, rows))


def _bursts(random: Generator, rows: int) -> Floats:
    spell = _spells(random, rows, 60)
    scales = np.where(random.random(spell[-1] + 1) < 0.2, 6.0, 1.0)
    return random.normal(0, scales[spell])


def _heavy_tails(random: Generator, rows: int) -> Floats:
    return random.standard_t(2, rows)


def _seasonal(random: Generator, rows: int) -> Floats:
    day = 2 * np.pi * np.arange(rows) / 24
    return random.normal(2 * np.sin(day), 1.5 + np.cos(day))


def _shared_shocks(random: Generator, rows: int) -> Floats:
    period = np.arange(rows) // _SHOCKED_KEYS
    shocks = random.normal(0, 5, period[-1] + 1) * (random.random(period[-1] + 1) < 0.1)
    sizes = random.lognormal(0, 1, _SHOCKED_KEYS)
    return np.asarray(np.resize(sizes, rows) * random.normal(shocks[period], 1))


SCENARIOS: dict[str, Errors] = {
    "calm": _calm,
    "abrupt": _abrupt,
    "gradual": _gradual,
    "bursts": _bursts,
    "heavy_tails": _heavy_tails,
    "seasonal": _seasonal,
    "shared_shocks": _shared_shocks,
}


def simulate(scenario: str, rows: int, seed: int) -> dict[str, NDArray[Any]]:
    """The columns `y` and `y_pred`, and `key` where there are several series."""
    require_choice("the scenario", scenario, SCENARIOS)
    rows = whole_number("rows", rows, 1, MAX_ROWS)
    random = np.random.default_rng(whole_number("seed", seed, 0, 2**63 - 1))
    y_pred = random.normal(100, 10, rows)
    columns: dict[str, NDArray[Any]] = {
        "y": y_pred + SCENARIOS[scenario](random, rows),
        "y_pred": y_pred,
    }
    if scenario == "shared_shocks":
        columns["key"] = np.arange(rows) % _SHOCKED_KEYS
    return columns


def write_scenario(file: TextIO, scenario: str, rows: int, seed: int) -> None:
    columns, writer = simulate(scenario, rows, seed), csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
