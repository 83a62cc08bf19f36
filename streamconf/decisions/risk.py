"""Keeps any bounded loss at a target, by choosing how much margin each output gets."""

import math
from typing import Any, Self

import msgspec
import numpy as np

from streamconf.calibration.issued import Status
from streamconf.calibration.ranges import FINITE, POSITIVE, Range, exact_rate
from streamconf.decisions.issuer import Decision, Issuer
from streamconf.decisions.losses import AnyLoss, CustomLoss
from streamconf.decisions.risk_bounds import UNIT, expected_loss_budget, tested_loss_budget
from streamconf.errors import InputError, SettingError
from streamconf.kernels.views import Floats
from streamconf.levels import checked_level, miss_rate
from streamconf.storage.envelope import checked_array, require
from streamconf.storage.score_window import checked_window
from streamconf.validation import require_choice

_METHODS = ("crc", "rcps", "ltt")
_MOST_LOSSES = 250_000_000  # a gigabyte
_CHUNK_CELLS = 1 << 16  # keeps the losses of a batch in the CPU's cache
_STEP = Range(1e-9, 1, "a share of the grid, above 0 and at most 1")


class RiskDecision(Decision, gc=False):
    """`output` is what the loss makes of the prediction at this `margin`."""

    margin: float
    status: Status
    output: Any
    prediction: Any


class _Controller(Issuer):
    def __init__(self, loss: AnyLoss, risk: float, **settings: Any) -> None:
        if not isinstance(loss, AnyLoss):
            raise SettingError(
                "loss must be MissedLabels(), MissedPixels(), UncoveredPixels() or "
                f"CustomLoss(grid); got {loss!r:.80}"
            )
        if not loss.monotone and settings.get("method") != "ltt":
            raise SettingError('a loss that is not monotone needs RiskController(method="ltt")')
        risk = POSITIVE.setting("risk", risk)
        name = "risk" if loss.bound == 1 else "risk, as a share of the loss's bound,"
        self._loss, self._risk = loss, exact_rate(name, risk / loss.bound)
        super().__init__(loss=loss, risk=risk, **settings)

    @property
    def margin(self) -> float:
        """The margin that the next prediction gets."""
        return self._choice()[0]

    def predict(self, y_pred: Any = None) -> RiskDecision:
        """Apply the present margin to one event's prediction; a `CustomLoss` takes none."""
        checked = self._loss.checked([y_pred])  # a copy, so the caller may reuse its array
        prediction = None if checked is None else checked[0]
        margin, status = self._choice()
        output = self._loss.output(prediction, margin)  # type: ignore[arg-type]
        return self._ledger.issue(RiskDecision(margin, status, output, prediction))

    def _curve(self, issued: RiskDecision, y: Any) -> Floats:
        self._ledger.require_open(issued)
        custom = isinstance(self._loss, CustomLoss)
        predictions: Any = None if custom else np.asarray(issued.prediction)[np.newaxis]
        curve: Floats = self._loss.curves(predictions, [y])[0]
        return curve

    def _choice(self) -> tuple[float, Status]:
        raise NotImplementedError

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        loss: Any = msgspec.convert(settings["loss"], AnyLoss)
        return super()._from_settings(settings | {"loss": loss})


class RiskController(_Controller):
    """Chooses the least margin that the latest `window` events show to be safe.

    >>> from streamconf.decisions import MissedLabels
    >>> controller = RiskController(MissedLabels(), risk=0.1)
    >>> controller.learn_many([[0.9, 0.6, 0.2]] * 20, [[True, True, False]] * 20)
    >>> controller.predict([0.7, 0.3, 0.65]).output.tolist()
    [True, False, True]

    With "crc" the expected loss is at most `risk` (Angelopoulos et al. 2024). With "rcps" (Bates et
    al. 2021), each margin's true risk is at most `risk` with probability `confidence_level`. "ltt"
    (Angelopoulos et al. 2021) promises the same for a loss that need not be monotone.

    While no margin is shown to be safe, the status is warming up and the margin is the largest,
    or NaN for a loss that is not monotone.
    """

    KIND = "risk controller"
    Issued = RiskDecision

    def __init__(
        self,
        loss: AnyLoss,
        risk: float = 0.1,
        method: str = "crc",
        *,
        confidence_level: float = 0.9,
        window: int = 1000,
    ) -> None:
        require_choice("method", method, _METHODS)
        level, size = checked_level(confidence_level), checked_window(window)
        super().__init__(loss, risk, method=method, confidence_level=level, window=size)
        margins = len(loss.grid)
        if size * margins > _MOST_LOSSES:
            raise SettingError(f"window times the grid's size must be at most {_MOST_LOSSES:,}")
        self._chance = float(miss_rate(level)) / (margins if method == "ltt" else 1)
        self._ring = np.zeros((size, margins), np.int32)  # pages are taken as it fills
        self._totals = np.zeros(margins, np.int64)
        self._added = 0
        self._chosen: tuple[float, Status] | None = None

    def update(self, issued: RiskDecision, y: Any) -> None:
        """Learn from an event's outcome. O(grid), besides reading the outcome."""
        losses = _in_units(self._curve(issued, y))
        oldest = self._ring[self._added % len(self._ring)]
        self._totals += losses - oldest
        oldest[:] = losses
        self._added, self._chosen = self._added + 1, None
        self._ledger.close(issued)

    def learn_many(self, y_pred: Any, y: Any) -> None:
        """Learn from labelled events of one shape, along the first axis, that have no tickets."""
        predictions = self._loss.checked(y_pred)
        try:
            count = len(y)
            fits = predictions is None or len(predictions) == count
        except TypeError:
            fits = False
        if not fits:
            raise InputError("y_pred and y must each have one entry for each event")
        y = np.asarray(y) if hasattr(y, "to_numpy") else y
        kept = np.empty((min(count, len(self._ring)), len(self._totals)), np.int32)
        for start in range(0, count, chunk := _CHUNK_CELLS // len(self._totals)):
            stop = min(start + chunk, count)
            given: Any = None if predictions is None else predictions[start:stop]
            curves = self._loss.curves(given, y[start:stop])
            if (end := stop - count + len(kept)) > 0:
                kept[max(end - len(curves), 0) : end] = _in_units(curves[-end:])
        self._keep(kept)

    def _keep(self, losses: Any) -> None:
        slots = (self._added + np.arange(len(losses))) % len(self._ring)
        evicted = self._ring[slots[slots < self._added]]
        self._totals += losses.sum(axis=0, dtype=np.int64) - evicted.sum(axis=0, dtype=np.int64)
        self._ring[slots] = losses
        self._added, self._chosen = self._added + len(losses), None

    def _choice(self) -> tuple[float, Status]:
        if self._chosen is None:
            size = min(self._added, len(self._ring))
            if self._settings["method"] == "crc":
                budget = expected_loss_budget(size, self._risk)
            else:
                budget = tested_loss_budget(size, float(self._risk), self._chance)
            first = int((self._totals <= budget).argmax())
            if self._totals[first] <= budget:
                self._chosen = self._loss.grid[first], Status.OK
            else:
                fallback = self._loss.grid[-1] if self._loss.monotone else math.nan
                self._chosen = fallback, Status.WARMING_UP
        return self._chosen

    def _state(self) -> object:
        ages = np.arange(max(self._added - len(self._ring), 0), self._added)
        return self._ring[ages % len(self._ring)]

    def _adopt(self, state: Any) -> None:
        losses = checked_array(state, np.int32, -1, len(self._totals))
        fits = len(losses) <= len(self._ring) and ((losses >= 0) & (losses <= UNIT)).all()
        require(fits, "a loss is impossible")
        self._keep(losses)


class RollingRiskController(_Controller):
    """Steers the margin so that the mean loss tends to `risk` on any stream (Feldman et al. 2023).

    Each outcome moves a position along the grid by `step * (loss - risk)` of its length, starting
    from the middle. The position is never clipped: past the top it gives the largest margin, and
    below the bottom a margin of -inf, which means an empty output and counts as the full loss.

    >>> from streamconf.decisions import MissedLabels
    >>> controller = RollingRiskController(MissedLabels(), risk=0.1, step=0.1)
    >>> controller.update(controller.predict([0.2]), [True])
    >>> controller.margin
    0.59
    """

    KIND = "rolling risk controller"
    Issued = RiskDecision

    def __init__(self, loss: AnyLoss, risk: float = 0.1, *, step: float = 0.02) -> None:
        self._step = _STEP.setting("step", step)
        super().__init__(loss, risk, step=self._step)
        self._position = 0.5

    def update(self, issued: RiskDecision, y: Any) -> None:
        """Learn from the loss of the output that was issued."""
        curve = self._curve(issued, y)
        place = self._loss.margins.searchsorted(issued.margin)
        loss = 1.0 if issued.status is Status.EMPTY else float(curve[place])
        self._position += self._step * (loss - float(self._risk))
        self._ledger.close(issued)

    def _choice(self) -> tuple[float, Status]:
        if self._position < 0:
            return -math.inf, Status.EMPTY
        grid = self._loss.grid
        return grid[round(min(self._position, 1) * (len(grid) - 1))], Status.OK

    def _state(self) -> object:
        return self._position

    def _adopt(self, state: Any) -> None:
        self._position = FINITE.one("position", state)


def _in_units(curves: Floats) -> Any:
    return np.rint(curves * UNIT).astype(np.int32)
