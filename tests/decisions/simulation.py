"""Compares the means of seeded simulations with their expected values."""

import numpy as np


def assert_near(values, expected, rounding=0.005):
    """Within four standard errors of a figure that is itself rounded."""
    mean, error = np.mean(values), np.std(values) / np.sqrt(len(values))
    assert abs(mean - expected) <= 4 * error + rounding, f"{mean:.4f} +- {error:.4f}"


def assert_at_most(values, limit):
    mean, error = np.mean(values), np.std(values) / np.sqrt(len(values))
    assert mean <= limit + 3 * error, f"{mean:.4f} +- {error:.4f}"


def false_share_and_power(flags, truth):
    return (flags & ~truth).sum() / max(flags.sum(), 1), (flags & truth).sum() / max(truth.sum(), 1)
