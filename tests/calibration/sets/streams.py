"""Simulated classifiers, and a plain loop to drive a set calibrator with."""

import collections

import numpy as np


def calibrated(size, classes=4, seed=0, concentration=0.5):
    """Probabilities, and labels drawn from them."""
    random = np.random.default_rng(seed)
    probabilities = random.dirichlet([concentration] * classes, size)
    labels = (probabilities.cumsum(axis=1) < random.random((size, 1))).sum(axis=1)
    return probabilities, np.minimum(labels, classes - 1)


def one_by_one(calibrator, probabilities, labels, delay=0, keys=None):
    """The set issued for each event."""
    sets, waiting = [], collections.deque()
    for event, (row, label) in enumerate(zip(probabilities, labels, strict=True)):
        sets.append(calibrator.predict(row, None if keys is None else keys[event]))
        waiting.append((sets[-1], label))
        if len(waiting) > delay:
            issued, label = waiting.popleft()
            if label is not None:
                calibrator.update(issued, label)
    return sets


def coverage(sets, labels):
    return np.mean([label in issued for issued, label in zip(sets, labels, strict=True)])
