"""The worker's CPU time on a real broker, beside Quix Streams doing the same join exactly once.

The other tasks run on confluent-kafka alone, whose small cost hides the least of theirs.
"""

import atexit
import contextlib
from functools import cache, lru_cache, partial

from benchmarks import kafka_runs, tasks
from benchmarks.harness import size, sized
from benchmarks.kafka_runs import PARTITIONS, QUIX, Load
from benchmarks.table.rows import Row, cases
from tests.kafka.deployment import CLIENTS

SECONDS = 1.0  # of the worker's CPU, which Linux counts in hundredths
_running = contextlib.ExitStack()


@lru_cache(1)
def serving(contender, task, window):
    """A worker whose one key has a full window. It serves all cases of that size in turn."""
    _running.close()
    deployment = _running.enter_context(
        kafka_runs.deploy(contender, task.config.format(window=window))
    )
    atexit.register(_running.close)  # after the broker's own, so that it runs before that
    worker, load = kafka_runs.start(deployment, contender), Load(deployment, 1, 0, task.columns)
    load.run(window)
    return deployment, worker, load


@cache
def per_prediction(contender, task, case):
    deployment, worker, load = serving(contender, task, case.size)
    load.change(case.keys, case.delay)
    load.run(case.keys + case.delay)

    def run(count):
        before = kafka_runs.cpu_seconds(worker)
        load.run(count)
        return kafka_runs.cpu_seconds(worker) - before

    count, used = sized(run, SECONDS, least=size(5000, 20))
    settings = deployment.settings
    answers, refusals = (
        sum(deployment.span(topic, n).stop for n in range(PARTITIONS))
        for topic in (settings.output_topic, settings.dead_letter_topic)
    )
    assert answers >= load.predictions, worker.text
    assert not refusals, worker.text
    return 1e6 * max(used, 0.01) / count


def quix(case):
    """A large window's state, at 1.6 MB, is more than a message of its changelog may hold."""
    return None if case == cases()[1] else per_prediction(QUIX, tasks.SPLIT, case)


def row(feature, task, client="confluent-kafka", peer=False):
    ours = partial(per_prediction, client, task)
    peers = {QUIX: quix} if peer else {}
    return Row(feature, f"Kafka, {client}", ours, peers, cases(*task.windows, late=task.labelled))


def rows():
    for client in CLIENTS:
        yield row("split", tasks.SPLIT, client, peer=True)
        yield row("auto", tasks.AUTO, client, peer=True)
    for feature, task in {"auto with a river learner": tasks.LEARNER, **tasks.OTHERS}.items():
        yield row(feature, task)
