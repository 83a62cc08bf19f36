"""The `[outliers]` section."""

import msgspec

from streamconf.calibration.ranges import FINITE, exact_rate
from streamconf.decisions.outliers import checked_horizon
from streamconf.storage.score_window import checked_window
from streamconf.validation import whole_number


class OutlierSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    fdr: float = 0.1
    horizon: int | float | None = None  # events of a key after which the rule starts afresh
    reference_size: int = 2000  # how many of its first scores each key takes for normal
    reference_scores: tuple[float, ...] = ()  # or else one ready reference for all keys
    train_size: int = 1000  # the events that a [learner] learns from before it is frozen

    def __post_init__(self) -> None:
        FINITE.column("reference_scores", self.reference_scores)
        self.reference_size = len(self.reference_scores) or self.reference_size
        checked_window(self.reference_size, "reference_size")
        whole_number("train_size", self.train_size, 0, 10**9)
        self.checked_horizon()

    def checked_horizon(self) -> float:
        return checked_horizon(self.horizon, exact_rate("fdr", self.fdr), self.reference_size)
