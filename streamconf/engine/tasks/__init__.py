"""The table of tasks: what the engine issues for an event, and how a label judges it."""

import pkgutil

from streamconf.engine.config import Config
from streamconf.engine.tasks.base import Task
from streamconf.validation import require_choice

# By module and class, so that only the chosen one is imported.
TASKS = {
    "regression": "regression:Regression",
    "refit": "refit:Refit",
    "localized": "refit:Localized",
    "classification": "classification:Classification",
    "outliers": "outliers:Outliers",
}


def task_class(config: Config) -> type[Task]:
    require_choice("task", config.task, TASKS)
    kind: type[Task] = pkgutil.resolve_name(f"{__name__}.{TASKS[config.task]}")
    return kind
