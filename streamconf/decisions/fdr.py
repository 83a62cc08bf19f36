"""False discovery rate control on a batch (Benjamini and Hochberg 1995; Wang and Ramdas 2022)."""

import math
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.inputs import Column
from streamconf.calibration.ranges import Range, exact_rate
from streamconf.decisions.windows import KernelWindow
from streamconf.kernels.views import Floats

Flags: TypeAlias = NDArray[np.bool_]

_E_VALUE = Range(0, math.inf, "0 or more")


def step_up(p_values: Floats, batch_size: int, fdr: Fraction) -> Flags:
    """Benjamini-Hochberg, given at least those of a batch's p-values that are at most `fdr`.

    A level is one division of whole numbers, as a p-value is, so equal fractions compare equal.
    """
    ranked = np.sort(p_values)
    levels = np.arange(1.0, len(ranked) + 1) * fdr.numerator / (fdr.denominator * batch_size)
    passed = ranked[ranked <= levels]
    return np.less_equal(p_values, passed[-1] if len(passed) else -1.0)


def discoveries(reference: KernelWindow, scores: Floats, fdr: Fraction) -> Flags:
    """Benjamini-Hochberg on conformal p-values. Only scores that could pass are ranked."""
    flags = scores > reference.upper(1 - fdr.numerator / fdr.denominator)
    suspects = np.flatnonzero(flags)
    flags[suspects] = step_up(reference.plain_p_values(scores[suspects]), len(scores), fdr)
    return flags


def e_bh(e_values: Column, fdr: float = 0.1) -> Flags:
    """Flags with a false discovery rate of at most `fdr`, however the e-values are related.

    The mean of several e-values for one event is an e-value, so detectors can be combined.

    >>> e_bh([40.0, 0.0, 20.0, 3.0]).tolist()
    [True, False, True, False]
    """
    values = _E_VALUE.column("e_values", e_values)
    with np.errstate(divide="ignore", over="ignore"):
        return step_up(1 / np.abs(values), len(values), exact_rate("fdr", fdr))
