"""Builds batches of events from dicts, and reads results back as plain rows."""

import math

import numpy as np

from streamconf.engine.config import parse_config
from streamconf.engine.engine import Engine
from streamconf.engine.events import Events, identify


def engine_for(toml="", **options):
    return Engine(parse_config(toml), **options)


def predict(id, y_pred=0.0, key="", **more):
    return {"id": str(id), "key": key, "value": y_pred, "is_label": False, **more}


def label(id, y, key="", **more):
    return {"id": str(id), "key": key, "value": y, "is_label": True, **more}


def batch(events):
    def column(name, missing=math.nan, dtype=float):
        return np.array([event.get(name, missing) for event in events], dtype)

    named = {name for event in events for name in event}
    keys = list(dict.fromkeys(event["key"] for event in events))
    codes = np.array([keys.index(event["key"]) for event in events], np.int64)
    optional = {n: column(n) for n in named & {"weight", "scale", "band_low", "band_high", "tag"}}
    optional |= {n: [event.get(n) for event in events] for n in named & {"features", "payload"}}
    if "horizon" in named:
        optional["horizon"] = column("horizon", 0, np.int64)
    identity = identify(keys, codes, [event["id"] for event in events])
    is_label = column("is_label", dtype=bool)
    return Events(is_label, keys, codes, identity, column("time"), column("value"), **optional)


def answers_of(engine, events, batch_size=None):
    """Each answered prediction's status and columns, as text so that NaN equals NaN."""
    rows = []
    for start in range(0, len(events), batch_size or len(events)):
        answers = engine.process(batch(events[start:][:batch_size])).answers
        columns = (column.tolist() for column in (answers.status, *answers.columns.values()))
        rows += map(repr, zip(*columns, strict=True))
    return rows
