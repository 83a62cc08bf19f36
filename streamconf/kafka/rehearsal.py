"""Takes a scratch engine through all that the worker will ask of a real one.

That compiles the kernels before the worker joins its group, and shows a bad setting at start-up.
"""

import numpy as np

from streamconf.engine.engine import Engine
from streamconf.engine.events import Events, identify
from streamconf.engine.snapshots import require_saveable, restore, snapshot
from streamconf.kafka.encode import require_distinct, result_columns
from streamconf.kafka.journal import read_entry, write_entry
from streamconf.kafka.recovery import Recovery


def rehearse(recovery: Recovery) -> None:
    config = recovery.config
    require_saveable(config)
    engine = Engine(config)
    results = engine.process(_prediction_and_label(engine))
    require_distinct(config, result_columns(engine, results.answers))
    restore(snapshot([engine]), config)
    if recovery.initial_state is not None:
        recovery.load(recovery.initial_state)


def _prediction_and_label(engine: Engine) -> Events:
    """A ready prediction, so no learner is asked."""
    codes, ones = np.zeros(2, np.int64), np.ones(2)
    payload = [{"a": 1.0}, "a"] if engine.task.needs.label == "text" else None
    points = engine.config.points
    features = [dict.fromkeys(points.features, 0.0), None] if points else None
    identity = identify([""], codes, ["", ""])
    events = Events(np.array([False, True]), [""], codes, identity, ones, ones, payload, features)
    return read_entry(write_entry(events, {}))[0]
