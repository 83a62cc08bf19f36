"""Takes scratch engines through all that the worker will ask of a real one.

That shows a bad setting at start-up, and compiles the kernels before the worker joins its group.
"""

import contextlib
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamconf.engine.config import Config
from streamconf.engine.config.sections import JoinSettings
from streamconf.engine.engine import Engine
from streamconf.engine.events import Events, identify
from streamconf.engine.learner import LearnerError
from streamconf.engine.snapshots import require_saveable, restore, snapshot
from streamconf.kafka.encode import require_distinct, result_columns
from streamconf.kafka.journal import read_entry, write_entry
from streamconf.kafka.recovery import Recovery
from streamconf.metrics.stream import StreamMetrics
from streamconf.storage.score_window import window_store

_LABELS = 8  # Enough for a bounded answer at the level 0.5.


def rehearse(recovery: Recovery) -> None:
    config = recovery.config
    require_saveable(config)
    engine = Engine(config)
    results = engine.process(_events(engine, range(1), is_label=False))
    require_distinct(config, result_columns(engine, results.answers))
    if recovery.initial_state is not None:
        recovery.load(recovery.initial_state)
    _compile(config)


def _compile(config: Config) -> None:
    """Some kernels run only once a key has warmed up. Just the last prediction costs a refit."""
    calibration = replace(config.calibration, confidence_level=0.5)
    config = replace(config, calibration=calibration, join=JoinSettings(), learner=None)
    engine, metrics = Engine(config), StreamMetrics(config)
    metrics.watch(0, engine)
    for is_label in (False, True):
        metrics.record(0, engine.process(_events(engine, range(_LABELS), is_label=is_label)))
    metrics.refresh()
    restore(snapshot([engine]), config)
    window_store().make_room(1 << 12)  # as a heap does once it is full
    with contextlib.suppress(LearnerError):  # A user's model need not fit made-up points.
        engine.process(_events(engine, range(_LABELS, _LABELS + 1), is_label=False))


def _events(engine: Engine, ids: range, *, is_label: bool) -> Events:
    """Labels, or ready predictions, for which no learner is asked."""
    config, size, numbers = engine.config, len(ids), np.array(ids, float)
    given: dict[str, Any] = {}
    if engine.task.needs.label == "text":
        name = next(iter(config.classification.classes), "a")
        given["payload"] = [name if is_label else {name: 1.0}] * size
    if config.points:
        given["features"] = [dict.fromkeys(config.points.features, float(n)) for n in ids]
    if config.calibration.score == "cqr":
        given |= {"band_low": numbers - 1, "band_high": numbers + 1}
    codes = np.zeros(size, np.int64)
    identity = identify([""], codes, list(map(str, ids)))
    events = Events(np.full(size, is_label), [""], codes, identity, numbers, numbers, **given)
    return read_entry(write_entry(events, {}))[0]
