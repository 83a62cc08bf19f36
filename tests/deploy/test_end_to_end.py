"""Kafka, two workers in turn, a Pushgateway and Prometheus, all real."""

import json
import math

import numpy as np
import pytest

from tests.deploy.dashboard import queries
from tests.deploy.programs import DEPLOY, eventually, get, prometheus, promtool, pushgateway, query
from tests.kafka.deployment import Deployment
from tests.kafka.fixtures import broker  # noqa: F401

ENGINE = """
[calibration]
confidence_level = [0.9, 0.5]
[metrics]
job = "pushed"
push_interval_seconds = 3600
"""
KEYS = 3


def events(first, scales):
    """Each label comes ten predictions late, and the last ten never do."""
    y = np.random.default_rng(first).normal(size=len(scales)) * scales
    for n in range(len(y)):
        time = 1.7e9 + first + n
        yield {"key": f"k{n % KEYS}", "id": str(first + n), "time": time, "y_pred": 0.0}
        if (due := n - 10) >= 0:
            yield {"key": f"k{due % KEYS}", "id": str(first + due), "time": time, "y": y[due]}


def prometheus_config(targets, gateway):
    return {
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(DEPLOY / "prometheus" / "alerts.yml")],
        "scrape_configs": [
            {
                "job_name": "scraped",
                "file_sd_configs": [{"files": [str(targets)], "refresh_interval": "1s"}],
            },
            {
                "job_name": "gateway",
                "honor_labels": True,
                "static_configs": [{"targets": [gateway.removeprefix("http://")]}],
            },
        ],
    }


@pytest.mark.kafka
def test_prometheus_sees_the_coverage_of_the_outcomes_topic(broker, tmp_path):  # noqa: F811
    targets = tmp_path / "targets.json"
    with (
        pushgateway(tmp_path) as gateway,
        prometheus(tmp_path, prometheus_config(targets, gateway)) as url,
        Deployment(broker.address, tmp_path, engine=ENGINE, outcome_topic="{group}-o") as kafka,
    ):

        def start_worker():
            worker = kafka.start("--push-gateway", gateway)
            address = f"127.0.0.1:{worker.wait_for('listening')[0]['port']}"
            targets.write_text(json.dumps([{"targets": [address]}]))
            expect(f'streamconf_ready{{job="scraped",instance="{address}"}}', 1)
            assert get(f"http://{address}/readyz") == get(f"http://{address}/livez") == "200 OK\n"
            return worker, address

        def expect(expression, value):
            def check():
                assert [v for _, v in query(url, expression)] == [pytest.approx(value, rel=1e-9)]

            eventually(check)

        def outcomes_after(sent):
            kafka.send(sent)
            kafka.drain()
            return kafka.read(kafka.settings.outcome_topic)

        def expect_totals(job, outcomes):
            for level in ("90", "50"):
                judged, covered = (
                    f'sum(last_over_time(streamconf_{name}_total{{job="{job}",level="{level}"}}[1h]))'
                    for name in ("judged", "covered")
                )
                expect(judged, len(outcomes))
                expect(f"{covered} / {judged}", np.mean([o[f"covered_{level}"] for o in outcomes]))

        worker, address = start_worker()
        outcomes = outcomes_after([b"not JSON", *events(0, np.repeat([1, 20], 1500))])
        assert len(outcomes) == 2990
        expect_totals("scraped", outcomes)
        promtool("check", "metrics", text=get(f"http://{address}/metrics"))

        panels = queries(job="scraped", level="90", window="1h", __rate_interval="1h")
        coverage = np.mean([outcome["covered_90"] for outcome in outcomes])
        expect(panels["Coverage against target", "coverage"], coverage)
        expect('streamconf_dead_letters_total{job="scraped"}', 1)
        expect('streamconf_pending_predictions{job="scraped"}', 10)
        expect('sum(streamconf_lag_messages{job="scraped"})', 0)
        alarms = kafka.read(kafka.settings.alarm_topic)
        expect('streamconf_drift_alarms_total{job="scraped"}', len(alarms))

        def every_query_has_data():
            for name, expression in panels.items():
                # An annotation has data only at the moment of its alarm.
                since = f"max_over_time(({expression})[20m:1s])"
                found = query(url, since if name[0] == "annotation" else expression)
                assert found, name
                assert all(math.isfinite(value) for _, value in found), name

        eventually(every_query_has_data)
        assert len(query(url, panels["Worst keys", "recent coverage"])) == KEYS

        # The next worker restores all that, and must count none of it again.
        assert worker.stop() == 0
        worker, _ = start_worker()
        outcomes = outcomes_after(events(10_000, np.full(600, 20)))
        assert len(outcomes) == 2990 + 590
        expect_totals("scraped", outcomes)
        assert worker.stop() == 0
        expect_totals("pushed", outcomes)
