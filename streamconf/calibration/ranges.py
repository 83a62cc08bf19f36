"""The ranges that arguments must lie in, each checked alike for one value and for many."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from streamconf.calibration.inputs import Column, numbers
from streamconf.errors import InputError, SettingError, StreamconfError
from streamconf.kernels.state import LARGEST_VALUE, LARGEST_WEIGHT
from streamconf.kernels.views import Floats
from streamconf.levels import checked_level, miss_rate
from streamconf.validation import as_float, floats


class Range(NamedTuple):
    low: float
    high: float
    rule: str

    def one(self, name: str, value: Any, error: type[StreamconfError] = InputError) -> float:
        number = value if type(value) is float else as_float(value)
        if not self.low <= number <= self.high:
            raise error(f"{name} must be {self.rule}; got {value!r:.80}")
        return number

    def setting(self, name: str, value: Any) -> float:
        return self.one(name, value, SettingError)

    def column(self, name: str, column: Column, size: int | None = None) -> Floats:
        """Where the `size` is known, a single value serves every row."""
        if size is not None and np.isscalar(column):
            return np.full(size, self.one(name, column))
        values = numbers(name, column)
        if size not in (None, len(values)):
            raise InputError(f"{name} has {len(values)} rows, where the first column has {size}")
        return self.array(name, values)

    def array(self, name: str, values: Any) -> Floats:
        """Of any shape."""
        array = floats(name, values)
        if array.size and not (self.low <= array.min() and array.max() <= self.high):
            at = int(np.argmin((array >= self.low) & (array <= self.high)))
            raise InputError(f"{name} must be {self.rule}; got {array.flat[at]} at position {at}")
        return array


SCORE = Range(-math.inf, math.inf, "a number other than NaN")
FINITE = Range(-LARGEST_VALUE, LARGEST_VALUE, f"a finite number no larger than {LARGEST_VALUE:g}")
SIZE = Range(0, LARGEST_VALUE, "a finite number, 0 or more")
POSITIVE = Range(1 / LARGEST_VALUE, LARGEST_VALUE, "a finite number above 0")
WEIGHT = Range(0, LARGEST_WEIGHT, f"a number from 0 to {LARGEST_WEIGHT:g}")
SHARE = Range(0, 1, "a number from 0 to 1")


def exact_rate(name: str, rate: object) -> Fraction:
    """
    >>> exact_rate("fdr", 0.1)
    Fraction(1, 10)
    """
    return 1 - miss_rate(checked_level(rate, name))
