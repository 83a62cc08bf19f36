"""The limits of docs/limits.md, tried at the figure that the page gives and just past it."""

import math
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from river import time_series
from sklearn.linear_model import LogisticRegression, Ridge

import streamconf
from streamconf import Calibrator, InputError, SetCalibrator, SettingError, decisions, drift
from streamconf.engine.config import Config, parse_config
from streamconf.kafka.encode import Encoder
from streamconf.kafka.layout import Layout
from streamconf.learners import refit
from streamconf.replay.scenarios import simulate
from tests.kafka.messages import GET, Message
from tests.kafka.test_messages import Bench, nested

PAGE = (Path(__file__).parents[1] / "docs" / "limits.md").read_text()


def row(start):
    """The cells, after the first, of the page's row that starts so."""
    [line] = [line for line in PAGE.splitlines() if line.startswith(f"| {start}")]
    return [cell.strip() for cell in line.strip("|").split("|")[1:]]


def send(message, toml=""):
    for reason in Bench(toml).feed(message)[1]:
        raise InputError(reason)


def send_features(features):
    send({"id": 1, "features": features}, 'learner.model = "mean"')


def padded(size):
    return b'{"id": 1, "y_pred": 1}'.ljust(size)


def grid(size):
    return np.linspace(0, 1, size)


def forecast(horizon):
    streamconf.ConformalForecaster(time_series.HoltWinters(alpha=0.3), horizon=horizon)


COUNTS = [
    ("Characters in a key", 1024, lambda n: Calibrator().predict(0, key="k" * n)),
    ("Characters in a key", 1024, lambda n: SetCalibrator().predict({"c" * n: 1.0})),
    ("Characters in a key", 1024, lambda n: send({"id": "i" * n, "y_pred": 0})),
    ("Parts of a key", 16, lambda n: Calibrator().predict(0, key=(0,) * n)),
    ("Horizon", 10_000, lambda n: send({"id": 1, "y_pred": 0, "horizon": n})),
    ("Horizon", 10_000, forecast),
    ("Features of an event", 10_000, lambda n: send_features(dict.fromkeys(range(n), 0))),
    ("Nesting", 100, lambda n: send(nested(n))),
    ("Classes |", 10_000, lambda n: SetCalibrator().predict(dict.fromkeys(range(n), 1 / n))),
    ("Classes |", 100_000, lambda n: SetCalibrator(max_classes=n)),
    ("Scores in a window", 10**7, lambda n: Calibrator(window=n)),
    ("Confidence levels", 100, lambda n: Calibrator(grid(n + 2)[1:-1].tolist())),
    ("Labels of a key", 10**6, lambda n: drift.Drift(max_held=n)),
    ("Keys that [metrics]", 500, lambda n: parse_config(f"metrics.worst_keys = {n}")),
    ("Features for", 256, lambda n: refit.ConformalRidge().predict([0] * n)),
    ("Points in their", 100_000, lambda n: refit.ConformalRidge(window=n)),
    ("Points in a jack", 2000, lambda n: refit.RefitRegressor(Ridge(), 0.9, "jackknife", window=n)),
    ("`folds`", 100, lambda n: refit.ConformalRidge(method="cv+", folds=n)),
    ("`folds`", 100, lambda n: refit.ConformalRidge(method="multi_split_mean", splits=n)),
    ("Labels in the", 10_000, lambda n: refit.RefitRegressor(Ridge(), 0.9, "full", grid=grid(n))),
    ("Classes of", 1000, lambda n: refit.RefitClassifier(LogisticRegression(), classes=range(n))),
    ("Strata", 10_000, lambda n: streamconf.StratifiedCoverage().update_many([True] * n, range(n))),
    ("Margins", 10_000, lambda n: decisions.MissedLabels(grid=grid(n))),
    ("`edges`", 100_000, lambda n: decisions.PrivateThreshold((0, 1), edges=n)),
    ("Outcomes that wait", 10**8, lambda n: decisions.SurvivalCalibrator(30, max_waiting=n)),
    ("`horizon`", 10**9, lambda n: decisions.OutlierDetector(grid(2000), horizon=n)),
    ("Labels in `plan`", 10**6, lambda n: drift.coverage_range(99, n, 0.9, "growing")),
    ("`n` or `m`", 100_000, lambda n: drift.histogram_probability(n, 1)),
    ("`delay`", 2**31 - 2, lambda n: Calibrator().run([0], [1], n)),
    ("`n`, `m`", 10**6, lambda n: drift.dirichlet_ranks(n, 1)),
    ("Partitions", 1000, lambda n: parse_config(f"replay.partitions = {n}")),
]


@pytest.mark.parametrize(("what", "limit", "attempt"), COUNTS, ids=[case[0] for case in COUNTS])
def test_a_count_is_taken_at_its_limit_and_refused_past_it(what, limit, attempt):
    assert f"{limit:,}" in re.findall(r"\d[\d,]*\d", " ".join(row(what)))
    attempt(limit)
    with pytest.raises((InputError, SettingError)):
        attempt(limit + 1)


@pytest.mark.parametrize(
    ("limit", "attempt"),
    [
        (1e150, lambda x: Calibrator().predict(x)),
        (1e150, lambda x: Calibrator().run([0], [x])),
        (1e150, lambda x: Calibrator(method="split", score="normalized").predict(0, scale=x)),
        (1e100, lambda x: Calibrator().predict(0, weight=x)),
        (1e100, lambda x: send_features({"x": x})),
    ],
)
def test_a_number_is_taken_at_its_limit_and_refused_past_it(limit, attempt):
    attempt(limit)
    with pytest.raises(InputError, match=rf"1e\+{math.log10(limit):.0f}; got"):
        attempt(2 * limit)


def test_the_size_of_a_message():
    send(padded(256 << 10))
    with pytest.raises(InputError, match="max_message_bytes"):
        send(padded((256 << 10) + 1))
    send(padded(512 << 10), f"kafka.max_message_bytes = {512 << 10}")
    with pytest.raises(SettingError, match="max_message_bytes"):
        parse_config(f"kafka.max_message_bytes = {(512 << 10) + 1}")


@pytest.mark.parametrize(
    ("what", "attempt"),
    [
        ("Those margins", lambda: decisions.RiskController(decisions.MissedLabels(), window=10**7)),
        ("Scores and labels", lambda: drift.coverage_range(25_001, 25_000, 0.9, "sliding")),
        ("Scores that `plan`", lambda: drift.scores_needed(0.9, 1e-9)),
        ("Rows of", lambda: simulate("calm", rows=20_000_001, seed=0)),
    ],
)
def test_a_refusal_names_the_limit_where_trying_it_would_be_slow(what, attempt):
    with pytest.raises(SettingError, match=row(what)[0]):
        attempt()


def test_the_defaults_are_those_on_the_page():
    config = Config()
    defaults = {
        "Keys, each": config.calibration.max_keys,
        "Classes |": config.classification.max_classes,
        "Predictions that wait for a label |": config.join.max_pending,
        "Labels that wait for a prediction | 1": config.join.max_early,
        "Finished ids": config.join.max_finished,
        "Labels of a key": drift.Drift().max_held,
        "Keys that [metrics]": config.metrics.worst_keys,
    }
    assert {what: row(what)[0] for what in defaults} == {w: f"{n:,}" for w, n in defaults.items()}


def test_only_the_latest_alarms_are_kept():
    calibrator = Calibrator(drift=drift.Drift(run_length=2, spacing=0), on_drift="report")
    calibrator.run(np.zeros(50_000), np.random.default_rng(0).normal(size=50_000))
    assert len(calibrator.alarms) == 1000
    assert calibrator.alarms[-1].serial > 49_000


def test_a_copy_is_refused_only_among_the_latest_predictions():
    calibrator = Calibrator(method="split")
    issued = calibrator.predict(0)
    copy = streamconf.Issued.from_bytes(issued.to_bytes())
    calibrator.update(issued, 1)
    calibrator.run(np.zeros(262_143), np.full(262_143, np.nan))
    with pytest.raises(InputError, match="already"):
        calibrator.update(copy, 1)
    calibrator.predict(0)
    with pytest.raises(InputError, match="already"):
        calibrator.update(issued, 1)
    calibrator.update(copy, 1)


def test_a_dead_letters_reason_is_cut():
    config = Config()
    layout = Layout(None, *[dict.fromkeys(config.kafka.topics, 1)] * 2)
    letter = Encoder(config, layout, 0).dead_letter(GET, Message(), "x" * 5000)
    assert len(dict(letter.headers)["streamconf.reason"]) == 1000


def test_a_number_of_any_length_in_a_config_is_refused():
    with pytest.raises(SettingError, match="not valid TOML"):
        parse_config("join.max_pending = " + "9" * 5000)


def peak_bytes(work):
    work()  # so that compiling is not counted
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_high_limits_cost_no_memory_by_themselves():
    toml = "calibration = { window = 10_000_000, max_keys = 2_000_000_000 }\n"
    toml += "\n".join(f"join.max_{name} = 500_000_000" for name in ("pending", "early", "finished"))
    assert peak_bytes(lambda: Bench(toml).feed({"id": 1, "y_pred": 0}, {"id": 1, "y": 1})) < 2e6


@pytest.mark.parametrize("field", ["type", "unknown"])
def test_a_field_that_is_not_used_is_not_built(field):
    message = b'{"id": 1, "y_pred": 0, "%s": [%s]}' % (field.encode(), b",".join([b"{}"] * 2000))
    bench = Bench()
    assert peak_bytes(lambda: bench.decode(*[message] * 20)) < 2 * 20 * len(message)
