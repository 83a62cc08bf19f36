"""How large a window's total loss may be for a margin to count as safe."""

import bisect
import functools
import math
from fractions import Fraction

# Losses are summed as whole multiples of 1 / UNIT: exactly, in any order, and without rounding
# for shares such as 1/3 or 0.05.
UNIT = 2**6 * 3**3 * 5**4 * 7 * 11 * 13


def expected_loss_budget(size: int, risk: Fraction) -> int:
    """Conformal risk control (Angelopoulos et al. 2024): the next loss may be the largest."""
    return risk.numerator * (size + 1) * UNIT // risk.denominator - UNIT


@functools.lru_cache(maxsize=4096)
def tested_loss_budget(size: int, risk: float, chance: float) -> int:
    """The largest total whose p-value is at most `chance`, or -1."""
    totals = range(math.ceil(risk * size * UNIT))
    return bisect.bisect_right(totals, chance, key=lambda t: risk_p_value(t / UNIT, size, risk)) - 1


def risk_p_value(total_loss: float, size: int, risk: float) -> float:
    """Against "the true risk is above `risk`": Hoeffding-Bentkus (Bates et al. 2021).

    >>> round(risk_p_value(total_loss=10, size=200, risk=0.1), 10)
    0.0219399321
    """
    from scipy import special  # slow to load, and only needed here

    mean = min(total_loss / size, risk)
    divergence = special.rel_entr(mean, risk) + special.rel_entr(1 - mean, 1 - risk)
    binomial = special.bdtr(math.ceil(total_loss), size, risk)
    return min(math.exp(-size * divergence), math.e * float(binomial))
