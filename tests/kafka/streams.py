"""A seeded stream of events, and what the engine makes of it with no Kafka in between."""

import heapq
import math
import random
from collections import Counter

from streamconf.engine.engine import Engine
from tests.engine import driving


def stream(predictions, keys=20, seed=0, start=0):
    """Each prediction's label follows it by up to 50 others."""
    rng, due = random.Random(seed), []
    for number in range(start, start + predictions):
        key, y_pred = f"store-{rng.randrange(keys)}", rng.uniform(0, 100)
        yield {"key": key, "id": number, "y_pred": y_pred}
        heapq.heappush(due, (number + rng.randrange(50), number, key, rng.gauss(y_pred, 3)))
        while due and (due[0][0] <= number or number == start + predictions - 1):
            _, labelled, key, y = heapq.heappop(due)
            yield {"key": key, "id": labelled, "y": y}


def offline_intervals(engine, events):
    """The outputs that the worker owes for one partition's events."""
    rows = [
        driving.label(event["id"], event["y"], event["key"])
        if "y" in event
        else driving.predict(event["id"], event["y_pred"], event["key"])
        for event in events
    ]
    results = engine.process(driving.batch(rows))
    return [
        {"key": events[row]["key"], "id": events[row]["id"]}
        | {"status": engine.task.statuses[results.answers.status[place]]}
        | {
            name: float(column[place]) if math.isfinite(column[place]) else None
            for name, column in results.answers.columns.items()
        }
        for place, row in enumerate(results.events)
    ]


def assert_exactly_once(deployment, events, engines=None):
    """Every interval once, equal to the offline one bit for bit, and every label judged once."""
    settings, expected = deployment.settings, []
    for partition in range(deployment.partitions):
        own = [event for event in events if deployment.partition_of(event["key"]) == partition]
        expected += offline_intervals(
            engines[partition] if engines else Engine(deployment.config), own
        )
    found = deployment.read(settings.output_topic)
    assert len(found) == len(expected)
    for interval, wanted in zip(found, expected, strict=True):
        assert interval == wanted
    if settings.outcome_topic:
        judged = Counter(outcome["id"] for outcome in deployment.read(settings.outcome_topic))
        assert judged == Counter(event["id"] for event in events if "y" in event)
