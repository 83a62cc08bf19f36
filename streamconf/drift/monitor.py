"""The calibrator's drift detector on its own."""

from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamconf.drift.alarms import Alarm
from streamconf.drift.checks import checked_scores
from streamconf.drift.settings import DETECTORS, Drift
from streamconf.errors import InputError
from streamconf.kernels.drift import alone
from streamconf.kernels.drift.records import REPORT
from streamconf.kernels.jit import unchecked
from streamconf.kernels.strict import NUMBER
from streamconf.kernels.views import WORD
from streamconf.storage.envelope import Saveable, checked_array
from streamconf.validation import require_choice, whole_number

_BLOCK_AT = alone.STATE.itemsize // WORD


class DriftMonitor(Saveable):
    """Says when a stream of scores has stopped being exchangeable. O(1) time and memory.

    While they are, false alarms are on average at least `run_length` scores apart, whatever the
    scores' law. It starts afresh after an alarm. `detector` and `spacing` are those of `Drift`.

    >>> monitor = DriftMonitor(run_length=100_000)
    >>> scores = np.random.default_rng(0).normal(size=600) * np.repeat([1, 3], 300)
    >>> [t for t, score in enumerate(scores) if monitor.update(score)]
    [324]
    >>> monitor.alarm.change_serial, monitor.alarm.direction
    (300, 'growing')
    """

    KIND = "drift monitor"

    def __init__(
        self, run_length: int = 100_000, seed: int = 0, *, detector: str = "cusum", spacing: int = 0
    ) -> None:
        require_choice("detector", detector, DETECTORS)
        self.settings = Drift(run_length=run_length, detector=detector, spacing=spacing)
        self._seed = whole_number("seed", seed, 0)
        self._words = np.zeros(_BLOCK_AT + self.settings.kernels.BLOCK_WORDS)
        self._state = self._words[:_BLOCK_AT].view(alone.STATE).reshape(())
        self._write_fixed_fields()
        self._entries = alone.entries_for(self.settings.kernels)
        self._update: Any = self._first_update

    @property
    def evidence(self) -> float:
        """An alarm needs this to reach the run length."""
        return float(self._state["monitor"]["evidence"])

    @property
    def alarm(self) -> Alarm | None:
        """The latest alarm. Scores are numbered from 0."""
        monitor = self._state["monitor"]
        return Alarm.from_record(None, monitor["alarm"]) if monitor["alarms"] else None

    def update(self, score: float) -> bool:
        """Take one score, and return whether it raised an alarm."""
        kernel = self._update  # Python 3.11 calls a local name sooner than an attribute
        try:
            alarmed: bool | None = kernel(self._words, score)
        except (TypeError, ValueError, OverflowError):
            alarmed = None
        if alarmed is None:
            raise InputError(f"score must be a number; got {score!r:.80}")
        return alarmed

    def update_many(self, scores: ArrayLike) -> NDArray[np.bool_]:
        """`update` for each score of a column."""
        column = checked_scores("scores", scores, least=0)
        alarmed = np.empty(len(column), bool)
        self._entries.update_many(self._words, column, alarmed)
        return alarmed

    def _first_update(self, *arguments: object) -> Any:
        self._update = unchecked(self._entries.update, self._words, NUMBER)
        return self._update(*arguments)

    def _write_fixed_fields(self) -> None:
        self._state["seed"], self._state["tuning"] = self._seed, self.settings.tuning(REPORT)
        self._state["monitor"]["block"] = _BLOCK_AT, len(self._words) - _BLOCK_AT

    def _export(self) -> object:
        return {"settings": self.settings, "seed": self._seed, "words": self._words}

    @classmethod
    def _restore(cls, content: Any) -> Self:
        drift = msgspec.convert(content["settings"], Drift)
        self = cls(
            drift.run_length, content["seed"], detector=drift.detector, spacing=drift.spacing
        )
        self._words[:] = checked_array(content["words"], np.float64, len(self._words))
        self._write_fixed_fields()
        return self
