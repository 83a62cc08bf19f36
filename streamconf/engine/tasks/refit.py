"""Intervals from a window of labelled points per series: by refitting, or by localizing."""

import abc
import math
import pkgutil
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.keys import Key, key_seed, stored_key
from streamconf.calibration.ranges import FINITE
from streamconf.calibration.settings import Settings
from streamconf.engine.config import Config
from streamconf.engine.events import Events
from streamconf.engine.learner import LearnerError
from streamconf.engine.results import Answers
from streamconf.engine.tasks.base import Done, Needs, Task, Work
from streamconf.engine.tasks.intervals import interval_columns, interval_verdicts
from streamconf.engine.tasks.regression import Regression
from streamconf.errors import InputError, SettingError
from streamconf.kernels.plan import ISSUE, JUDGE
from streamconf.kernels.state import EMPTY, LARGEST_VALUE, OK, WARMING_UP
from streamconf.kernels.views import Floats, Ints
from streamconf.learners.refit import ConformalRidge, LocalizedCalibrator, RefitRegressor
from streamconf.learners.refit.points import MAX_FEATURES
from streamconf.storage.arrays import grown
from streamconf.storage.envelope import checked_array, require

_CALIBRATION_SETTINGS = ("confidence_level", "window", "seed", "max_keys")
_SERIES, _PREDICTION, _BOUNDS = range(3)  # a ticket: these, a pair per level, then the features


class _PointTask(Task):
    def __init__(self, config: Config) -> None:
        calibration, section = config.calibration, config.points
        if section is None:
            raise SettingError(f"the task {config.task!r} needs features under [{config.task}]")
        if len(section.features) > MAX_FEATURES:
            raise SettingError(f"[{config.task}] takes at most {MAX_FEATURES} features")
        for name, default in msgspec.structs.asdict(Settings()).items():
            if name not in _CALIBRATION_SETTINGS and getattr(calibration, name) != default:
                raise SettingError(
                    f"calibration.{name} does not apply to the task {config.task!r}, whose method "
                    f"is set under [{config.task}]"
                )
        self.levels, self._seed = calibration.levels, calibration.seed
        self._features = section.features
        own = msgspec.structs.asdict(section)
        given: dict[str, Any] = own | {
            "confidence_level": self.levels,
            "window": calibration.window,
        }
        self.settings = given | {"seed": self._seed}
        self._arguments = {n: v for n, v in given.items() if v is not None and n != "features"}
        self._new_model(0)  # so that a bad setting shows before the first event
        self._keys: list[Key] = []
        self._models: list[Any] = []
        self._first_feature = _BOUNDS + 2 * len(self.levels)
        self._tickets: Floats = np.zeros((0, self._first_feature + len(self._features)))

    @abc.abstractmethod
    def _new_model(self, seed: int) -> Any: ...

    def refusals(self, events: Events, unpredicted: NDArray[np.bool_]) -> dict[int, str]:
        refusals = {}
        unusable = ~unpredicted & ~(np.abs(events.value) <= LARGEST_VALUE)
        for row in np.flatnonzero(unusable | ~events.is_label).tolist():
            try:
                if unusable[row]:
                    FINITE.one("y" if events.is_label[row] else "y_pred", events.value.item(row))
                given = None if events.features is None else events.features[row]
                for name in self._features:
                    value = given.get(name) if isinstance(given, dict) else None
                    if not (isinstance(value, float) and abs(value) <= LARGEST_VALUE):
                        FINITE.one(f"feature {name!r}", value)
            except InputError as error:
                refusals[row] = str(error)
        return refusals

    def add_series(self, keys: list[Key]) -> None:
        self._keys += keys
        self._models += [self._new_model(key_seed(key, self._seed)) for key in keys]

    def execute(self, work: Work) -> Done:
        tickets = self._tickets = grown(self._tickets, work.slots)
        shown = np.empty((work.outputs + len(work.labels), self._first_feature))
        given: Any = work.events.features
        series, values = work.series.tolist(), work.events.value.tolist()
        takes_prediction = self.needs.prediction is not None
        for action, row, slot, out in work.plan.tolist():
            if action == ISSUE:
                x = [given[row][name] for name in self._features]
                try:
                    issued = self._models[series[row]].predict(x, *[values[row]] * takes_prediction)
                except Exception as error:
                    raise LearnerError(row, error) from error
                bounds = (bound for pair in issued.bounds for bound in pair)
                tickets[slot] = series[row], issued.prediction, *bounds, *x
            elif action == JUDGE:
                ticket = tickets[slot].tolist()
                x, y_pred = ticket[self._first_feature :], [ticket[_PREDICTION]] * takes_prediction
                self._models[int(ticket[_SERIES])].learn(x, *y_pred, work.labels[row])
            if out >= 0:
                shown[out] = tickets[slot, : self._first_feature]
        return self._done(shown, work)

    def gauges(self, series: Ints) -> dict[str, Floats]:
        sizes = [len(self._models[number]) for number in series.tolist()]
        return {"effective_size": np.array(sizes, float)}

    def export(self, series: Ints, slots: Ints) -> dict[str, Any]:
        tickets = self._tickets[slots]
        tickets[:, _SERIES] = np.searchsorted(series, tickets[:, _SERIES])
        models = [(self._keys[n], self._models[n].export_state()) for n in series.tolist()]
        return {"models": models, "tickets": tickets}

    def restore_shared(self, content: dict[str, Any]) -> None:
        """Series share nothing."""

    def adopt(self, content: dict[str, Any], slots: Ints) -> None:
        first = len(self)
        self.add_series([stored_key(key) for key, _ in content["models"]])
        for model, (_, state) in zip(self._models[first:], content["models"], strict=True):
            model.restore_state(state)
        tickets = checked_array(content["tickets"], np.float64, len(slots), self._tickets.shape[1])
        require(np.isin(tickets[:, _SERIES], range(len(self) - first)).all(), "a ticket has no key")
        tickets[:, _SERIES] += first
        self._tickets = grown(self._tickets, int(slots.max(initial=-1)) + 1)
        self._tickets[slots] = tickets

    def __len__(self) -> int:
        return len(self._models)

    def _done(self, shown: Floats, work: Work) -> Done:
        issued = shown[:, _PREDICTION], shown[:, _BOUNDS::2], shown[:, _BOUNDS + 1 :: 2]
        widths = issued[2] - issued[1]
        statuses = np.select([np.isinf(widths), np.isnan(widths)], [WARMING_UP, EMPTY], OK)
        prediction, lower, upper = (column[work.outputs :] for column in issued)
        return Done(
            Answers(statuses.max(axis=1).astype(np.uint8), interval_columns(self.levels, *issued)),
            interval_verdicts(self.levels, prediction, lower, upper, work.labels),
            np.full(len(work.labels), math.nan),
            [],
            {},
        )


class Refit(_PointTask):
    """Fits keep no state beyond the points, so a user's model is never stored."""

    needs = Needs(prediction=None, label="number")

    def _new_model(self, seed: int) -> Any:
        arguments: dict[str, Any] = self._arguments | {"seed": seed}
        if "model" not in arguments:
            return ConformalRidge(**arguments)
        name = arguments.pop("model")
        try:
            learner = pkgutil.resolve_name(name)(**arguments.pop("options", {}))
        except Exception as error:
            raise SettingError(f"refit.model {name!r} cannot be made: {error!r}") from error
        return RefitRegressor(learner, **arguments)


class Localized(_PointTask):
    needs = Regression.needs
    models = Regression.models
    consult = Regression.consult

    def _new_model(self, seed: int) -> Any:
        return LocalizedCalibrator(**self._arguments, seed=seed)
