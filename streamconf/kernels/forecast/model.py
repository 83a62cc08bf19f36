"""One key's forecaster: sets a ticket's centre, scale and limits, and learns from its label."""

import math

from streamconf.kernels.forecast import centre, extremes, season, size
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.state import LARGEST_VALUE
from streamconf.kernels.views import Floats, Record, layout

MODEL = layout(
    labels=int,  # learnt from since the last restart
    born=int,  # the first prediction after it
    newest=int,  # the latest prediction that has had its label
    repeats=int,  # events in a row that were the same as the one before
    wild=float,  # a leaky count of errors far above the typical one
    tame=int,  # changes in a row far below it
    centre=centre.CENTRE,
    size=size.SIZE,
    season=season.SEASON,
    top=extremes.EXTREME,
    bottom=extremes.EXTREME,  # of the negated labels
)

# What a ticket carries for the model.
CLUES = layout(
    signals=(float, (centre.COUNT,)),
    guesses=(float, (size.COUNT,)),
    distances=(float, (size.DISTANCES,)),
    typical=float,
)

WILD = 1e4  # times the typical error

_WILD_LEAK = 0.99
_MOST_WILD = 3.5
_MOST_TAME = 16
_MOST_REPEATS = 200
_GROWTH_ALLOWED = 1.5
_STEADY_SHARE = 0.15  # of the slow error in the noise that the centre assumes
_LARGEST_STAKE = 1.5
_EAGER_LABELS = 300
_SCORE_SHARE = 0.5  # of the scale's loss; the rest is the Laplace likelihood, which is less noisy
_LARGEST_SHORTFALL = 3.0  # scales


@inlined
def shift(heap: Floats, model: Record, ticket: Record) -> float:
    """The expected residual."""
    signals, prediction = ticket.clues.signals, ticket.prediction
    centre.read_signals(model.centre, prediction, signals)
    usual = season.usual_label(heap, model.season, ticket.serial, prediction)
    signals[centre.SEASON], signals[centre.OFF_SEASON] = usual - prediction, model.season.deviation
    expected = centre.shift(model.centre, signals)
    return expected if abs(expected) < LARGEST_VALUE else 0.0


@inlined
def _read_distances(model: Record, ticket: Record) -> None:
    distances = ticket.clues.distances
    distances[size.HEIGHT] = max(ticket.high + model.bottom.value, 0.0)
    distances[size.DEPTH] = max(model.top.value - ticket.high, 0.0)
    distances[size.JUMP] = abs(ticket.prediction - model.centre.last_label)


@inlined
def scale(model: Record, ticket: Record, moved_by: float) -> float:
    """The expected size of the error about the centre; zero until there has been one."""
    _read_distances(model, ticket)
    size.read_guesses(model.size, moved_by, ticket.clues.distances, ticket.clues.guesses)
    return size.mix(model.size, ticket.clues.guesses)


@inlined
def limits(model: Record, ticket: Record, age: int) -> tuple[float, float]:
    if model.labels < age:
        return -math.inf, math.inf
    typical = size.typical(model.size)
    floor = 0.0 - extremes.limit(model.bottom, -ticket.prediction, -ticket.high, typical, age)
    return floor, extremes.limit(model.top, ticket.prediction, ticket.high, typical, age)


@inlined
def growth(model: Record, ticket: Record) -> float:
    """How far errors have grown while the ticket waited, beyond what chance would do."""
    now, allowed = size.typical(model.size), _GROWTH_ALLOWED * ticket.clues.typical
    return now / allowed if now > allowed > 0 else 1.0


@kernel
def restart(model: Record, ticket: Record, error: float, next_serial: int) -> None:
    model.labels, model.born, model.newest = 1, next_serial, ticket.serial
    model.repeats, model.wild, model.tame = 0, 0.0, 0
    centre.restart(model.centre, ticket.prediction, ticket.label)
    size.restart(model.size, error)
    season.restart(model.season)
    extremes.restart(model.top, ticket.label)
    extremes.restart(model.bottom, -ticket.label)


@inlined
def admits(model: Record, ticket: Record, error: float, unit: float) -> bool:
    """Whether to learn from a label: not from a glitch, nor from a sensor that is stuck."""
    last, typical = model.centre, size.typical(model.size)
    change = abs(ticket.label - ticket.prediction - last.last_residual)
    if change > 0:
        model.tame = model.tame + 1 if change * WILD < typical * unit else 0
    model.repeats = model.repeats + 1 if change == 0 and ticket.label == last.last_label else 0
    is_wild = error > WILD * typical
    model.wild = _WILD_LEAK * model.wild + is_wild
    return bool(not is_wild and model.repeats < _MOST_REPEATS)


@inlined
def is_lost(model: Record) -> bool:
    """Errors are of another order than the model knows, or it knows none."""
    return bool(model.wild > _MOST_WILD or model.tame >= _MOST_TAME or not model.size.slow > 0)


@inlined
def fit_centre(model: Record, ticket: Record, unit: float, pace: float) -> None:
    noise = ticket.scale + _STEADY_SHARE * (model.size.slow * unit - ticket.scale)
    residual = ticket.label - ticket.prediction
    centre.fit(model.centre, ticket.clues.signals, residual, 1 / noise, pace)


@inlined
def fit_size(model: Record, ticket: Record, slope: float, pace: float) -> None:
    """`slope` is what the intervals' score would gain from a larger scale; NaN if unknown."""
    shortfall = min(abs(ticket.score) - 1, _LARGEST_SHORTFALL)
    shortfall = shortfall if math.isnan(slope) else shortfall + _SCORE_SHARE * (slope - shortfall)
    stake = min(
        math.sqrt(ticket.scale / model.size.slow), _LARGEST_STAKE
    )  # wide intervals cost more
    eagerness = 1 + _EAGER_LABELS / (_EAGER_LABELS + model.labels)
    size.fit(model.size, ticket.clues.guesses, shortfall * stake * eagerness * pace / ticket.scale)


@inlined
def remember(heap: Floats, model: Record, ticket: Record, error: float, unit: float) -> None:
    label, residual = ticket.label, ticket.label - ticket.prediction
    model.labels += 1
    if ticket.serial < model.born:  # its distances were from labels that are forgotten, or none
        _read_distances(model, ticket)
    youth, typical = 1 / model.labels, size.typical(model.size) * unit
    season.remember(heap, model.season, ticket.serial, label, size.OUTLIER * typical)
    if season.correlate(heap, model.season, ticket.serial, residual - model.centre.last_residual):
        season.search(heap, model.season, label, typical)
    centre.remember(model.centre, ticket.prediction, label, youth, size.OUTLIER * typical)
    size.remember(model.size, error, ticket.clues.distances, youth)
    extremes.remember(model.top, label)
    extremes.remember(model.bottom, -label)
    if ticket.serial >= model.newest:
        model.newest = ticket.serial
        model.centre.last_label, model.centre.last_residual = label, residual
