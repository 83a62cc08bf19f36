"""The set calibrator that library users hold."""

import collections
import datetime
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.calibration import inputs
from streamconf.calibration.core import Columns, Core, Shown
from streamconf.calibration.delay_line import MAX_DELAY, DelayLine
from streamconf.calibration.inputs import Column
from streamconf.calibration.keys import Key
from streamconf.calibration.methods import AnyMethod
from streamconf.calibration.sets import tables
from streamconf.calibration.sets.classes import Class, checked_class
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.calibration.sets.scores import AnyScore
from streamconf.calibration.sets.settings import SetSettings
from streamconf.calibration.sets.state import WEIGHT_WITH_SHIFT, SetState, about_scores
from streamconf.calibration.sets.stream import SetStream
from streamconf.calibration.settings import Settings
from streamconf.drift.settings import Drift
from streamconf.errors import InputError
from streamconf.kernels.views import Floats, Ints
from streamconf.storage.envelope import Saveable
from streamconf.validation import whole_number

_CHUNK_CELLS = 1 << 15


class SetCalibrator(SetStream, Saveable):
    """Turns class probabilities into sets, and learns from each label whenever that comes.

    >>> calibrator = SetCalibrator(confidence_level=0.8, method="split")
    >>> for tenths in range(1, 10):
    ...     issued = calibrator.predict({"cat": tenths / 10, "dog": 1 - tenths / 10})
    ...     alarm = calibrator.update(issued, "cat")
    >>> calibrator.predict({"cat": 0.25, "dog": 0.6, "fox": 0.15})
    PredictionSet({'dog', 'cat'}, status='ok')

    Parameters
    ----------
    confidence_level
        One level or several, whose sets nest.
    method
        Any method of `Calibrator`. Here "auto" is ACI that reweights on drift.
    score
        "lac", "aps", "raps", or an object of `streamconf.classification` with its settings.
    classes
        The class of each column, for probabilities that come without names. Others may follow.
    class_conditional
        Whether each class is covered at the level, and not only all together.
    label_shift, shift_window
        Each class's new share divided by its old, or "estimate" to follow the classes of the
        latest `shift_window` predictions.
    max_classes
        The number of classes past which a new one is refused.

    The rest are as in `Calibrator`.
    """

    KIND = "set calibrator"

    def __init__(
        self,
        confidence_level: float | Sequence[float] = 0.9,
        method: str | AnyMethod = "auto",
        *,
        score: str | AnyScore = "lac",
        classes: Sequence[Class] = (),
        class_conditional: bool = False,
        label_shift: str | Mapping[Any, float] | None = None,
        shift_window: int = 250,
        window: int | None = None,
        max_age: float | str | datetime.timedelta | None = None,
        pool: bool = False,
        on_drift: str | None = "default",
        drift: Drift | None = None,
        seed: int = 0,
        max_keys: int = 1_000_000,
        max_classes: int = 10_000,
    ) -> None:
        given: dict[str, Any] = locals() | {"on_drift": on_drift or "off"}
        own = SetSettings(**{name: given.pop(name) for name in SetSettings.__struct_fields__})
        shared = Settings(**{n: given[n] for n in Settings.__struct_fields__ if n in given})
        own = own.resolved()
        self._attach(DelayLine(Core(own.for_thresholds(shared))), own)

    def run(
        self,
        probabilities: Any,
        y: Column,
        delay: int = 0,
        *,
        key: Column = None,
        time: Column = None,
        weight: Column = None,
    ) -> NDArray[np.bool_]:
        """`predict` and `update` over a table with a column per class.

        Label t is revealed after prediction t + `delay`, and None or NaN never comes. The last
        `delay` labels wait for the next call or `flush`. Returns whether each cell's class is in
        its row's set, with a third axis for the levels if there are several.
        """
        delay = whole_number("delay", delay, 0, MAX_DELAY)
        table, names = tables.table_of(probabilities, self.settings.classes)
        size, labels = len(table), tables.labels_of(y, len(table))
        state, core = self._state, self.core
        new = state.classes.unknown([*names, *tables.distinct(labels)])
        context = inputs.context_columns(size, time, weight, None, None)
        core.refuse_faults(np.zeros(size), np.zeros(size), context)
        if weight is not None and state.shape.shifted:
            raise InputError(WEIGHT_WITH_SHIFT)
        keys = inputs.keys_of(key, size)
        if state.shape.by_class:  # refuse now what the classes' own keys would refuse later
            core.unknown(keys)
            core.unknown(state.ticket_keys(list(dict.fromkeys(keys)), state.shape_with(new)))
        rows = core.rows_of(keys)
        rows = rows if len(rows) == size else rows.repeat(size)

        members = np.empty((size, len(names), len(core.levels)), np.bool_)
        if state.shape.shifted:
            self._run_shifted(table, names, labels, rows, context, delay, members)
        else:
            state.add_classes(new)
            self._run_columns(table, names, labels, rows, context, delay, members)
        several = isinstance(self.core.settings.confidence_level, tuple)
        return members if several else members[:, :, 0]

    def flush(self) -> None:
        """Reveal the labels that `run` still holds back."""
        self._keep_alarms(self._line.flush())
        self._reveal(0)

    def class_weights(self, key: Key = None) -> dict[Any, float]:
        """The label-shift weights in use for a key. A class that is left out has 1."""
        window = self._state.shifted.get(key)
        return dict(window.weights) if window else {}

    def __repr__(self) -> str:
        level, score = self.core.settings.confidence_level, self.settings.score
        return f"SetCalibrator(confidence_level={level}, score={score!r})"

    def _attach(self, line: DelayLine, settings: SetSettings) -> None:
        self._open(SetState(line.core, settings))
        self._line = line
        self._held = collections.deque[tuple[PredictionSet, Any]]()  # by `run`, under label shift

    def _keep_alarms(self, shown: Shown) -> None:
        self.alarms.extend(about_scores(alarm) for _, alarm in shown.alarms)

    def _run_columns(
        self,
        table: Floats,
        names: list[Any],
        labels: list[Any],
        rows: Ints,
        context: Floats,
        delay: int,
        members: NDArray[np.bool_],
    ) -> None:
        """The line counts its delay in tickets, of which an event may have several."""
        places, width = self._places, self._state.shape.tickets
        ticket_rows = self._state.ticket_rows(rows)
        columns = np.array([places[name] for name in names], np.int64)
        truths = np.array([places.get(label, -1) for label in labels], np.int64)
        chunk = max(_CHUNK_CELLS // (len(places) + 1), min(delay, _CHUNK_CELLS // 8), 1)
        with self.core.store.lock:
            for start in range(0, len(table), chunk):
                part = slice(start, start + chunk)
                truth, events = truths[part], np.arange(len(truths[part]))
                scores = np.zeros((len(truth), len(places) + 1))
                scores[:, columns] = table[part]
                self._state.score(scores, rows[part])

                judged = np.full((len(truth), width), math.nan)
                judged[:, 0] = np.where(truth < 0, math.nan, scores[events, truth])
                if self.settings.class_conditional:
                    judged[events, truth] = judged[:, 0]
                unsaid = context is inputs.NO_CONTEXT
                given = context if unsaid else np.repeat(context[part], width, axis=0)
                key_rows = ticket_rows[part].ravel()
                batch = Columns(key_rows, np.zeros(judged.size), judged.ravel(), given)
                shown = self._line.advance(batch, min(delay * width, MAX_DELAY))
                self._keep_alarms(shown)
                upper = shown.upper.reshape(len(truth), width, -1)
                thresholds = upper[:, columns] if self.settings.class_conditional else upper
                members[part] = scores[:, columns, None] <= thresholds

    def _run_shifted(
        self,
        table: Floats,
        names: list[Any],
        labels: list[Any],
        rows: Ints,
        context: Floats,
        delay: int,
        members: NDArray[np.bool_],
    ) -> None:
        times = np.broadcast_to(context[:, inputs.CONTEXT_FIELDS.index("time")], len(table))
        for event, (cells, label) in enumerate(zip(table, labels, strict=True)):
            probabilities = dict(zip(names, cells.tolist(), strict=True))
            time = None if math.isnan(times[event]) else float(times[event])
            issued = self.predict(probabilities, self.core.keys[rows[event]], time)
            for place, at_level in enumerate(map(issued.at, self.core.levels)):
                members[event, :, place] = [name in at_level for name in names]
            self._held.append((issued, None if tables.is_missing(label) else checked_class(label)))
            self._reveal(delay)

    def _reveal(self, delay: int) -> None:
        while len(self._held) > delay:
            issued, label = self._held.popleft()
            if label is not None:
                self.update(issued, label)

    def _export(self) -> object:
        return {
            "settings": self.settings,
            "classes": self.classes,
            "thresholds": self._line.export(),
            "shifted": self._state.export_shifted(self._state.shifted),
            "held": [(issued._export(), label) for issued, label in self._held],
        }

    @classmethod
    def _restore(cls, content: Any) -> Self:
        self, settings = cls.__new__(cls), msgspec.convert(content["settings"], SetSettings)
        self._attach(DelayLine.restore(content["thresholds"]), settings.resolved())
        self._state.adopt(content)
        self._held.extend((PredictionSet._restore(issued), y) for issued, y in content["held"])
        return self
