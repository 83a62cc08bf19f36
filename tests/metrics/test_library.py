import threading

import numpy as np
import pytest
from prometheus_client import CollectorRegistry

from streamconf import Calibrator, InputError, SettingError
from streamconf.metrics import CalibratorCollector
from tests.metrics.reading import Scrape

LEVELS = (0.9, 0.5, 0.8)


def test_events_and_arrays_give_the_counts_of_a_plain_loop():
    rng = np.random.default_rng(0)
    y_pred, keys = rng.normal(size=5000), rng.choice(["a", "b"], 5000).tolist()
    y = np.where(rng.random(5000) < 0.1, np.nan, y_pred + rng.normal(size=5000))
    one, many = (Calibrator(LEVELS, "split", score="signed") for _ in range(2))
    by_event, by_array = CalibratorCollector(one), CalibratorCollector(many)
    covered = dict.fromkeys(LEVELS, 0)
    for prediction, label, key in zip(y_pred, y, keys, strict=True):
        issued = one.predict(prediction, key)
        if not np.isnan(label):
            one.update(issued, label)
            by_event.record(issued, label)
            for level in LEVELS:
                covered[level] += label in issued.at(level)
    by_array.record_many(y_pred, y, *many.run(y_pred, y, key=keys), key=keys)

    scrape = Scrape(by_event)
    assert sorted(map(repr, scrape.samples)) == sorted(map(repr, Scrape(by_array).samples))
    assert scrape("judged_total", level="50") == np.isfinite(y).sum()
    assert {level: scrape("covered_total", level=f"{level * 100:g}") for level in LEVELS} == covered
    assert scrape.keys() == {"a", "b"}


def test_alarms_from_before_the_collector_are_not_counted():
    calibrator, rng = Calibrator(method="split", on_drift="reset"), np.random.default_rng(1)
    calibrator.run(np.zeros(3000), rng.normal(size=3000) * np.repeat([1, 30], 1500))
    earlier, collector = len(calibrator.alarms), CalibratorCollector(calibrator)
    y = rng.normal(size=3000) * np.repeat([30, 1000], 1500)
    collector.record_many(np.zeros(3000), y, *calibrator.run(np.zeros(3000), y))
    assert 0 < earlier < len(calibrator.alarms)
    assert Scrape(collector)("drift_alarms_total") == len(calibrator.alarms) - earlier


def test_nothing_is_lost_while_another_thread_scrapes():
    calibrator = Calibrator(method="split")
    collector = CalibratorCollector(calibrator)

    def work():
        for n in range(10_000):
            collector.record(calibrator.predict(0.0, n % 700), 1.0)

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for _ in range(20):
        collector.collect()
    for thread in threads:
        thread.join()
    assert Scrape(collector)("judged_total") == 20_000


def test_keys_that_are_spelt_alike_make_one_series():
    calibrator = Calibrator(method="split")
    collector = CalibratorCollector(calibrator)
    for key in (1, "1"):
        collector.record(calibrator.predict(0.0, key), 1.0)
    assert len(Scrape(collector).all("key_labels")) == 1


def test_bad_input_is_refused_and_counts_for_nothing():
    calibrator = Calibrator(method="split")
    collector, issued = CalibratorCollector(calibrator), calibrator.predict(0.0)
    foreign = Calibrator(0.5, "split").predict(0.0)
    for pair in ((issued, np.nan), (issued, "7"), (issued, None), (foreign, 1), (None, 1)):
        with pytest.raises(InputError):
            collector.record(*pair)
    with pytest.raises(InputError, match="upper"):
        collector.record_many([0], [1], [0], [1, 2])
    with pytest.raises(InputError, match="key"):
        collector.record_many([0], [1], [0], [1], key="never seen")
    assert Scrape(collector)("judged_total") == 0


def test_two_calibrators_in_a_registry_need_two_namespaces():
    registry, calibrator = CollectorRegistry(), Calibrator(method="split")
    registry.register(CalibratorCollector(calibrator))
    registry.register(CalibratorCollector(calibrator, namespace="prices"))
    assert registry.get_sample_value("prices_judged_total", {"level": "90"}) == 0
    with pytest.raises(ValueError, match="Duplicated"):
        registry.register(CalibratorCollector(calibrator))
    with pytest.raises(SettingError, match="namespace"):
        CalibratorCollector(calibrator, namespace="a b")
