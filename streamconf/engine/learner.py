"""An engine's river model: it predicts when an event arrives and learns when its label does."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from streamconf.engine import signing
from streamconf.engine.config.sections import LearnerSettings
from streamconf.engine.events import Events, Features
from streamconf.engine.tasks.base import Task
from streamconf.errors import SettingError, StreamconfError
from streamconf.kernels.plan import DROP, ISSUE, JUDGE
from streamconf.kernels.views import Floats, Ints
from streamconf.storage.envelope import require
from streamconf.validation import require_choice

MAX_FEATURES = 10_000
_LARGEST_FEATURE = 1e100  # its square must not overflow in a scaler
_SHARED = -1


class LearnerError(StreamconfError):
    """A learner raised, and may have changed halfway. Its engine must not be used again."""

    def __init__(self, event: int, cause: Exception) -> None:
        super().__init__(f"the learner failed: {type(cause).__name__}: {cause!s:.300}")
        self.event = event  # the row of the batch


def feature_fault(features: Any) -> str | None:
    """What is wrong with an event's features, if anything. None stands for a missing value."""
    if not isinstance(features, dict):
        return "features must be an object of names and values"
    if len(features) > MAX_FEATURES:
        return f"features has {len(features):,} names; the limit is {MAX_FEATURES:,}"
    for name, value in features.items():
        if isinstance(value, float) and -_LARGEST_FEATURE <= value <= _LARGEST_FEATURE:
            continue
        if not (
            value is None
            or isinstance(value, str)
            or (isinstance(value, int) and abs(value) < 2**63)
        ):
            return (
                f"feature {name!r:.80} must be text or a finite number no larger than "
                f"{_LARGEST_FEATURE:g}; got {value!r:.80}"
            )
    return None


class Learner:
    def __init__(self, settings: LearnerSettings, task: Task, seed: int) -> None:
        self._settings, self._task = settings, task
        self._make = model_factory(settings, task.models, seed)
        self._models: dict[int, Any] = {}
        self._waiting: dict[int, tuple[int, Features]] = {}  # by slot: whose model, and what it saw

    def follow(
        self,
        events: Events,
        unpredicted: Any,
        series: Ints,
        plan: Any,
        labels: Floats,
        causes: Ints,
    ) -> Events:
        """The events with their predictions. `causes` has the event that brought each label."""
        task, waiting, wanted = self._task, self._waiting, unpredicted.tolist()
        owners = series.tolist() if self._settings.per_key else [_SHARED] * len(events)
        codes, given = labels.tolist(), [] if events.features is None else list(events.features)
        predictions: dict[int, Any] = {}
        steps = (plan[field].tolist() for field in ("action", "row", "slot"))
        for action, row, slot in zip(*steps, strict=True):
            try:
                if action == ISSUE and wanted[row]:
                    features = self._chosen(given[row])
                    predictions[row] = task.consult(self._model(owners[row]), features.copy())
                    if task.needs.label:
                        waiting[slot] = owners[row], features
                elif action == JUDGE and slot in waiting:
                    owner, features = waiting.pop(slot)
                    task.teach(self._model(owner), features, codes[row])
                elif action == DROP:
                    waiting.pop(slot, None)
            except Exception as error:
                raise LearnerError(int(causes[row]) if action == JUDGE else row, error) from error
        return self._filled(events, predictions)

    def export(self, series: Ints, slots: Ints) -> dict[str, Any]:
        places = {_SHARED: _SHARED} | {number: i for i, number in enumerate(series.tolist())}
        models = {places[owner]: self._models[owner] for owner in places if owner in self._models}
        pending = [self._waiting.get(slot) for slot in slots.tolist()]
        return {
            "models": signing.dump(models) if models else None,
            "waiting": [entry and (places[entry[0]], entry[1]) for entry in pending],
        }

    def adopt(self, content: dict[str, Any], series: Ints, slots: Ints, with_models: bool) -> None:
        """The first shared model that is adopted stays."""
        owners = {_SHARED: _SHARED} | dict(enumerate(series.tolist()))
        if with_models and content["models"]:
            for place, model in signing.load(content["models"]).items():
                self._models.setdefault(owners[place], model)
        for slot, entry in zip(slots.tolist(), content["waiting"], strict=True):
            if entry:
                require(feature_fault(entry[1]) is None, "a prediction has impossible features")
                self._waiting[slot] = owners[entry[0]], entry[1]

    def _model(self, owner: int) -> Any:
        if (model := self._models.get(owner)) is None:
            model = self._models[owner] = self._make()
        return model

    def _chosen(self, features: Features) -> Features:
        names = self._settings.features or tuple(features)
        if tuple(features) == names and None not in features.values():
            return features.copy()
        return {name: value for name in names if (value := features.get(name)) is not None}

    def _filled(self, events: Events, predictions: dict[int, Any]) -> Events:
        if self._task.needs.prediction == "probabilities":
            payload = [None] * len(events) if events.payload is None else list(events.payload)
            for row, prediction in predictions.items():
                payload[row] = prediction
            return dataclasses.replace(events, payload=payload)
        value = np.array(events.value)
        value[list(predictions)] = list(predictions.values())
        return dataclasses.replace(events, value=value)


def model_factory(
    settings: LearnerSettings, built_in: dict[str, Any], seed: int
) -> Callable[[], Any]:
    """Makes one model at once, so that a bad setting shows before the first event."""
    name = settings.model
    if ":" not in name:
        require_choice('learner.model, unless it is "module:factory",', name, built_in)
    try:
        factory = built_in[name] if name in built_in else pkgutil.resolve_name(name)
        seeded = {"seed": seed} if "seed" in inspect.signature(factory).parameters else {}
        options = seeded | settings.options
        model = factory(**options)
    except Exception as error:
        raise SettingError(f"learner.model {name!r} cannot be made: {error!r}") from error
    if not hasattr(model, "learn_one"):
        raise SettingError(f"learner.model {name!r} must return a river model, with learn_one")
    return lambda: factory(**options)
