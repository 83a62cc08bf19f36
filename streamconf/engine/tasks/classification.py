"""Sets of classes, from class probabilities."""

import hashlib
import math
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.calibration import inputs
from streamconf.calibration.alarms import Alarm
from streamconf.calibration.core import Core
from streamconf.calibration.keys import Key, stored_key
from streamconf.calibration.sets import tables
from streamconf.calibration.sets.classes import checked_class, too_many_classes
from streamconf.calibration.sets.parts import MovableSets
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.engine.config import Config
from streamconf.engine.events import Events, Features
from streamconf.engine.readings import readings_of
from streamconf.engine.results import Answers, NamedColumns, Verdicts
from streamconf.engine.tasks.base import Done, Needs, Task, Work
from streamconf.engine.tasks.classifiers import CLASSIFIERS
from streamconf.errors import InputError
from streamconf.kernels.plan import DROP, ISSUE, JUDGE
from streamconf.kernels.views import Floats, Ints
from streamconf.levels import percent
from streamconf.storage.envelope import require

_NO_LIMIT = 2**31 - 2  # the engine counts keys, and this task classes


class Classification(Task):
    needs = Needs(prediction="probabilities", label="text")
    models = CLASSIFIERS
    size_name = "set_size"

    def __init__(self, config: Config) -> None:
        own = config.classification.resolved()
        core = Core(
            msgspec.structs.replace(own.for_thresholds(config.calibration), max_keys=_NO_LIMIT)
        )
        self._max_classes, own.max_classes = own.max_classes, _NO_LIMIT
        self._sets = MovableSets(core, own)
        self._keys: list[Key] = []
        self._waiting: dict[int, PredictionSet] = {}  # by slot
        self._codes: dict[str, float] = {}  # of every class in an accepted event
        self._names: dict[float, str] = {}
        self._admit(own.classes)
        self.levels = core.levels
        self.settings = msgspec.structs.asdict(core.settings) | msgspec.structs.asdict(own)
        del self.settings["max_keys"], self.settings["max_classes"]

    def refusals(self, events: Events, unpredicted: NDArray[np.bool_]) -> dict[int, str]:
        core, nothing = self._sets.core, np.zeros(len(events))
        context = events.context(with_time=bool(core.settings.max_age))
        faults = np.where(events.is_label, 0, core.faults(nothing, context))
        refusals = {
            row: str(inputs.refusal_in(faults[row], nothing, nothing, context, row))
            for row in np.flatnonzero(faults).tolist()
        }
        if events.weight is not None and self._sets.settings.label_shift is not None:
            weighted = np.flatnonzero(~events.is_label & ~np.isnan(events.weight)).tolist()
            refusals |= dict.fromkeys(weighted, "weight cannot be given with label_shift")
        known, payload = set(self._codes), _payload(events)
        for row, is_label in enumerate(events.is_label.tolist()):
            if row not in refusals and (is_label or payload[row] is not None):
                try:
                    known.update(self._new_classes(_classes_in(payload[row], is_label), known))
                except InputError as error:
                    refusals[row] = str(error)
        return refusals

    def label_codes(self, events: Events, refusals: dict[int, str]) -> Floats:
        codes = np.full(len(events), math.nan)
        for row, given in enumerate(_payload(events)):
            if row not in refusals and given is not None:
                self._admit([given] if isinstance(given, str) else given)
                codes[row] = self._codes[given] if isinstance(given, str) else math.nan
        return codes

    def labels_of(self, codes: Floats) -> NDArray[Any]:
        return _objects([self._names[code] for code in codes.tolist()])

    def add_series(self, keys: list[Key]) -> None:
        self._sets.core.rows_of(keys)
        self._keys += keys

    def consult(self, model: Any, features: Features) -> dict[str, float]:
        probabilities: dict[Any, float] = model.predict_proba_one(features)
        if self._is_binary(model):
            names: Any = self._sets.settings.classes
            probabilities = {names[truth]: value for truth, value in probabilities.items()}
        self._admit(self._new_classes(_classes_in(probabilities, False), self._codes))
        return probabilities

    def teach(self, model: Any, features: Features, label_code: float) -> None:
        name = self._names[label_code]
        binary = self._is_binary(model)
        model.learn_one(features, name == self._sets.settings.classes[1] if binary else name)

    def execute(self, work: Work) -> Done:
        sets, waiting, events = self._sets, self._waiting, work.events
        payload, series, labels = (
            _payload(events),
            work.series.tolist(),
            self.labels_of(work.labels),
        )
        times, weights = (_given(column, len(events)) for column in (events.time, events.weight))
        shown: list[Any] = [None] * (work.outputs + len(labels))
        p_values = np.full(len(labels), math.nan)
        alarms: list[tuple[int, Alarm]] = []
        for step, (action, row, slot, out) in enumerate(work.plan.tolist()):
            if action == ISSUE:
                key = self._keys[series[row]]
                waiting[slot] = sets.predict(payload[row], key, times[row], weights[row])
            if out >= 0:
                shown[out] = waiting[slot]
            if action == JUDGE:
                if work.with_p_values:
                    p_values[row] = sets.smoothed_p_value(waiting[slot], labels[row])
                if alarm := sets.update(waiting.pop(slot), labels[row]):
                    alarms.append((step, alarm))
            elif action == DROP:
                waiting.pop(slot, None)
        return Done(*self._describe(shown, labels), p_values, alarms, {})

    def gauges(self, series: Ints) -> dict[str, Floats]:
        core = self._sets.core
        return readings_of(core, core.rows_of([self._keys[n] for n in series.tolist()]))

    def export(self, series: Ints, slots: Ints) -> dict[str, Any]:
        keys = [self._keys[number] for number in series.tolist()]
        sets = self._sets.export(keys, [self._waiting[slot] for slot in slots.tolist()])
        return {"keys": keys, "names": sorted(self._codes), "sets": sets}

    def restore_shared(self, content: dict[str, Any]) -> None:
        ours, core = self._sets.core, Core.restore(content["sets"]["core"])
        require(core.settings == ours.settings, "its calibration is not the one that it names")
        self._sets = MovableSets(core, self._sets.settings)

    def adopt(self, content: dict[str, Any], slots: Ints) -> None:
        self._waiting.update(zip(slots.tolist(), self._sets.adopt(content["sets"]), strict=True))
        self._keys += map(stored_key, content["keys"])
        self._admit(content["names"])

    def __len__(self) -> int:
        return len(self._keys)

    def _new_classes(self, names: Iterable[Any], known: Any) -> list[str]:
        new = [name for name in names if name not in known]
        for name in new:
            if not (isinstance(name, str) and checked_class(name)):
                raise InputError(f"a class must be text, and not empty; got {name!r:.80}")
        if new and len(known) + len(new) > self._max_classes:
            raise too_many_classes(new[-1], self._max_classes)
        return new

    def _admit(self, names: Iterable[Any]) -> None:
        """A code comes from the name alone, since early labels move between partitions by it."""
        for name in names:
            if name not in self._codes:
                digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
                self._codes[name] = code = float(int.from_bytes(digest) >> 11)
                self._names[code] = name

    def _is_binary(self, model: Any) -> bool:
        binary = not getattr(model, "_multiclass", True)
        if binary and len(self._sets.settings.classes) != 2:
            raise ValueError(
                'a binary model needs classes = ["NEGATIVE", "POSITIVE"] under [classification]'
            )
        return binary

    def _describe(self, shown: list[PredictionSet], labels: Any) -> tuple[Answers, Verdicts]:
        """The last of `shown` are those that the labels judge."""
        columns: NamedColumns = {"y_pred": _objects([issued.likeliest for issued in shown])}
        covered = np.empty((len(labels), len(self.levels)), np.bool_)
        sizes, first = np.empty(covered.shape), len(shown) - len(labels)
        for place, level in enumerate(self.levels):
            sets = [issued.at(level) for issued in shown] if place else shown
            members = [list(iter(issued)) for issued in sets]
            size = np.fromiter(map(len, members), np.int64, len(members))
            columns[f"set_{percent(level)}"] = _objects(members)
            columns[f"size_{percent(level)}"] = size
            columns[f"open_{percent(level)}"] = np.array([s.is_open for s in sets], np.bool_)
            covered[:, place] = [y in s for y, s in zip(labels, sets[first:], strict=True)]
            sizes[:, place] = size[first:]
        status = np.array([self.statuses.index(issued.status) for issued in shown], np.uint8)
        sides, scores = np.zeros(covered.shape, np.int8), np.full(covered.shape, math.nan)
        return Answers(status, columns), Verdicts(covered, sides, sizes, scores)


def _payload(events: Events) -> Any:
    return [None] * len(events) if events.payload is None else events.payload


def _classes_in(given: Any, is_label: bool) -> Iterable[Any]:
    if is_label:
        if not isinstance(given, str):
            raise InputError(f"y must be the name of a class; got {given!r:.80}")
        return [given]
    if not isinstance(given, dict):
        raise InputError(f"probabilities must be an object of classes; got {given!r:.80}")
    tables.cells_of(given, given)
    return given


def _given(column: Floats | None, size: int) -> list[Any]:
    return [None] * size if column is None else [v if v == v else None for v in column.tolist()]


def _objects(values: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))
