"""Forecasts the residual, label minus prediction, by a robust Kalman filter on eight signals.

Every signal has the label's units, so the weights have none.
"""

from streamconf.kernels.forecast.averages import approach, weighted_sum
from streamconf.kernels.jit import inlined
from streamconf.kernels.views import Record, layout

COUNT = 8
LAST, FAST, SLOW, LAST_LABEL, RECENT_LABEL, LEVEL, SEASON, OFF_SEASON = range(COUNT)

CENTRE = layout(
    last_residual=float,
    fast_residual=float,
    slow_residual=float,
    last_label=float,
    recent_label=float,
    usual_prediction=float,
    weights=(float, (COUNT,)),
    covariance=(float, (COUNT, COUNT)),
    gain=(float, (COUNT,)),  # scratch space
)

_FAST_RATE = 0.125
_SLOW_RATE = 0.02
_LEVEL_SHARE = 0.3  # predictions vary far more than their errors, so this weight starts surer
_ROAM = 5.0  # and so they may be outliers only this many times farther out
_PRIOR_VARIANCE = 0.02  # of a weight
_WANDER = 1e-5  # the variance that a weight gains per label
_JOLT = 0.002  # and per tail at a drift alarm
_HUBER = 2.7  # errors beyond this many scales count less
_LEVERAGE = 1 / 200  # large signals count as noisier, so that one event cannot settle a weight
_LARGEST_ENERGY = 1e12  # beyond this an update would be mostly rounding error


@inlined
def restart(centre: Record, prediction: float, label: float) -> None:
    centre.last_residual = centre.fast_residual = centre.slow_residual = label - prediction
    centre.last_label = centre.recent_label = label
    centre.usual_prediction = prediction
    for i in range(COUNT):
        centre.weights[i] = 0.0
        for j in range(COUNT):
            centre.covariance[i, j] = _PRIOR_VARIANCE if i == j else 0.0


@inlined
def read_signals(centre: Record, prediction: float, signals: Record) -> None:
    """All but the two that `season` reads."""
    signals[LAST] = centre.last_residual
    signals[FAST] = centre.fast_residual
    signals[SLOW] = centre.slow_residual
    signals[LAST_LABEL] = centre.last_label - prediction
    signals[RECENT_LABEL] = centre.recent_label - prediction
    signals[LEVEL] = _LEVEL_SHARE * (prediction - centre.usual_prediction)


@inlined
def shift(centre: Record, signals: Record) -> float:
    return weighted_sum(centre.weights, signals, COUNT)


@inlined
def _loosen(centre: Record, variance: float) -> None:
    """The cap keeps a signal that is always zero from building up doubt without end."""
    for i in range(COUNT):
        centre.covariance[i, i] += variance * (centre.covariance[i, i] < _PRIOR_VARIANCE)


@inlined
def forget(centre: Record) -> None:
    """Let the labels so far weigh less against those to come."""
    _loosen(centre, _JOLT)


@inlined
def fit(centre: Record, signals: Record, residual: float, per_noise: float, pace: float) -> None:
    """One Kalman step, worked in units of the noise. `pace` is below 1 for late labels."""
    covariance, gain = centre.covariance, centre.gain
    for i in range(COUNT):
        gain[i] = 0.0
    doubt = energy = 0.0
    for i in range(COUNT):
        signal = signals[i] * per_noise
        energy += signal * signal
        for j in range(COUNT):
            gain[j] += covariance[i, j] * signal
    for i in range(COUNT):
        doubt += gain[i] * (signals[i] * per_noise)
    error = (residual - shift(centre, signals)) * per_noise
    if not (energy + error * error < _LARGEST_ENERGY and doubt >= 0):
        return
    noise = max(1.0, abs(error) * (1 / _HUBER)) + _LEVERAGE * energy
    trust = pace / (pace * doubt + noise)
    for i in range(COUNT):
        centre.weights[i] += trust * error * gain[i]
        for j in range(COUNT):
            covariance[i, j] -= gain[i] * gain[j] * trust
    _loosen(centre, _WANDER * pace)


@inlined
def remember(centre: Record, prediction: float, label: float, youth: float, limit: float) -> None:
    """`youth` is one over the labels so far: a young average is a plain mean."""
    residual, fast, slow = label - prediction, max(_FAST_RATE, youth), max(_SLOW_RATE, youth)
    centre.fast_residual += fast * (residual - centre.fast_residual)
    centre.slow_residual = approach(centre.slow_residual, residual, slow, limit)
    centre.recent_label += fast * (label - centre.recent_label)
    centre.usual_prediction = approach(centre.usual_prediction, prediction, slow, _ROAM * limit)
