import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
from numba.core.dispatcher import Dispatcher

from streamconf.engine import signing
from streamconf.engine.config import parse_config
from streamconf.engine.snapshots import restore, snapshot
from streamconf.errors import SettingError
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.rehearsal import rehearse
from streamconf.metrics.stream import StreamMetrics
from tests.kafka.test_messages import Bench

REFIT = 'task = "refit"\nrefit.features = ["x"]\n'


def compiled():
    kernels = [item for item in gc.get_objects() if isinstance(item, Dispatcher)]
    return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}


def compiled_while_serving(toml, prediction, labels):
    config = parse_config(toml)
    rehearse(Recovery(config))
    before = compiled()
    bench, metrics, events = Bench(toml), StreamMetrics(config), []
    for id in range(120):
        events += [{"id": id, "features": {"x": id}, **prediction}, {"id": id, "y": labels[id % 3]}]
    crowd = [event | {"key": f"k{key}"} for key in range(500) for event in events[:2]]
    events = crowd + events  # which fills the heap
    metrics.watch(0, bench.engine)
    results = bench.engine.process(bench.decode(*events))
    assert bench.engine.task.statuses[results.answers.status[-1]] == "ok"
    metrics.record(0, results)
    metrics.refresh()
    restore(snapshot([bench.engine]), config)
    return [name for name, _ in compiled() - before]


def test_no_kernel_is_left_to_compile_once_the_worker_serves():
    shifted = 'task = "classification"\nclassification.label_shift = "estimate"'
    cases = [
        ('calibration.score = "cqr"', {"y_pred": 0, "band_low": -1, "band_high": 1}, (1, 2, 4)),
        (REFIT + "calibration.confidence_level = 0.99", {}, (1, 2, 4)),
        (shifted, {"probabilities": {"a": 0.7, "b": 0.3}}, "aab"),
    ]
    # In a new process, since other tests have compiled kernels in this one.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for case in cases:
            assert pool.submit(compiled_while_serving, *case).result() == [], case


class Choosy:
    def fit(self, x, y):
        raise ValueError("these points are not real")

    predict = fit


def test_a_refitted_model_may_refuse_the_made_up_points():
    rehearse(Recovery(parse_config(f'{REFIT}refit.model = "{__name__}:Choosy"')))


class WithLambda:
    def __init__(self):
        self.learn_one = lambda x, y: None


class NeedsArgument:
    learn_one = None

    def __reduce__(self):
        return NeedsArgument, ("unexpected",)


@pytest.mark.parametrize("model", ["WithLambda", "NeedsArgument"])
def test_a_learner_that_does_not_pickle_is_refused_at_the_start(model, monkeypatch):
    monkeypatch.setenv(signing.KEY_VARIABLE, "a secret for the tests")
    with pytest.raises(SettingError, match="does not pickle"):
        rehearse(Recovery(parse_config(f'learner.model = "{__name__}:{model}"')))


def test_a_result_field_cannot_pass_through():
    with pytest.raises(SettingError, match="'status'"):
        rehearse(Recovery(parse_config('kafka.pass_through = ["status"]')))
