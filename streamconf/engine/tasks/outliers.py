"""A p-value and a flag for each event, at once: `OutlierDetector.predict`, for many keys."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.keys import Key
from streamconf.calibration.ranges import FINITE, exact_rate
from streamconf.decisions.windows import KernelWindow
from streamconf.engine.config import Config
from streamconf.engine.events import Events, Features
from streamconf.engine.models import encoded
from streamconf.engine.results import Answers, Verdicts
from streamconf.engine.tasks.base import Done, Needs, Task, Work
from streamconf.errors import SettingError
from streamconf.kernels import lond
from streamconf.kernels.outlier_keys import KEY, WARMING_UP, judge_keyed
from streamconf.kernels.views import Floats, Ints
from streamconf.levels import rate_fields
from streamconf.storage.envelope import checked_array, require
from streamconf.storage.store import Store

_STATUSES = ("ok", "warming_up", "blind")
_TRAINING = "_streamconf_training"  # kept on a model, so that the two are saved and moved together


def _distance() -> Any:
    from streamconf.decisions.distance import Distance

    return encoded(Distance())


def _loda(seed: int, **options: Any) -> Any:
    from river import anomaly

    return encoded(anomaly.LODA(seed=seed, **options))


DETECTORS: dict[str, Callable[..., Any]] = {"distance": _distance, "loda": _loda}


class Outliers(Task):
    needs = Needs(prediction="score", label=None)
    statuses = _STATUSES
    counters = {  # noqa: RUF012
        "flagged": "events that were flagged as outliers",
        "blind": "events that could not have been flagged, whatever their score",
    }
    models = DETECTORS
    levels = ()

    def __init__(self, config: Config) -> None:
        self._settings = settings = config.outliers
        self._has_learner = config.learner is not None
        if self._has_learner and settings.reference_scores:
            raise SettingError(
                "outliers.reference_scores cannot come from a [learner] that has yet to be "
                "trained: drop one of the two"
            )
        fdr, horizon = exact_rate("fdr", settings.fdr), settings.checked_horizon()
        self._rules = np.array([(rate_fields(fdr), horizon, math.nan)], lond.RULE)
        self._untrained = 0, _fingerprint((config.learner, config.calibration.seed), 0)
        self._scorers: list[int] = []  # of the present batch's events, where a learner scores them

        self._store = Store(KEY)
        self._shared = KernelWindow(settings.reference_size)
        self._shared.extend(np.sort(settings.reference_scores))
        self.settings = msgspec.structs.asdict(settings) | {
            "method": "lond",
            "horizon": horizon,
            "reference_scores": f"checksum {_fingerprint(sorted(settings.reference_scores), 0):x}",
        }

    def refusals(self, events: Events, unpredicted: NDArray[np.bool_]) -> dict[int, str]:
        scored = ~events.is_label & ~unpredicted
        if self._has_learner:
            reason = "score cannot be compared with those of the [learner]; send features alone"
            return dict.fromkeys(np.flatnonzero(scored).tolist(), reason)
        rows = np.flatnonzero(scored & (np.abs(events.value) > FINITE.high)).tolist()
        return {row: f"score must be {FINITE.rule}; got {events.value[row]}" for row in rows}

    def add_series(self, keys: list[Key]) -> None:
        self._store.add_rows(len(keys))

    def consult(self, model: Any, features: Features) -> float:
        """A model learns from its first events, which get no score, and never again."""
        learned, fingerprint = vars(model).get(_TRAINING, self._untrained)
        self._scorers.append(fingerprint)
        if learned >= self._settings.train_size:
            return FINITE.one("its score", model.score_one(features))
        vars(model)[_TRAINING] = learned + 1, _fingerprint(features, fingerprint)
        model.learn_one(features)
        return math.nan

    def execute(self, work: Work) -> Done:
        events, store = work.plan["row"], self._store
        scores = work.events.value[events]
        scorers = np.array(self._scorers or np.zeros(len(events)), np.int64)
        self._scorers.clear()
        columns = work.series[events], scores, scorers
        results = p_values, verdicts = np.empty(len(events)), np.empty(len(events), np.uint8)
        arguments = *self._shared.arrays, self._rules, columns, results
        done = 0
        while (done := judge_keyed(store.heap, store.keys, *arguments, done)) < len(events):
            store.make_room()

        flags, blind = verdicts == lond.OUTLIER, verdicts == lond.BLIND
        status = np.zeros(len(events), np.uint8)
        status[verdicts == WARMING_UP] = _STATUSES.index("warming_up")
        status[blind] = _STATUSES.index("blind")
        answers = {"score": scores, "p_value": p_values, "flag": flags}
        none = np.zeros((0, 0))
        return Done(
            Answers(status, answers),
            Verdicts(none.astype(np.bool_), none.astype(np.int8), none, none),
            np.zeros(0),
            [],
            {"flagged": int(np.count_nonzero(flags)), "blind": int(np.count_nonzero(blind))},
        )

    def gauges(self, series: Ints) -> dict[str, Floats]:
        sizes = self._store.column("window", "size")
        return {"effective_size": (sizes[series] + len(self._shared)).astype(float)}

    def export(self, series: Ints, slots: Ints) -> dict[str, Any]:
        return self._store.export(series)

    def restore_shared(self, content: dict[str, Any]) -> None:
        """The config holds all that keys share."""

    def adopt(self, content: dict[str, Any], slots: Ints) -> None:
        count = len(checked_array(content["scorer"], np.int64, -1))
        rows = self._store.add_rows(count) + np.arange(count)
        self._store.restore(rows, content)
        limits = self._store.column("window", "limit")[rows]
        progress = self._store.column("progress")[rows]
        require(np.isin(limits, (0, self._settings.reference_size)).all(), "a key is malformed")
        flags = progress["flags"]
        require(((flags >= 0) & (flags <= progress["events"])).all(), "a count is impossible")

    def __len__(self) -> int:
        return self._store.size


def _fingerprint(content: object, so_far: int) -> int:
    return zlib.crc32(repr(content).encode(errors="backslashreplace"), so_far)
