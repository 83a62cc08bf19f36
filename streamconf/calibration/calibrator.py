"""The calibrator that library users hold."""

import collections
import datetime
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from streamconf.calibration import inputs
from streamconf.calibration.alarms import KEPT_ALARMS, Alarm
from streamconf.calibration.core import Columns, Core
from streamconf.calibration.delay_line import MAX_DELAY, DelayLine
from streamconf.calibration.inputs import Column, Time
from streamconf.calibration.issued import Issued
from streamconf.calibration.keys import Key
from streamconf.calibration.methods import AnyMethod
from streamconf.calibration.settings import Settings
from streamconf.drift.settings import Drift
from streamconf.errors import InputError
from streamconf.kernels import checks
from streamconf.kernels.entries import ALARMED, FOREIGN_TICKET
from streamconf.kernels.jit import unchecked
from streamconf.kernels.scores import score_of
from streamconf.kernels.strict import NUMBER
from streamconf.kernels.views import Floats
from streamconf.storage.envelope import Saveable
from streamconf.storage.score_window import WindowView
from streamconf.validation import as_float, whole_number

_CHUNK_ROWS = 1 << 14  # keeps a plan in the CPU's cache
_CHUNK_ROWS_PER_KEY = 16  # makes it worth bringing a key's state there
_RETRY = -100
_NOT_A_NUMBER = (TypeError, ValueError, OverflowError)


class Calibrator(Saveable):
    """Gives each prediction an interval, and learns from its label whenever that comes.

    >>> calibrator = Calibrator(confidence_level=0.8, method="split")
    >>> for error in range(1, 10):
    ...     calibrator.update(calibrator.predict(0.0), error)
    >>> calibrator.predict(41.5)
    Issued(lower=33.5, upper=49.5, status='ok')

    Parameters
    ----------
    confidence_level
        One level or several, whose intervals nest.
    method
        A name, or an object of `streamconf.methods` with that method's own settings.
    score
        "absolute", "signed", "normalized" or "cqr". Auto's default is signed, the others' absolute.
    window, max_age
        How many scores a key keeps and, if `max_age` is set, for how long in event time.
    side
        "both", or "upper" or "lower" for a single bound.
    limits
        The least and greatest value that a label can have, such as `(0, None)`.
    pool
        Whether a key with too few scores borrows those of all keys.
    on_drift
        "reweight" (auto's default), "reset", "report" or None (the others' default).
    drift
        A `streamconf.drift.Drift`, with the monitor's run length and detector.
    seed, max_keys
        The seed of the drift monitor, and the number of keys past which a new one is refused.
    """

    KIND = "calibrator"

    def __init__(
        self,
        confidence_level: float | Sequence[float] = 0.9,
        method: str | AnyMethod = "auto",
        *,
        score: str | None = None,
        window: int | None = None,
        max_age: float | str | datetime.timedelta | None = None,
        side: str = "both",
        limits: tuple[float | None, float | None] = (None, None),
        pool: bool = False,
        on_drift: str | None = "default",
        drift: Drift | None = None,
        seed: int = 0,
        max_keys: int = 1_000_000,
    ) -> None:
        given: dict[str, Any] = locals() | {"on_drift": on_drift or "off"}
        settings = Settings(**{name: given[name] for name in Settings.__struct_fields__})
        self._attach(DelayLine(Core(settings)))

    @property
    def settings(self) -> Settings:
        """The settings, with every default filled in."""
        return self.core.settings

    def predict(
        self,
        y_pred: float,
        key: Key = None,
        time: Time | None = None,
        weight: float | None = None,
        scale: float | None = None,
        band: tuple[float, float] | None = None,
    ) -> Issued:
        """The intervals for one prediction. O(log window) for the usual levels.

        `weight` is the event's weight among scores, `scale` the expected size of its error,
        and `band` the model's own low and high quantile, for the score "cqr".
        """
        # Through a local name, Python 3.11 finds the kernel without a search of the class.
        ticket, kernel = self._blank_ticket.copy(), self._predict
        if time is not None or weight is not None or scale is not None or band is not None:
            inputs.write_context(ticket, time, weight, scale, band)
        try:
            code, lower, upper = kernel(self._heap, self._keys, self._rows[key], y_pred, ticket)
        except (KeyError, *_NOT_A_NUMBER):
            code = self._admit(y_pred, key, ticket)
        if not code:
            return Issued(lower, upper, key, self._levels, ticket)
        if code != _RETRY:
            given = {"y_pred": y_pred, "time": time, "weight": weight, "scale": scale, "band": band}
            self.core.prepare_retry(code, **given)
        return self.predict(y_pred, key, time, weight, scale, band)

    def update(self, issued: Issued, y: float) -> Alarm | None:
        """Learn from the label of a prediction: at any time, in any order, and once only.

        Returns the drift alarm that this label raised, if any.
        """
        kernel = self._update
        try:
            code = kernel(self._heap, self._keys, y, issued.ticket)
        except (AttributeError, BufferError, *_NOT_A_NUMBER):
            code = checks.BAD_LABEL if isinstance(issued, Issued) else FOREIGN_TICKET
        return self._after_update(code, issued, y) if code else None

    def run(
        self,
        y_pred: Column,
        y: Column,
        delay: int = 0,
        *,
        key: Column = None,
        time: Column = None,
        weight: Column = None,
        scale: Column = None,
        band: Column = None,
    ) -> tuple[Floats, Floats]:
        """`predict` and `update` over columns: the same bits, several times faster.

        Label t is revealed after prediction t + `delay`, and a NaN label never comes. The last
        `delay` labels wait for the next call or `flush`. Returns the lower and upper bounds,
        with a column per level if there are several.
        """
        delay = whole_number("delay", delay, 0, MAX_DELAY)
        predictions = inputs.numbers("y_pred", y_pred)
        size = len(predictions)
        labels = inputs.numbers("y", y, size)
        context = inputs.context_columns(size, time, weight, scale, band)
        self.core.refuse_faults(predictions, labels, context)
        key_rows = self.core.rows_of(inputs.keys_of(key, size))
        key_rows = key_rows if len(key_rows) == size else key_rows.repeat(size)

        lower, upper = np.empty((2, size, len(self._levels)))
        with self.core.store.lock:
            chunk = max(_CHUNK_ROWS, delay, _CHUNK_ROWS_PER_KEY * len(self._rows))
            for start in range(0, size, chunk):
                rows = slice(start, start + chunk)
                given = context if context is inputs.NO_CONTEXT else context[rows]
                columns = Columns(key_rows[rows], predictions[rows], labels[rows], given)
                lower[rows], upper[rows], _, alarms = self._line.advance(columns, delay)
                self.alarms.extend(alarm for _, alarm in alarms)
        several = isinstance(self.settings.confidence_level, tuple)
        return (lower, upper) if several else (lower[:, 0], upper[:, 0])

    def flush(self) -> None:
        """Reveal the labels that `run` still holds back."""
        self.alarms.extend(alarm for _, alarm in self._line.flush().alarms)

    def keys(self) -> list[Key]:
        """Every key that has had a prediction."""
        return list(self._rows)

    def window(self, key: Key = None) -> WindowView:
        """A live, read-only view of a key's scores: their quantiles, p-values and weights."""
        if key not in self._rows:
            raise InputError(f"key {key!r:.80} has had no prediction")
        return WindowView(self.core.store, self._rows[key])

    def p_value(self, issued: Issued, y: float, tie_share: float = 1.0) -> float:
        """How ordinary the label `y` would be for this prediction, against the present window.

        Two-sided for signed scores. Give a uniform draw as `tie_share` to smooth it.
        """
        if not isinstance(issued, Issued):
            raise inputs.refusal(FOREIGN_TICKET, {})
        y, tie_share = inputs.checked_question(y, tie_share)
        window, settings, ticket = self.window(issued.key), self.settings, issued.fields()
        low, high, scale = (float(ticket[name]) for name in ("low", "high", "scale"))
        edge = low if settings.side == "lower" else high
        score = score_of(y, low, edge, scale, settings.symmetric)
        if math.isnan(score):
            score = math.inf if settings.symmetric else math.copysign(math.inf, y - edge)
        weight = self.core.window_weight(self._rows[issued.key], ticket)
        signs = {tail.sign for tail in settings.tails}
        p_values = [window.p_value(score, weight, tie_share, low=sign < 0) for sign in signs]
        return min(len(signs) * min(p_values), 1.0)

    def __repr__(self) -> str:
        level, method = self.settings.confidence_level, self.settings.method
        return f"Calibrator(confidence_level={level}, method={method!r})"

    def _attach(self, line: DelayLine) -> None:
        self.alarms: collections.deque[Alarm] = collections.deque(maxlen=KEPT_ALARMS)
        self.core = core = line.core  # for the package's own use
        self._line = line
        self._heap, self._keys = core.store.heap, core.store.keys
        self._rows, self._levels = core.rows, core.levels
        self._blank_ticket = bytearray(core.blank_ticket)
        self._predict: Any = self._first_predict
        self._update: Any = self._first_update

    def _first_predict(self, *arguments: object) -> Any:
        self._predict = self._compiled(self.core.entries.predict, 0, NUMBER)
        return self._predict(*arguments)

    def _first_update(self, *arguments: object) -> Any:
        self._update = self._compiled(self.core.entries.update, NUMBER)
        return self._update(*arguments)

    def _compiled(self, entry: Any, *numbers: object) -> Any:
        return unchecked(entry, self._heap, self._keys, *numbers, self._blank_ticket)

    def _admit(self, y_pred: Any, key: Key, ticket: bytearray) -> int:
        """Add a new key and ask for a retry, or return the fault of its first prediction."""
        if fault := self.core.fault_in(as_float(y_pred), ticket):
            return fault
        self.core.rows_of([key])
        return _RETRY

    def _after_update(self, code: int, issued: Issued, y: float) -> Alarm | None:
        if code == ALARMED:
            if alarm := self.core.alarms.fetch(issued.key, self._rows[issued.key]):
                self.alarms.append(alarm)
            return alarm
        self.core.prepare_retry(code, y=y)
        return self.update(issued, y)

    def _export(self) -> object:
        return self._line.export()

    @classmethod
    def _restore(cls, content: Any) -> Self:
        self = cls.__new__(cls)
        self._attach(DelayLine.restore(content))
        return self
