"""What every model on a window of points shares: tickets, labels and the stored form."""

import math
import threading
import zlib
from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np

from streamconf.calibration.ranges import FINITE
from streamconf.kernels.views import WORD, Floats
from streamconf.learners.refit.issued import IssuedInterval, IssuedSet, PointTicket
from streamconf.learners.refit.points import Points
from streamconf.learners.refit.rules import Bounds, require_room
from streamconf.levels import checked_levels
from streamconf.storage.envelope import Saveable
from streamconf.storage.tickets import Ledger
from streamconf.validation import whole_number

MAX_POINTS = 100_000

# A label that repeats an earlier one can lie exactly on a bound. Bounds move outwards by this
# share of their size, so that rounding does not decide against it.
_ROUNDING = 2.0**-42


class PointModel:
    """`settings` are the constructor's other arguments, checked, as plain data."""

    def __init__(
        self, confidence_level: float | Sequence[float], window: int, **settings: Any
    ) -> None:
        self.levels = checked_levels(confidence_level)
        window = whole_number("window", window, 2, MAX_POINTS)
        require_room(window, self.levels, settings.get("method", ""))
        self._settings = {"confidence_level": self.levels, "window": window, **settings}
        self._ledger = Ledger("model", zlib.crc32(msgspec.msgpack.encode(self._settings)))
        self._points = Points(window)
        self._lock = threading.Lock()

    def update(self, issued: IssuedInterval | IssuedSet, y: Any) -> None:
        """Learn from the label of a prediction: at any time, in any order, and once only."""
        with self._lock:
            ticket, size = getattr(issued, "ticket", None), self._points.width * WORD
            if not isinstance(ticket, PointTicket) or len(ticket.row) != size:
                raise self._ledger.foreign(issued)
            self._ledger.require_open(ticket)
            row = np.frombuffer(ticket.row).copy()
            row[-1] = self._label(y, row.item(-1))
            self._learn(row)
            self._ledger.close(ticket)

    def export_state(self) -> dict[str, Any]:
        """All that events have changed, as plain data and views of arrays."""
        return {
            "issued": self._ledger.issued,
            "judged": self._ledger.judged,
            "points": self._points.export(),
            "fits": self._export_fits(),
        }

    def restore_state(self, content: dict[str, Any]) -> None:
        """Take a stored `export_state` of a model with the same settings."""
        self._ledger.restore(content["issued"], content["judged"])
        self._points.restore(content["points"])
        self._restore_fits(content["fits"])

    def __len__(self) -> int:
        """The number of points in the window."""
        return len(self._points.rows)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r:.60}" for name, value in self._settings.items())
        return f"{type(self).__name__}({settings})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _label(self, y: Any, noted: float) -> float:
        """The last number of a point's row, given what `predict` noted there."""
        return FINITE.one("y", y)

    def _learn(self, row: Floats) -> None:
        raise NotImplementedError

    def _export_fits(self) -> dict[str, Any]:
        return {}

    def _restore_fits(self, content: dict[str, Any]) -> None:
        """Nothing, for fits that follow from the points alone."""

    def _learn_unissued(self, x: Any, y: Any, noted: float = 0.0) -> None:
        with self._lock:
            label = self._label(y, noted)
            row = self._points.read(x)
            row[-1] = label
            self._learn(row)

    def _ticket(self, row: Floats) -> PointTicket:
        return self._ledger.issue(PointTicket(row=row.tobytes()))

    def _issue(self, row: Floats, prediction: float, bounds: Bounds) -> IssuedInterval:
        size = abs(prediction) if math.isfinite(prediction) else 0.0
        widened = [
            (lower - _ROUNDING * (abs(lower) + size), upper + _ROUNDING * (abs(upper) + size))
            for lower, upper in bounds
        ]
        closed = [pair if pair[0] <= pair[1] else (math.nan, math.nan) for pair in widened]
        return IssuedInterval(prediction, self.levels, closed, self._ticket(row))


class SaveablePointModel(Saveable, PointModel):
    """A model with nothing of the user's inside, which can be stored without pickle."""

    def to_bytes(self) -> bytes:
        with self._lock:
            return super().to_bytes()

    def _export(self) -> object:
        own = {"settings": self._settings, "fingerprint": self._ledger.origin}
        return own | self.export_state()

    @classmethod
    def _restore(cls, content: Any) -> Self:
        model = cls(**content["settings"])
        model._ledger.origin = int(content["fingerprint"])
        model.restore_state(content)
        return model
