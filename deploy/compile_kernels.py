"""Fills numba's cache for every method and task, so that a worker starts without compiling."""

from collections.abc import Iterator

from streamconf.calibration.methods import METHODS
from streamconf.engine.config import Config, parse_config
from streamconf.engine.tasks import TASKS
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.rehearsal import rehearse

REQUIRED_SETTINGS = {
    "refit": 'refit = { features = ["x"] }',
    "localized": 'localized = { features = ["x"], bandwidth = 1.0 }',
}


def configs() -> Iterator[Config]:
    for method in METHODS:
        yield parse_config(f'calibration.method = "{method}"')
    for task in TASKS:
        yield parse_config(f'task = "{task}"\n{REQUIRED_SETTINGS.get(task, "")}')


if __name__ == "__main__":
    for each in configs():
        print(f"Compiling {each.task} with {each.calibration.method}", flush=True)
        rehearse(Recovery(each))
