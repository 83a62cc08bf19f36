"""Which columns a config asks of a file."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from streamconf.engine.config import Config
from streamconf.engine.tasks import task_class
from streamconf.errors import InputError, SettingError
from streamconf.replay.columns import Column, Kind
from streamconf.replay.reader import Table, read_table

__all__ = [
    "CLASS",
    "FEATURE",
    "KEPT",
    "feature_column",
    "feature_names",
    "read_file",
    "wanted_columns",
]

# Prefixes that keep the user's own column names apart from the fields.
FEATURE, CLASS, KEPT = "feature:", "class:", "kept:"

_CLASS_HEADER = "p_"
_OPTIONAL_FIELDS = {
    "key": Kind.CODED,
    "id": Kind.TEXT,
    "time": Kind.TIME,
    "horizon": Kind.COUNT,
    "weight": Kind.WEIGHT,
    "scale": Kind.POSITIVE,
}


def read_file(
    path: Path, config: Config, extra: Sequence[Column] = ()
) -> contextlib.AbstractContextManager[Table]:
    """Read all that the config's task needs, and any `extra` columns."""

    def class_columns(headers: Sequence[str]) -> list[Column]:
        if task_class(config).needs.prediction != "probabilities":
            return []
        found = [h for h in headers if h.strip().lower().startswith(_CLASS_HEADER)]
        if not (found or config.learner):
            raise InputError("there are no class probabilities; name their columns p_<class>")
        return [Column(CLASS + h.strip()[2:], h, Kind.PROBABILITY) for h in found]

    columns = {column.name: column for column in [*extra, *wanted_columns(config)]}
    return read_table(path, list(columns.values()), config.replay, class_columns)


def feature_column(header: str) -> Column:
    return Column(FEATURE + header, header, Kind.FEATURE, may_be_blank=True)


def feature_names(config: Config) -> tuple[str, ...]:
    learners = config.learner.features if config.learner else ()
    return tuple(dict.fromkeys([*learners, *(config.points.features if config.points else ())]))


def wanted_columns(config: Config) -> list[Column]:
    """A renamed field must be in the file. An optional one that is renamed to "" is not read."""
    needs, features = task_class(config).needs, feature_names(config)
    columns = []

    def want(
        name: str, kind: Kind, required: bool, blank: bool = False, needed_by: str | None = None
    ) -> None:
        header = getattr(config.fields, name)
        # A feature that happens to be called weight or scale is not that field as well.
        is_taken = header == name and name in ("weight", "scale") and name in features
        if required or (header and not is_taken):
            columns.append(Column(name, header, kind, required or header != name, blank, needed_by))

    if needs.label:
        want("y", Kind.NUMBER if needs.label == "number" else Kind.TEXT, True, blank=True)
    if needs.prediction in ("y_pred", "score"):
        want(needs.prediction, Kind.NUMBER, not config.learner, blank=bool(config.learner))
    timed = config.calibration.max_age or isinstance(config.replay.delay, str)
    for name, kind in _OPTIONAL_FIELDS.items():
        want(name, kind, name == "time" and bool(timed))
    if needs.label and config.replay.delay is None:
        want("label_time", Kind.TIME, False, blank=True, needed_by="y")
    if config.calibration.score == "cqr":
        want("band_low", Kind.NUMBER, True)
        want("band_high", Kind.NUMBER, True)
    if leaks := {config.fields.y, config.fields.label_time} & set(features):
        raise SettingError(f"{min(leaks)!r} cannot be a feature: it is not known when predicting")
    return columns + [feature_column(name) for name in features]
