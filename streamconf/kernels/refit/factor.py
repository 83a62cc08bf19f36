"""A ridge fit in square-root form, with rank-one updates (Golub & Van Loan, section 6.5).

A factor is [R | z], where R is upper triangular, R'R = X'X + penalty and R'z = X'y. Column 0 is
the intercept's. Rotating R, unlike updating an inverse, is blind to the scale of each feature.
`work` is scratch with one number per column of the factor.
"""

import math

from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.views import Floats


@kernel
def clear(factor: Floats, penalty: float, intercept: bool) -> None:
    """The fit of no points. The intercept is free, or else pinned to zero."""
    factor[:] = 0.0
    for k in range(1, len(factor)):
        factor[k, k] = math.sqrt(penalty)
    factor[0, 0] = 0.0 if intercept else 1.0


@inlined
def _load(point: Floats, intercept: bool, work: Floats) -> None:
    work[0] = 1.0 if intercept else 0.0
    for k in range(len(point)):
        work[k + 1] = point[k]


@kernel
def add(factor: Floats, point: Floats, intercept: bool, work: Floats) -> None:
    """Givens rotations. O(d^2)."""
    _load(point, intercept, work)
    for k in range(len(factor)):
        if work[k] != 0.0:
            length = math.sqrt(factor[k, k] ** 2 + work[k] ** 2)
            cos, sin = factor[k, k] / length, work[k] / length
            factor[k, k] = length
            row, rest = factor[k, k + 1 :], work[k + 1 :]
            for i in range(len(row)):
                row[i], rest[i] = cos * row[i] + sin * rest[i], cos * rest[i] - sin * row[i]


@kernel
def remove(factor: Floats, point: Floats, intercept: bool, work: Floats) -> None:
    """Undo `add`. O(d^2). Leaves NaN in the factor if rounding has lost the other points."""
    _load(point, intercept, work)
    for k in range(len(factor)):
        if work[k] != 0.0:
            length = math.sqrt((factor[k, k] - work[k]) * (factor[k, k] + work[k]))
            cos, sin = length / factor[k, k], work[k] / factor[k, k]
            factor[k, k] = length
            row, rest = factor[k, k + 1 :], work[k + 1 :]
            for i in range(len(row)):
                row[i] = (row[i] - sin * rest[i]) / cos
                rest[i] = cos * rest[i] - sin * row[i]


@kernel
def magnitude(factor: Floats, column: int) -> float:
    """The size of what a column holds, against which its rounding errors count."""
    if column < len(factor):
        return float(factor[column, column])
    total = 0.0
    for k in range(len(factor)):
        total += abs(factor[k, column])
    return total


@kernel
def coefficients(factor: Floats, out: Floats) -> None:
    for k in range(len(factor)):
        out[k] = factor[k, len(factor)]
    _back_substitute(factor, out)


@kernel
def leverage(factor: Floats, point: Floats, intercept: bool, work: Floats) -> float:
    """x'(R'R)^-1 x."""
    _load(point, intercept, work)
    total = 0.0
    for k in range(len(factor)):
        solved = work[k] = work[k] / factor[k, k]
        total += solved * solved
        row, rest = factor[k, k + 1 : -1], work[k + 1 :]
        for i in range(len(row)):
            rest[i] -= solved * row[i]
    return total


@kernel
def influence(factor: Floats, point: Floats, intercept: bool, out: Floats) -> float:
    """The leverage of x. Also writes (R'R)^-1 x, whose `value` at a point is x's pull on it."""
    own = leverage(factor, point, intercept, out)
    _back_substitute(factor, out)
    return own


@inlined
def value(weights: Floats, point: Floats) -> float:
    """A linear function, intercept first, of a point's features."""
    total = weights[0]
    for k in range(len(point) - 1):
        total += weights[k + 1] * point[k]
    return float(total)


@kernel
def _back_substitute(factor: Floats, vector: Floats) -> None:
    for k in range(len(factor) - 1, -1, -1):
        row, solved, total = factor[k, k + 1 : -1], vector[k + 1 :], vector[k]
        for i in range(len(row)):
            total -= row[i] * solved[i]
        vector[k] = total / factor[k, k]
