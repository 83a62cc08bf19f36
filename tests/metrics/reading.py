"""Drives engines under a collector, and reads an exposition back."""

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from streamconf.engine.events import Events, identify


def exposition(collector):
    registry = CollectorRegistry()
    registry.register(collector)
    return generate_latest(registry).decode()


class Scrape:
    def __init__(self, source):
        text = source if isinstance(source, str) else exposition(source)
        self.samples = [s for f in text_string_to_metric_families(text) for s in f.samples]

    def all(self, name, **labels):
        named = [sample for sample in self.samples if sample.name == f"streamconf_{name}"]
        return [sample for sample in named if labels.items() <= sample.labels.items()]

    def __call__(self, name, **labels):
        (sample,) = self.all(name, **labels)
        return sample.value

    def keys(self):
        return {sample.labels["key"] for sample in self.all("key_labels")}


def pairs(errors, keys=("",), codes=None, first_id=0, delay=0.0):
    """A prediction of 0 and then its label, for each error. Keys take turns unless given codes."""
    rows = np.repeat(np.arange(len(errors)), 2)
    codes = rows % len(keys) if codes is None else np.asarray(codes)[rows]
    is_label = np.arange(len(rows)) % 2 == 1
    identity = identify(keys, codes, rows + first_id)
    time = rows + first_id + is_label * float(delay)
    value = np.where(is_label, np.asarray(errors, float)[rows], 0.0)
    return Events(is_label, list(keys), codes, identity, time, value)
