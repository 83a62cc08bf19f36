import numpy as np
import pytest

from streamconf.engine.config import parse_config
from streamconf.engine.engine import Engine
from streamconf.engine.snapshots import restore, snapshot
from streamconf.metrics.stream import StreamMetrics
from tests.engine.driving import batch, label, predict
from tests.metrics.reading import Scrape, pairs

SPLIT = '[calibration]\nmethod = "split"\nconfidence_level = [0.9, 0.5]\n'
DRIFTING = '[calibration]\nmethod = "split"\non_drift = "reset"\n'


def watched(toml=SPLIT):
    config = parse_config(toml)
    engine, metrics = Engine(config), StreamMetrics(config)
    metrics.watch(0, engine)
    return engine, metrics


def feed(engine, metrics, events):
    results = engine.process(events)
    metrics.record(0, results)
    metrics.refresh(final=True)
    return results


def shifted(seed):
    return np.random.default_rng(seed).normal(size=1600) * np.repeat([1, 30], 800)


@pytest.mark.parametrize("level", ["90", "50"])
def test_counters_equal_a_count_of_the_issued_intervals(level):
    engine, metrics = watched()
    y = np.random.default_rng(0).normal(size=900)
    columns = feed(engine, metrics, pairs(y, ["a", "b", "c"])).answers.columns
    lower, upper = columns[f"lower_{level}"], columns[f"upper_{level}"]
    bounded = np.isfinite(upper)
    outside = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    score = upper - lower + outside * 2 / (1 - int(level) / 100)

    scrape = Scrape(metrics)
    assert scrape("target_coverage_ratio", level=level) == int(level) / 100
    assert scrape("judged_total", level=level) == scrape("predictions_total") == 900
    assert scrape("covered_total", level=level) == ((lower <= y) & (y <= upper)).sum()
    assert scrape("missed_total", level=level, side="above") == (y > upper).sum()
    assert scrape("missed_total", level=level, side="below") == (y < lower).sum()
    assert scrape("unbounded_total", level=level) == (~bounded).sum() > 0
    assert scrape("width_count", level=level) == bounded.sum()
    assert scrape("width_sum", level=level) == pytest.approx((upper - lower)[bounded].sum())
    assert scrape("interval_score_sum", level=level) == pytest.approx(score[bounded].sum())
    assert scrape("warming_up_predictions_total") == 3 * 9
    assert scrape("mean_effective_sample_size") == scrape("key_labels", key="b") == 300


def test_counters_are_there_from_the_start_so_that_the_first_rise_is_seen():
    scrape = Scrape(watched()[1])
    assert scrape("judged_total", level="90") == scrape("drift_alarms_total") == 0


def test_work_that_is_not_recorded_is_not_counted():
    engine, metrics = watched()
    engine.process(pairs(np.ones(50)))
    metrics.release(0)
    metrics.refresh(final=True)
    scrape = Scrape(metrics)
    assert scrape("judged_total", level="90") == scrape("predictions_total") == scrape("keys") == 0


def test_label_health():
    engine, metrics = watched(SPLIT + "[join]\nlabel_timeout = 1000")
    events = [predict(n, time=0) for n in range(5)]
    events += [label(0, 1, time=5), label(0, 1, time=6), label(1, 1, time=600)]
    feed(engine, metrics, batch([*events, label("early", 1, time=600), predict(9, np.inf)]))
    scrape = Scrape(metrics)
    assert (scrape("pending_predictions"), scrape("waiting_labels")) == (3, 1)
    assert scrape("duplicate_labels_total") == scrape("refused_events_total") == 1
    assert scrape("label_delay_seconds_sum") == 605
    buckets = [scrape("label_delay_seconds_bucket", le=le) for le in ("1.0", "10.0", "900.0")]
    assert buckets == [0, 1, 2]

    feed(engine, metrics, batch([predict(f"later-{n}", time=5000 + n) for n in range(200)]))
    scrape = Scrape(metrics)
    assert (scrape("expired_predictions_total"), scrape("unmatched_labels_total")) == (3, 1)


def test_a_restore_inflates_no_counter():
    engine, metrics = watched(DRIFTING)
    alarms = len(feed(engine, metrics, pairs(shifted(1))).alarms)
    before = Scrape(metrics)
    assert before("drift_alarms_total") == before("recalibrations_total") == alarms > 0

    (restored,), _ = restore(snapshot([engine]), engine.config)
    metrics.release(0)
    for collector, judged in ((metrics, 1600), (StreamMetrics(engine.config), 0)):
        collector.watch(0, restored)
        feed(restored, collector, pairs([0.5], first_id=10_000 + judged))
        after = Scrape(collector)
        assert after("judged_total", level="90") == judged + 1
        assert after("recalibrations_total") == (alarms if judged else 0)
        assert after("key_drift_alarms", key="") == alarms


def test_a_recalibration_is_counted_even_if_the_partition_goes_at_once():
    engine, metrics = watched(DRIFTING)
    metrics.record(0, engine.process(pairs(shifted(2))))
    metrics.release(0)
    assert Scrape(metrics)("recalibrations_total") > 0


def test_the_worst_keys_are_shown_and_no_more():
    engine, metrics = watched(SPLIT + "[metrics]\nworst_keys = 3")
    keys, rng = [f"k{n}" for n in range(300)], np.random.default_rng(3)
    feed(engine, metrics, pairs(rng.normal(size=300 * 100), keys))
    worsening = pairs(np.arange(120) + 10.0, keys, [7, 250] * 60, first_id=10**6)
    feed(engine, metrics, worsening)
    scrape = Scrape(metrics)
    assert len(scrape.keys()) == 3
    assert scrape.keys() > {"k7", "k250"}
    assert scrape("key_coverage_ratio", key="k7", level="90") < 0.65

    metrics.release(0)
    metrics.refresh()
    assert Scrape(metrics).keys() == set()


def test_keys_stay_text_and_long_ones_stay_apart():
    engine, metrics = watched()
    odd = ['a"} 1\nstreamconf_fake 2', "back\\slash", "Zürich"]
    feed(engine, metrics, pairs(np.ones(5), [*odd, "x" * 999 + "1", "x" * 999 + "2"]))
    scrape = Scrape(metrics)
    assert not scrape.all("fake")
    assert scrape.keys() > set(odd)
    assert sorted(map(len, scrape.keys()))[-2:] == [100, 100]


def test_horizons_of_a_key_are_apart():
    engine, metrics = watched()
    feed(engine, metrics, batch([predict(1, horizon=1), predict(1, horizon=2), label(1, 0.0)]))
    assert {s.labels["horizon"] for s in Scrape(metrics).all("key_labels")} == {"1", "2"}


def test_a_refresh_reads_a_bounded_slice_and_every_key_has_its_turn(monkeypatch):
    config = parse_config(SPLIT)
    engine, metrics, read = Engine(config), StreamMetrics(config), []
    gauges = engine.task.gauges
    monkeypatch.setattr(engine.task, "gauges", lambda s: read.append(s) or gauges(s))
    monkeypatch.setattr("streamconf.metrics.stream._LEAST_REFRESH_SECONDS", 0)
    monkeypatch.setattr("streamconf.metrics.stream._REFRESH_SHARE", np.inf)
    metrics.watch(0, engine)
    keys = [str(n) for n in range(10_000)]
    for turn in range(3):
        metrics.record(0, engine.process(pairs(np.ones(10_000), keys, first_id=turn * 10_000)))
        metrics.refresh()
    assert max(map(len, read)) == 4096
    assert len(np.unique(np.concatenate(read))) == 10_000

    read.clear()
    Scrape(metrics)
    assert read == []
