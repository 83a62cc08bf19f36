"""Ridge fits that follow a sliding window, and what refitting them would give.

`fits` is (factors, peaks, scheme, penalty, intercept). `work` is two rows of a factor's scratch.
"""

import math
from typing import Any, TypeAlias

from streamconf.kernels.jit import entry, kernel
from streamconf.kernels.refit import factor as ridge
from streamconf.kernels.refit.roles import SCORED, TRAINED, role_of
from streamconf.kernels.views import Floats

Fits: TypeAlias = Any

# A factor is rebuilt once a column has shrunk this much, as when an outlier leaves: what
# remains would be mostly the outlier's rounding error.
_MOST_SHRINKAGE = 30.0
_MOST_LEVERAGE = 1e4  # past this, a rank-one change to the other leverages loses digits
_LEAST_SLACK = 1e-6  # of one minus a leverage, for the leave-one-out shortcut to divide by it


@entry
def learn(
    fits: Fits, leverages: Floats, points: Floats, slot: int, evicted: Floats, work: Floats
) -> None:
    """`points[slot]` is new, and replaces `evicted` unless that is empty.

    Leverages are kept up unless the array is empty. Each lap of the window ends in a rebuild.
    """
    factors, peaks, scheme, _, intercept = fits
    lapped = len(evicted) > 0 and slot == len(points) - 1
    for fit in range(len(factors)):
        trained = role_of(scheme, fit, slot, len(points)) == TRAINED
        factor, sound = factors[fit], not lapped
        if trained and sound:
            if len(leverages):
                own = _shift_leverages(factor, intercept, leverages, points, points[slot], -1, work)
                leverages[slot], sound = own / (1 + own), own < _MOST_LEVERAGE
            ridge.add(factor, points[slot], intercept, work[0])
            sound &= _holds_up(factor, peaks[fit])
        if trained and sound and len(evicted):
            ridge.remove(factor, evicted, intercept, work[0])
            sound = _holds_up(factor, peaks[fit])
            if len(leverages):
                own = _shift_leverages(factor, intercept, leverages, points, evicted, 1, work)
                sound &= own < _MOST_LEVERAGE
        if not sound:
            _refit(fits, fit, points, -1, factor, work)
            for column in range(peaks.shape[1]):
                peaks[fit, column] = ridge.magnitude(factor, column)
            for i in range(min(len(leverages), len(points))):
                leverages[i] = ridge.leverage(factor, points[i], intercept, work[0])


@entry
def clear(fits: Fits) -> None:
    factors, _, _, penalty, intercept = fits
    for fit in range(len(factors)):
        ridge.clear(factors[fit], penalty, intercept)


@entry
def full_spans(
    fits: Fits, points: Floats, query: Floats, spans: Floats, work: Floats
) -> tuple[float, int]:
    """The labels at which each point's refitted residual is at least the query's.

    Nouretdinov et al. 2001. That is one span, or two rays for a point that the query pulls
    harder than itself. Returns the prediction and the number of spans.
    """
    factor, weights, pulls = fits[0][0], work[0], work[1]
    ridge.coefficients(factor, weights)
    stretch = 1 + ridge.influence(factor, query, fits[4], pulls)
    prediction, count = ridge.value(weights, query), 0
    for i in range(len(points)):
        residual = stretch * (points[i, -1] - ridge.value(weights, points[i]))
        pull = ridge.value(pulls, points[i])
        start, end = prediction + residual / (1 + pull), prediction - residual / (1 - pull)
        start, end = min(start, end), max(start, end)
        if not math.isfinite(residual + pull) or (abs(pull) >= 1 and not start < end):
            start, end = -math.inf, math.inf
        elif abs(pull) > 1:
            spans[0, count], spans[1, count] = -math.inf, start
            start, end, count = end, math.inf, count + 1
        spans[0, count], spans[1, count] = start, end
        count += 1
    return prediction, count


@entry
def leave_one_out(
    fits: Fits,
    leverages: Floats,
    points: Floats,
    query: Floats,
    out: Floats,
    spare: Floats,
    work: Floats,
) -> float:
    """Write the query's prediction and the point's error, from the fit without each point.

    Returns the prediction of the whole fit. `spare` is scratch the size of a factor.
    """
    factor, weights, pulls = fits[0][0], work[0], work[1]
    ridge.coefficients(factor, weights)
    ridge.influence(factor, query, fits[4], pulls)
    prediction = ridge.value(weights, query)
    for i in range(len(points)):
        error = (points[i, -1] - ridge.value(weights, points[i])) / (1 - leverages[i])
        out[0, i], out[1, i] = prediction - ridge.value(pulls, points[i]) * error, abs(error)
    for i in range(len(points)):
        if not 1 - leverages[i] > _LEAST_SLACK:
            _refit(fits, 0, points, i, spare, work)
            ridge.coefficients(spare, weights)
            out[0, i] = ridge.value(weights, query)
            out[1, i] = abs(points[i, -1] - ridge.value(weights, points[i]))
    return prediction


@entry
def held_out(fits: Fits, points: Floats, query: Floats, out: Floats, work: Floats) -> float:
    """Fit by fit, write the query's prediction and the error of each point that it is scored on.

    Returns the mean prediction of the fits that have such a point.
    """
    factors, scheme, weights = fits[0], fits[2], work[0]
    count, used, total = 0, 0, 0.0
    for fit in range(len(factors)):
        ridge.coefficients(factors[fit], weights)
        prediction, first = ridge.value(weights, query), count
        for i in range(len(points)):
            if role_of(scheme, fit, i, len(points)) == SCORED:
                out[0, count] = prediction
                out[1, count] = abs(points[i, -1] - ridge.value(weights, points[i]))
                count += 1
        if count > first:
            used, total = used + 1, total + prediction
    return total / used


@kernel
def _refit(
    fits: Fits, fit: int, points: Floats, without: int, factor: Floats, work: Floats
) -> None:
    _, _, scheme, penalty, intercept = fits
    ridge.clear(factor, penalty, intercept)
    for i in range(len(points)):
        if i != without and role_of(scheme, fit, i, len(points)) == TRAINED:
            ridge.add(factor, points[i], intercept, work[0])


@kernel
def _holds_up(factor: Floats, peaks: Floats) -> bool:
    """Whether no column has shrunk far below its peak, which this also records."""
    for column in range(len(peaks)):
        magnitude = ridge.magnitude(factor, column)
        if not peaks[column] <= magnitude * _MOST_SHRINKAGE < math.inf:
            return False
        peaks[column] = max(peaks[column], magnitude)
    return True


@kernel
def _shift_leverages(
    factor: Floats,
    intercept: bool,
    leverages: Floats,
    points: Floats,
    moved: Floats,
    sign: float,
    work: Floats,
) -> float:
    """Sherman-Morrison, from the factor without `moved`. Returns the leverage of `moved`."""
    own = ridge.influence(factor, moved, intercept, work[0])
    step = sign / (1 + own)
    for i in range(len(points)):
        leverages[i] += step * ridge.value(work[0], points[i]) ** 2
    return own
