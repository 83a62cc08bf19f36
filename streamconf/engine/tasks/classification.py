"""Sets of classes, from class probabilities."""

import dataclasses
import hashlib
import itertools
import math
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.calibration import inputs
from streamconf.calibration.core import Core
from streamconf.calibration.keys import Key, stored_key
from streamconf.calibration.sets import tables
from streamconf.calibration.sets.batches import Batch, follow
from streamconf.calibration.sets.classes import checked_class, too_many_classes
from streamconf.calibration.sets.groups import objects
from streamconf.calibration.sets.parts import adopt_part, export_part
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.calibration.sets.state import WEIGHT_WITH_SHIFT, SetState
from streamconf.engine.config import Config
from streamconf.engine.events import Events, Features
from streamconf.engine.readings import readings_of
from streamconf.engine.results import Answers, NamedColumns, Verdicts
from streamconf.engine.tasks.base import Done, Needs, Task, Work
from streamconf.engine.tasks.classifiers import CLASSIFIERS
from streamconf.errors import InputError
from streamconf.kernels.views import Floats, Ints
from streamconf.levels import percent
from streamconf.storage.arrays import grown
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
        self._sets = SetState(core, own)
        self._keys: list[Key] = []  # by series, like their rows in the core
        self._rows: Ints = np.zeros(0, np.int64)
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
            refusals |= dict.fromkeys(weighted, WEIGHT_WITH_SHIFT)
        known, payload = set(self._codes), _payload(events)
        if _is_ordinary(payload, events.is_label, known):
            return refusals
        for row, is_label in enumerate(events.is_label.tolist()):
            if row not in refusals and (is_label or payload[row] is not None):
                try:
                    known.update(self._new_classes(_classes_in(payload[row], is_label), known))
                except InputError as error:
                    refusals[row] = str(error)
        return refusals

    def label_codes(self, events: Events, refusals: dict[int, str]) -> Floats:
        payload, codes = _payload(events), np.full(len(events), math.nan)
        payload[list(refusals)] = None
        names = payload[events.is_label].tolist()
        self._admit(set(names).union(*filter(None, payload[~events.is_label])) - {None})
        codes[events.is_label] = list(map(self._codes.get, names, itertools.repeat(math.nan)))
        return codes

    def labels_of(self, codes: Floats) -> NDArray[Any]:
        return objects(list(map(self._names.__getitem__, codes.tolist())))

    def add_series(self, keys: list[Key]) -> None:
        known = len(self._keys)
        self._keys += keys
        self._rows = grown(self._rows, len(self._keys))
        self._rows[known : len(self._keys)] = self._sets.core.rows_of(keys)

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
        events, plan = work.events, work.plan
        context = dataclasses.replace(events, scale=None).context()
        key_rows = self._rows[work.series] if len(self) else work.series
        batch = Batch(key_rows, _payload(events), context, self.labels_of(work.labels))
        views, p_values, alarms = follow(self._sets, self._waiting, plan, batch, work.with_p_values)

        shown, steps = (
            np.flatnonzero(plan["out"] >= 0),
            np.empty(work.outputs + len(work.labels), int),
        )
        steps[plan["out"][shown]] = shown
        columns: NamedColumns = {"y_pred": views.likeliest[steps]}
        for place, level in enumerate(map(percent, self.levels)):
            columns[f"set_{level}"] = views.members[steps, place]
            columns[f"size_{level}"] = views.size[steps, place]
            columns[f"open_{level}"] = views.is_open[steps, place]
        judged = steps[work.outputs :]
        covered, sizes = views.covered[judged], views.size[judged].astype(np.float64)
        sides, scores = np.zeros(covered.shape, np.int8), np.full(covered.shape, math.nan)
        answers = Answers(views.status[steps], columns)
        verdicts = Verdicts(covered, sides, sizes, scores)
        return Done(answers, verdicts, p_values[judged], list(alarms.items()), {})

    def gauges(self, series: Ints) -> dict[str, Floats]:
        return readings_of(self._sets.core, self._rows[series])

    def export(self, series: Ints, slots: Ints) -> dict[str, Any]:
        keys = [self._keys[number] for number in series.tolist()]
        sets = export_part(self._sets, keys, [self._waiting[slot] for slot in slots.tolist()])
        return {"keys": keys, "names": sorted(self._codes), "sets": sets}

    def restore_shared(self, content: dict[str, Any]) -> None:
        ours, core = self._sets.core, Core.restore(content["sets"]["core"])
        require(core.settings == ours.settings, "its calibration is not the one that it names")
        self._sets = SetState(core, self._sets.settings)

    def adopt(self, content: dict[str, Any], slots: Ints) -> None:
        waiting = adopt_part(self._sets, content["sets"])
        self._waiting.update(zip(slots.tolist(), waiting, strict=True))
        self.add_series([stored_key(key) for key in content["keys"]])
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


def _payload(events: Events) -> NDArray[np.object_]:
    """A copy."""
    given: Any = events.payload
    return np.full(len(events), None) if given is None else objects(given)


def _is_ordinary(
    payload: NDArray[np.object_], is_label: NDArray[np.bool_], known: set[str]
) -> bool:
    """Whether all classes are known and all probabilities right, which spares a look at each."""
    names, rows = payload[is_label].tolist(), payload[~is_label].tolist()
    if not (set(map(type, names)) <= {str} and set(map(type, rows)) <= {dict, type(None)}):
        return False
    rows = list(filter(None, rows))
    values = list(itertools.chain.from_iterable(map(dict.values, rows)))
    return set(names).union(*rows) <= known and tables.are_probabilities(values)


def _classes_in(given: Any, is_label: bool) -> Iterable[Any]:
    if is_label:
        if not isinstance(given, str):
            raise InputError(f"y must be the name of a class; got {given!r:.80}")
        return [given]
    if not isinstance(given, dict):
        raise InputError(f"probabilities must be an object of classes; got {given!r:.80}")
    if not tables.are_probabilities(list(given.values())):
        raise tables.improbable(given)
    return given
