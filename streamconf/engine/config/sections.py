"""The sections of a config that belong to the engine itself."""

import math
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from streamconf.calibration.settings import Duration, seconds
from streamconf.errors import SettingError

_Count = Annotated[int, Meta(ge=1, le=500_000_000)]


class Fields(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """`[fields]`: what a file's columns, or a message's fields, are called."""

    y: str = "y"
    y_pred: str = "y_pred"
    key: str = "key"
    id: str = "id"
    time: str = "time"
    label_time: str = "label_time"
    horizon: str = "horizon"
    weight: str = "weight"
    scale: str = "scale"
    band_low: str = "band_low"
    band_high: str = "band_high"
    features: str = "features"
    probabilities: str = "probabilities"
    score: str = "score"


class JoinSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """`[join]`: how long and how many events wait for their other half."""

    label_timeout: Duration | None = None
    max_pending: _Count = 1_000_000
    max_early: _Count = 1_000_000
    max_finished: _Count = 100_000

    def __post_init__(self) -> None:
        if self.label_timeout is not None:
            self.label_timeout = seconds("label_timeout", self.label_timeout)

    @property
    def timeout_seconds(self) -> float:
        return float(self.label_timeout or math.inf)


class LearnerSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """`[learner]`: the river model that predicts for events that bring features."""

    model: str  # a built-in name, or "module:factory"
    features: tuple[str, ...] = ()  # the columns of a file; of a message, all by default
    per_key: bool = False
    options: dict[str, Any] = {}  # passed to the model's factory

    def __post_init__(self) -> None:
        if len(set(self.features)) < len(self.features):
            raise SettingError(f"features names a column twice: {list(self.features)}")
