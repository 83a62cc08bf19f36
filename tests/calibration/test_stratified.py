import math

import numpy as np
import pytest

from streamconf import InputError, SettingError, StratifiedCoverage


def test_bins_are_closed_above_and_missing_values_are_a_stratum():
    metric = StratifiedCoverage(edges=[0, 10])
    assert math.isnan(metric.get())
    metric.update_many(np.array([1, 0, 1, 1, 0]), np.array([0, 10, 5, math.inf, math.nan]))
    metric.update(True, -math.inf)
    assert metric.strata() == [
        (None, 1, 0),
        ((0, 10), 2, 0.5),
        ((-math.inf, 0), 2, 1),
        ((10, math.inf), 1, 1),
    ]
    assert metric.get() == 0


@pytest.mark.parametrize(
    ("covered", "values"),
    [([1, 0], [1]), ([1, math.nan], [1, 1]), ([1, 1], [1, []]), ([1] * 10_001, range(10_001))],
)
def test_bad_input_changes_nothing(covered, values):
    metric = StratifiedCoverage()
    with pytest.raises(InputError):
        metric.update_many(covered, values)
    assert metric.strata() == []


def test_edges_must_rise():
    with pytest.raises(SettingError, match="rising"):
        StratifiedCoverage([2, 1])
