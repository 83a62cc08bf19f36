"""The definitions, by brute force: every fit is made from scratch, and every label tried alone."""

import math
from fractions import Fraction

import numpy as np

from streamconf.kernels.refit.roles import HALVES, SCORED, TRAINED, write_roles


def linear_stream(seed, size, features=3):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(size, features))
    return x, x @ rng.normal(size=features) + 2 + rng.normal(size=size)


def taught(model, x, y):
    for features, label in zip(x, y, strict=True):
        model.learn(features, label)
    return model


def by_slot(values, window):
    """The latest values, as a ring holds them."""
    kept = values[-window:]
    return np.roll(kept, len(values) % window, axis=0) if len(values) > window else kept


def ridge(x, y, penalty=1.0):
    centre, mean, features = x.mean(axis=0), y.mean(), x.shape[1]
    design = np.vstack([x - centre, math.sqrt(penalty) * np.eye(features)])
    scales = np.linalg.norm(design, axis=0)
    weights = np.linalg.lstsq(design / scales, np.r_[y - mean, np.zeros(features)])[0] / scales
    return lambda query: (query - centre) @ weights + mean


def miss(level):
    return 1 - Fraction(str(level))


def full_accepts(x, y, query, level, label):
    x, y = np.vstack([x, query]), np.append(y, label)
    errors = np.abs(y - ridge(x, y)(x))
    return Fraction(int((errors >= errors[-1]).sum()), len(y)) > miss(level)


def left_out(x, y, query, folds):
    centres, errors = np.empty((2, len(y)))
    for fold in range(min(folds, len(y))):
        out = np.arange(len(y)) % folds == fold
        fit = ridge(x[~out], y[~out])
        centres[out], errors[out] = fit(query), np.abs(y[out] - fit(x[out]))
    return centres, errors


def ranked_bounds(method, x, y, query, level):
    centres, errors = left_out(x, y, query, 5 if method == "cv+" else len(y))
    j = math.floor((len(y) + 1) * miss(level))
    low, high = {
        "jackknife": (ridge(x, y)(query),) * 2,
        "jackknife_minmax": (centres.min(), centres.max()),
    }.get(method, (centres, centres))
    return (sorted(low - errors)[j - 1], sorted(high + errors)[-j]) if j else (-math.inf, math.inf)


def split_fits(x, y, query, splits=10, seed=0):
    for split in range(splits):
        write_roles((HALVES, splits, seed), split, roles := np.empty(len(y), np.uint8))
        fit = ridge(x[roles == TRAINED], y[roles == TRAINED])
        yield fit(query), np.abs(y - fit(x))[roles == SCORED]


def acceptor(method, x, y, query, level):
    """Whether a method that is defined by p-values accepts a label."""
    alpha = miss(level)
    if method == "full":
        return lambda label: full_accepts(x, y, query, level, label)
    fits = [left_out(x, y, query, 5)] if method == "cross" else list(split_fits(x, y, query))

    def accepts(label):
        p = [Fraction(1 + int((e >= abs(label - c)).sum()), 1 + len(e)) for c, e in fits]
        if method == "cross":
            return p[0] > alpha
        if method == "multi_split_mean":
            return 2 * sum(p) / len(p) > alpha
        if method == "multi_split_vote":
            return 2 * sum(value > alpha / 2 for value in p) > len(p)
        mean = np.mean([math.tan(math.pi * (0.5 - value)) for value in p])
        return 1 in p or 0.5 - math.atan(mean) / math.pi > alpha + 1e-12

    return accepts


def assert_is_hull(interval, accepts):
    lower, upper, _ = interval
    for bound, outwards in ((lower, -1), (upper, 1)):
        if math.isinf(bound):
            assert accepts(outwards * 1e9)
        else:
            step = outwards * 1e-7 * (1 + abs(bound))
            assert accepts(bound - step)
            assert not any(accepts(bound + step * far) for far in np.geomspace(1, 1e11, 12))
