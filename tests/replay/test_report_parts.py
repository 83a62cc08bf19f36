import numpy as np
import pytest

from streamconf import Calibrator
from streamconf.replay.report.chance import chance_range
from streamconf.replay.report.groups import Categories, Ranges
from streamconf.replay.report.timeline import LATEST_ROWS, SAMPLED_ROWS, Sample
from streamconf.replay.rows import Rows


@pytest.mark.parametrize(("centre", "scale"), [(0, 1), (40.7, 1e-3), (-1e50, 1e49), (1.7e9, 1e3)])
def test_ranges_are_tenths_in_any_units(centre, scale):
    z, ranges = np.random.default_rng(0).normal(size=100_000), Ranges()
    for part in np.array_split(np.sort(z), 7):  # so that no batch is like the whole
        ranges.add(centre + scale * part, part > np.quantile(z, 0.25))
    groups = ranges.breakdown("x", 0.9).shown
    assert sum(group.judged for group in groups) == 100_000
    assert [group.judged for group in groups] == pytest.approx([10_000] * 10, rel=0.02)
    assert [group.coverage for group in groups] == pytest.approx([0, 0, 0.5] + [1] * 7, abs=0.02)
    assert len({group.name for group in groups}) == 10


def test_few_values_are_a_group_each():
    ranges = Ranges()
    ranges.add(np.array([-0.0, 0, -2, 3, 3, np.nan, np.inf]), np.ones(7, bool))
    found = [(group.name, group.judged) for group in ranges.breakdown("x", 0.9).shown]
    assert found == [("-2", 1), ("0", 2), ("3", 2), ("unbounded", 1), ("blank", 1)]


def test_of_many_keys_only_the_one_that_is_really_short_is_called_so():
    rng, categories = np.random.default_rng(1), Categories()
    codes = rng.integers(5000, size=500_000)
    categories.add(codes, rng.random(len(codes)) < np.where(codes == 77, 0.6, 0.9))
    breakdown = categories.breakdown("key", 0.9, str)
    assert (breakdown.groups, breakdown.short, breakdown.shown[0].name) == (5000, 1, "77")


def test_a_sample_is_evenly_spread_however_it_is_batched():
    sample = Sample()
    for rows in np.split(np.arange(100_000), [1, 700, 701, 5000, 5003, 60_001]):
        sample.add(Rows(row=rows), np.arange(len(rows)))
    assert sample.spread["row"].tolist() == list(range(0, 100_000, sample.stride))
    assert SAMPLED_ROWS / 2 <= sample.spread.size <= SAMPLED_ROWS
    assert sample.latest["row"].tolist() == list(range(100_000 - LATEST_ROWS, 100_000))


@pytest.mark.statistical
@pytest.mark.parametrize("method", ["split", "aci", "auto"])
def test_the_range_of_chance_is_conservative_with_prompt_labels(method):
    y = np.random.default_rng(2).normal(size=505_000)
    lower, upper = Calibrator(method=method).run(np.zeros(len(y)), y)
    coverage = ((lower <= y) & (y <= upper))[5000:].reshape(-1, 500).mean(axis=1)
    low, high = chance_range(500, 0.9)
    assert ((coverage < low) | (coverage > high)).mean() <= 0.01
