"""Fills numba's cache for every method and task, so that a worker starts without compiling."""

from collections.abc import Iterator

import numpy as np

from streamconf.calibration.methods import METHODS
from streamconf.engine.config import Config, parse_config
from streamconf.engine.engine import Engine
from streamconf.engine.events import Events, identify
from streamconf.engine.tasks import TASKS
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.rehearsal import rehearse
from streamconf.metrics.stream import StreamMetrics

REQUIRED_SETTINGS = {
    "refit": 'refit = { features = ["x"] }',
    "localized": 'localized = { features = ["x"], bandwidth = 1.0 }',
}


def configs() -> Iterator[Config]:
    for method in METHODS:
        yield parse_config(f'calibration.method = "{method}"')
    for task in TASKS:
        yield parse_config(f'task = "{task}"\n{REQUIRED_SETTINGS.get(task, "")}')


def compile_metrics() -> None:
    config = parse_config("")
    engine, metrics, zeros = Engine(config), StreamMetrics(config), np.zeros(2, np.int64)
    identity, ones = identify([""], zeros, zeros), np.ones(2)
    events = Events(np.array([False, True]), [""], zeros, identity, ones, ones)
    metrics.watch(0, engine)
    metrics.record(0, engine.process(events))
    metrics.refresh()


if __name__ == "__main__":
    for each in configs():
        print(f"Compiling {each.task} with {each.calibration.method}", flush=True)
        rehearse(Recovery(each))
    compile_metrics()
