"""Runs `promtool test rules` on simulated counters, with a sample a minute."""

import json

import numpy as np
import pytest
import yaml

from tests.deploy.programs import DEPLOY, promtool

RULES = DEPLOY / "prometheus" / "alerts.yml"
HOUR = 60


def series(name, values, job="streamconf", **labels):
    named = ",".join(f'{k}="{v}"' for k, v in ({"job": job, "instance": "a"} | labels).items())
    return {"series": f"streamconf_{name}{{{named}}}", "values": " ".join(map(str, values))}


def stream(labels, coverage, target=0.9, seed=0, restart_at=None, **where):
    """`labels` and `coverage` are by the minute."""
    labels = np.asarray(labels, np.int64)
    covered = np.random.default_rng(seed).binomial(labels, coverage)

    def counter(steps):
        values = np.cumsum(steps)
        if restart_at:
            values[restart_at:] -= values[restart_at - 1]
        return values

    level = {"level": f"{100 * target:g}", **where}
    return [
        series("judged_total", counter(labels), **level),
        series("covered_total", counter(covered), **level),
        series("target_coverage_ratio", [target] * len(labels), **level),
        series("predictions_total", counter(np.full(len(labels), 10)), **where),
    ]


@pytest.fixture
def check(tmp_path):
    """Takes the minutes at which each named alert must be firing; no other may have fired yet."""

    def run(inputs, quiet_until, every=1, **firing):
        ever = 'count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1w]))'
        looks = [{"expr": ever, "eval_time": f"{quiet_until}m", "exp_samples": []}]
        for alert, minute in firing.items():
            looks.append(
                {
                    "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": f"{minute}m",
                    "exp_samples": [{"labels": f'{{alertname="Streamconf{alert}"}}', "value": 1}],
                }
            )
        groups = [group["name"] for group in yaml.safe_load(RULES.read_text())["groups"]]
        tests = [{"interval": "1m", "input_series": inputs, "promql_expr_test": looks}]
        suite = {"rule_files": [str(RULES)], "group_eval_order": groups, "tests": tests}
        suite["evaluation_interval"] = f"{every}m"
        (tmp_path / "suite.yml").write_text(json.dumps(suite))
        promtool("test", "rules", tmp_path / "suite.yml")

    return run


def test_promtool_passes_the_config_and_its_rules():
    promtool("check", "config", DEPLOY / "prometheus" / "prometheus.yml")
    promtool("test", "rules", DEPLOY / "prometheus" / "alerts_test.yml")


def test_every_alert_has_a_runbook_entry():
    manual = (DEPLOY.parent / "docs" / "operations.md").read_text()
    rules = [
        rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]
    alerts = [rule for rule in rules if "alert" in rule]
    assert alerts
    for rule in alerts:
        assert f"\n### {rule['alert']}\n" in manual
        assert rule["annotations"]["runbook"] == f"docs/operations.md#{rule['alert'].lower()}"


def test_sampling_noise_is_quiet_at_any_rate_and_level(check):
    inputs, rng = [], np.random.default_rng(0)
    for seed, (rate, target) in enumerate(
        (rate, target) for rate in (0.2, 2, 50, 100_000) for target in (0.5, 0.9, 0.99)
    ):
        labels = rng.poisson(rate, 12 * HOUR)
        inputs += stream(labels, target, target, seed, restart_at=400, job=f"j{seed}")
    check(inputs, quiet_until=12 * HOUR - 1, every=5)


def test_the_same_coverage_alerts_only_with_enough_labels(check):
    minutes = np.arange(3 * HOUR)
    rarely = series("judged_total", minutes // 15, level="90")
    a_quarter_missed = series("covered_total", minutes // 15 - minutes // 60, level="90")
    check([rarely, a_quarter_missed, stream([0] * 180, 1)[2]], quiet_until=179)
    check(stream([100] * 180, 0.75), quiet_until=4, UnderCoverage=15)


@pytest.mark.parametrize(
    ("rate", "target", "dropped", "within"),
    [(1000, 0.9, 0.8, 25), (1000, 0.99, 0.97, 25), (20, 0.9, 0.8, 65), (1, 0.9, 0.6, 240)],
)
def test_a_real_drop_fires(check, rate, target, dropped, within):
    coverage = np.repeat([target, dropped], [2 * HOUR, within + 1])
    inputs = stream([rate] * len(coverage), coverage, target, restart_at=2 * HOUR + 5)
    check(inputs, quiet_until=2 * HOUR, UnderCoverage=2 * HOUR + within)


def test_a_replay_alerts_nobody(check):
    check(stream([100] * HOUR, 0.5, job="streamconf-replay"), quiet_until=HOUR - 1)


def test_steady_labels_that_stop(check):
    inputs = stream(np.repeat([5, 0], [5 * HOUR, 2 * HOUR]), 0.9)
    check(inputs, quiet_until=6 * HOUR, LabelsStopped=6 * HOUR + 20)


def test_a_daily_batch_is_quiet_until_one_is_missing(check):
    labels = np.zeros(52 * HOUR)
    labels[50:70] = labels[24 * HOUR + 50 : 24 * HOUR + 70] = 100
    check(stream(labels, 0.9), quiet_until=50 * HOUR, every=5, NoLabelsForADay=52 * HOUR - 1)


def test_dead_letters(check):
    check([series("dead_letters_total", [0] * 30 + [1] * 5)], quiet_until=29, DeadLetters=31)
    check([series("dead_letters_total", ["_"] * 30 + [4] * 5)], quiet_until=29, DeadLetters=31)


def test_lag_is_measured_in_time(check):
    flow = [series(name, 60_000 * np.arange(60)) for name in ("predictions_total", "labels_total")]
    lag = series("lag_messages", [50_000] * 30 + [500_000] * 30, topic="t", partition="0")
    check([*flow, lag], quiet_until=39, Lag=41)


@pytest.mark.parametrize("then", [["stale"], [0] * 20])
def test_no_worker_is_ready(check, then):
    first, second = (
        series("ready", [1] * 5 + ["stale"]),
        series("ready", [1] * 30 + then, instance="b"),
    )
    check([first, second], quiet_until=39, NoWorkerReady=41)
