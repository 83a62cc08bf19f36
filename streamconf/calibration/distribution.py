"""Conformal predictive distributions (Vovk et al. 2018)."""

import functools
import math
from typing import Any

import numpy as np

from streamconf.calibration.calibrator import Calibrator
from streamconf.calibration.inputs import checked_question
from streamconf.calibration.issued import Issued
from streamconf.errors import InputError, SettingError
from streamconf.kernels import distribution
from streamconf.kernels.jit import unchecked
from streamconf.kernels.ranks import MISS_RATE
from streamconf.levels import checked_level, miss_rate, rate_fields

_COMPILED: dict[object, tuple[Any, Any]] = {}  # by the module of the calibrator's method


class PredictiveDistribution:
    """What the label of one prediction may be: its centre, plus each past error on its scale.

    It reads the key's window as that is when asked, so ask before this prediction's update.
    Each answer costs at most O(sqrt window).

    >>> calibrator = Calibrator(method="split", score="signed")
    >>> for error in range(-4, 5):
    ...     calibrator.update(calibrator.predict(0.0), error)
    >>> demand = PredictiveDistribution(calibrator, calibrator.predict(100.0))
    >>> demand.quantile(0.8), demand.probability_above(102.5)
    (103.0, 0.25)
    """

    __slots__ = ("_heap", "_keys", "_quantile", "_row", "_share_below", "_ticket")

    def __init__(self, calibrator: Calibrator, issued: Issued) -> None:
        try:
            core = calibrator.core
            self._row, self._ticket = core.rows[issued.key], issued.ticket
        except (AttributeError, KeyError):
            raise _not_waiting() from None
        if core.settings.score != "signed":
            raise SettingError('a predictive distribution needs a calibrator with score="signed"')
        self._heap, self._keys = heap, keys = core.store.heap, core.store.keys
        if core.method not in _COMPILED:
            _COMPILED[core.method] = (
                unchecked(distribution.quantile, heap, keys, 0, bytearray(), *_tail(0.5)),
                unchecked(distribution.share_below, heap, keys, 0, bytearray(), 0.0, 0.0),
            )
        self._quantile, self._share_below = _COMPILED[core.method]

    def quantile(self, probability: float) -> float:
        """Rounded away from the median, like the bounds of an interval; infinite if too far out."""
        rate, sign = _tail(probability)
        waiting, value = self._quantile(self._heap, self._keys, self._row, self._ticket, rate, sign)
        if not waiting:
            raise _not_waiting()
        return value  # type: ignore[no-any-return]

    def probability_above(self, threshold: float) -> float:
        """That the label exceeds `threshold`. NaN while the key has no scores."""
        return 1.0 - self.cdf(threshold)

    def cdf(self, y: float, tie_share: float | None = None) -> float:
        """The probability that the label is at most `y`. NaN while the key has no scores.

        Give a uniform draw as `tie_share` for the randomized value, which is exactly uniform at
        the true label while errors are exchangeable.
        """
        y, share = checked_question(y, 0.5 if tie_share is None else tie_share)
        share = math.nan if tie_share is None else share
        waiting, value = self._share_below(
            self._heap, self._keys, self._row, self._ticket, y, share
        )
        if not waiting:
            raise _not_waiting()
        return value  # type: ignore[no-any-return]

    def __reduce__(self) -> Any:
        raise TypeError("a distribution is a view of its calibrator; keep that and the prediction")


@functools.lru_cache(maxsize=1024)
def _tail(probability: float) -> tuple[Any, float]:
    """The miss rate beyond a quantile, and its side."""
    above = miss_rate(checked_level(probability, "probability"))
    return np.array([rate_fields(min(above, 1 - above))], MISS_RATE), -1.0 if above > 0.5 else 1.0


def _not_waiting() -> InputError:
    return InputError(
        "a distribution needs a calibrator, and a prediction of its own that has not had its label"
    )
