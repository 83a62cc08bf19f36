"""`streamconf replay`, from a file with keys, ids and times to a CSV file."""

import tempfile
from functools import cache, partial
from pathlib import Path

from benchmarks import replay_runs, tasks
from benchmarks.harness import size
from benchmarks.table.calibrator import NAMESAKES
from benchmarks.table.rows import MANY_KEYS, Case, Row

SMALL, LARGE, LARGE_IF_SLOW = size(1000, 30), size(300_000, 90), size(100_000, 60)


@cache
def scratch():
    return tempfile.TemporaryDirectory()  # removed at exit


@cache
def file(columns, suffix, case):
    path = Path(tempfile.mkdtemp(dir=scratch().name), f"rows{suffix}")
    replay_runs.write_rows(path, columns, case.size, case.keys, late=bool(case.delay))
    return path


def least_seconds(replay, case):
    runs = size(4 if case.size == SMALL else 2, 1)  # The very first may have to compile.
    return min(replay().cpu_seconds for _ in range(runs))


@cache
def our_seconds(task, suffix, report, case):
    path = file(task.columns, suffix, case)
    (config := path.with_name("config.toml")).write_text(task.config.format(window=task.windows[0]))
    options = ["--config", config, *["--report", path.with_name("report.html")] * report]
    return least_seconds(partial(replay_runs.ours, path, *options), case)


@cache
def script_seconds(columns, suffix, case):
    return least_seconds(partial(replay_runs.script, file(columns, suffix, case)), case)


def per_row(seconds, case):
    start_up = seconds(Case(SMALL))
    if case.size == SMALL:
        return 1e6 * start_up / SMALL
    return 1e6 * max(seconds(case) - start_up, 1e-3) / (case.size - SMALL)


def row(feature, task, suffix=".csv", report=False, peer=True):
    large = LARGE_IF_SLOW if task.slow else LARGE
    cases = (
        Case(SMALL),
        Case(large),
        Case(max(large, MANY_KEYS), MANY_KEYS),
        Case(large, delay=3600) if task.labelled else None,
    )
    ours = partial(per_row, partial(our_seconds, task, suffix, report))
    script = partial(per_row, partial(script_seconds, task.columns, suffix))
    return Row(feature, "replay", ours, {"pandas and river": script} if peer else {}, cases)


def rows():
    yield row("split", tasks.SPLIT)
    yield row("auto", tasks.AUTO)
    for method in NAMESAKES:
        yield row(method, tasks.regression(method))
    yield row("auto from JSON Lines", tasks.AUTO, ".jsonl")
    yield row("auto from Parquet", tasks.AUTO, ".parquet")
    yield row("auto with a report", tasks.AUTO, report=True, peer=False)
    yield row("auto with a river learner", tasks.LEARNER)
    for feature, task in tasks.OTHERS.items():
        yield row(feature, task, peer=False)
