"""Fills numba's cache for every method and task, so that a worker starts without compiling."""

import numpy as np

from streamconf.calibration.methods import METHODS
from streamconf.engine.config import parse_config
from streamconf.engine.engine import Engine
from streamconf.engine.events import Events, identify
from streamconf.engine.tasks import TASKS
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.rehearsal import rehearse
from streamconf.metrics.stream import StreamMetrics


def compile_for(toml: str) -> None:
    print("compiling for", toml, flush=True)
    rehearse(Recovery(parse_config(toml)))


def compile_metrics() -> None:
    config = parse_config("")
    engine, metrics, zeros = Engine(config), StreamMetrics(config), np.zeros(2, np.int64)
    identity, ones = identify([""], zeros, zeros), np.ones(2)
    events = Events(np.array([False, True]), [""], zeros, identity, ones, ones)
    metrics.watch(0, engine)
    metrics.record(0, engine.process(events))
    metrics.refresh()


if __name__ == "__main__":
    for method in METHODS:
        compile_for(f'calibration.method = "{method}"')
    for task in TASKS:
        compile_for(f'task = "{task}"')
    compile_metrics()
