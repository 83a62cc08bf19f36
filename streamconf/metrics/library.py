"""The collector for a calibrator in the user's own program."""

import re
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
from prometheus_client import Metric
from prometheus_client.registry import Collector

from streamconf.calibration import inputs
from streamconf.calibration.calibrator import Calibrator
from streamconf.calibration.inputs import Column
from streamconf.calibration.issued import Issued
from streamconf.engine.config.metrics import MAX_SHOWN_KEYS
from streamconf.engine.readings import readings_of
from streamconf.engine.results import COUNTERS
from streamconf.engine.tasks.intervals import interval_verdicts
from streamconf.errors import InputError, SettingError
from streamconf.kernels import checks, state
from streamconf.kernels.state import LARGEST_VALUE
from streamconf.kernels.views import Floats, Ints, offset_of
from streamconf.metrics.coverage import Coverage
from streamconf.metrics.families import Families, Labels
from streamconf.metrics.survey import Survey
from streamconf.validation import as_float, floats, whole_number

_FIELDS = 3  # of a waiting outcome: the key's row, the label and the ticket
_MOST_WAITING = 2048 * _FIELDS
_FIRST_ROW = 1  # of the core's keys, which holds series 0


class CalibratorCollector(Collector):
    """A calibrator's coverage, width and drift, under the names that the worker uses.

    >>> from prometheus_client import CollectorRegistry
    >>> calibrator, registry = Calibrator(confidence_level=0.9), CollectorRegistry()
    >>> registry.register(collector := CalibratorCollector(calibrator))
    >>> issued = calibrator.predict(41.5)
    >>> calibrator.update(issued, 44.0)
    >>> collector.record(issued, 44.0)
    >>> registry.get_sample_value("streamconf_judged_total", {"level": "90"})
    1.0

    Parameters
    ----------
    worst_keys
        How many keys get series of their own.
    namespace
        What the metrics' names start with. Each collector in a registry needs its own.
    """

    def __init__(
        self, calibrator: Calibrator, *, worst_keys: int = 20, namespace: str = "streamconf"
    ) -> None:
        if not isinstance(calibrator, Calibrator):
            raise SettingError(f"calibrator must be a Calibrator; got {calibrator!r:.80}")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", namespace):
            raise SettingError(f"namespace takes letters, digits and '_'; got {namespace!r:.80}")
        self._core = core = calibrator.core
        self._namespace, self._lock = namespace, threading.Lock()
        self._rows, self._levels = core.rows, core.levels
        self._ticket = _ticket_layout(core.ticket_words, len(core.levels))
        self._ticket_bytes = self._ticket.itemsize
        self._waiting: list[Any] = []
        worst_keys = whole_number("worst_keys", worst_keys, 0, MAX_SHOWN_KEYS)
        self._coverage = Coverage(core.levels, "width", worst_keys)
        self._coverage.surveys[0] = Survey(core.levels, len(core.rows), self._read, self._name)

    def record(self, issued: Issued, y: float) -> None:
        """Count one label against what was issued. The sums are done later, in bulk."""
        try:
            row, ticket = self._rows[issued.key], issued.ticket
            ours = len(ticket) == self._ticket_bytes and issued.levels == self._levels
        except (KeyError, AttributeError):
            ours = False
        if not ours:
            raise InputError("issued must come from the predict of this collector's calibrator")
        if not -LARGEST_VALUE <= (label := as_float(y)) <= LARGEST_VALUE:
            raise inputs.refusal(checks.BAD_LABEL, {"y": y})
        self._waiting.extend((row, label, ticket))
        if len(self._waiting) >= _MOST_WAITING:
            with self._lock:
                self._add_waiting()

    def record_many(
        self, y_pred: Column, y: Column, lower: Column, upper: Column, *, key: Column = None
    ) -> None:
        """Count the arguments and the result of a `run`. A NaN label is one that never came."""
        predictions = inputs.numbers("y_pred", y_pred)
        size = len(predictions)
        labels = inputs.numbers("y", y, size)
        bounds = [self._bounds(*named, size) for named in (("lower", lower), ("upper", upper))]
        if (np.abs(labels) > LARGEST_VALUE).any() or not np.isfinite(predictions).all():
            raise InputError("y_pred must hold finite numbers, and y finite numbers or NaN")
        columns: Any = (self._rows_of(key, size), predictions, *bounds, labels)
        with self._lock:
            self._add_waiting()
            self._add(*(column[~np.isnan(labels)] for column in columns))

    def collect(self) -> Iterable[Metric]:
        families = Families(self._namespace)
        with self._lock:
            self._add_waiting()
            self._coverage.survey()
            self._coverage.expose(families)
            families.counter("drift_alarms", COUNTERS["alarms"], self._coverage.risen["alarms"])
        families.gauge("keys", "keys that have state", len(self._rows))
        return families.metrics

    def describe(self) -> Iterable[Metric]:
        """Lets a registry refuse a second collector with the same namespace."""
        return self.collect()

    def _add_waiting(self) -> None:
        waiting = self._waiting[:]
        del self._waiting[: len(waiting)]  # another thread may have added more by now
        rows, labels, tickets = (waiting[field::_FIELDS] for field in range(_FIELDS))
        issued = np.frombuffer(b"".join(tickets), self._ticket)
        rising = sorted(self._levels)
        intervals = issued["intervals"][:, [rising.index(level) for level in self._levels]]
        bounds = intervals["lower"], intervals["upper"]
        self._add(np.array(rows, np.int64), issued["prediction"], *bounds, np.array(labels))

    def _add(self, rows: Ints, y_pred: Floats, lower: Floats, upper: Floats, y: Floats) -> None:
        side = self._core.settings.side
        verdicts = interval_verdicts(self._levels, y_pred, lower, upper, y, side)
        self._coverage.add(0, rows - _FIRST_ROW, verdicts)

    def _bounds(self, name: str, bounds: Column, size: int) -> Floats:
        try:
            return floats(name, bounds).reshape(size, len(self._levels))
        except ValueError:
            raise InputError(f"{name} must be as `run` returned it for these predictions") from None

    def _rows_of(self, key: Column, size: int) -> Ints:
        keys = inputs.keys_of(key, size)
        try:
            return np.broadcast_to(np.fromiter(map(self._rows.__getitem__, keys), np.int64), size)
        except (KeyError, TypeError) as error:
            raise InputError(f"key must be as it was given to `run`; got {error}") from None

    def _read(self, series: Ints) -> dict[str, Floats]:
        return readings_of(self._core, series + _FIRST_ROW)

    def _name(self, series: int) -> Labels:
        key = self._core.keys[series + _FIRST_ROW]
        return {"key": "" if key is None else str(key)}


def _ticket_layout(words: int, levels: int) -> np.dtype[np.void]:
    """A ticket ends with its intervals, by rising level."""
    size = words * np.dtype(np.float64).itemsize
    return np.dtype(
        {
            "names": ["prediction", "intervals"],
            "formats": [np.float64, (state.INTERVAL, (levels,))],
            "offsets": [
                offset_of(state.TICKET, "prediction"),
                size - levels * state.INTERVAL.itemsize,
            ],
            "itemsize": size,
        }
    )
