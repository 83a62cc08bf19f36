"""Made-up events. Every call draws new ones from the same law."""

import functools

import numpy as np

RANDOM = np.random.default_rng(0)
CLASSES = np.arange(10)
FEATURES = "abcde"


def errors(count):
    return RANDOM.standard_t(5, count)


def forecasts(count):
    """Predictions and their labels."""
    y_pred = RANDOM.normal(50, 5, count)
    return y_pred, y_pred + errors(count)


def classified(count, classes=CLASSES):
    """Rows of probabilities, and labels drawn from them."""
    table = RANDOM.dirichlet([0.3] * len(classes), count)
    return table, (table.cumsum(axis=1)[:, :-1] < RANDOM.random((count, 1))).sum(axis=1)


def linear(count, features=5):
    """Rows of features, and labels that are their sum and an error."""
    table = RANDOM.normal(size=(count, features))
    return table, table.sum(axis=1) + errors(count)


def outlier_scores(count):
    """One in twenty lies far out."""
    return RANDOM.normal(size=count) + 4 * (RANDOM.random(count) < 0.05)


@functools.cache
def key_names(keys):
    """A single key is None, as for a caller who gives none."""
    return np.array([f"store-{number}" for number in range(keys)] if keys > 1 else [None], object)


def random_keys(keys, count):
    return RANDOM.choice(key_names(keys), count)
