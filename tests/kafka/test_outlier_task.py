"""The task "outliers" through a real broker, with its metrics."""

import numpy as np
import pytest

from streamconf.decisions import OutlierDetector
from tests.kafka.deployment import Deployment
from tests.kafka.test_worker import scrape


@pytest.mark.kafka
def test_workers_flag_as_the_library_does_across_a_restart(broker, tmp_path):
    scores = np.random.default_rng(0).normal(size=600)
    scores[205::20] += 6
    events = [{"id": str(n), "key": "pump", "score": s} for n, s in enumerate(scores.tolist())]
    config = 'task = "outliers"\n[outliers]\nreference_size = 200'
    with Deployment(broker.address, tmp_path, engine=config) as deployment:
        for part in (events[:333], events[333:]):
            worker = deployment.start()
            deployment.send(part)
            deployment.drain()
            metrics = scrape(worker)
            assert worker.stop() == 0
        answers = deployment.read(deployment.settings.output_topic)

    expected = OutlierDetector(scores[:200]).run(scores[200:])
    assert [answer["status"] for answer in answers] == ["warming_up"] * 200 + ["ok"] * 400
    assert [answer["flag"] for answer in answers[200:]] == expected.flag.tolist()
    assert [answer["p_value"] for answer in answers] == [None] * 200 + expected.p_value.tolist()
    assert f"streamconf_flagged_total {expected.flag[133:].sum()}.0" in metrics
    assert "streamconf_blind_total 0.0" in metrics
    assert expected.flag.sum() >= 20
