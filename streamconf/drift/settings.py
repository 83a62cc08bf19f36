"""The settings of drift detection: `Calibrator(drift=...)`, and `[calibration.drift]`."""

from types import ModuleType
from typing import Any

import msgspec

from streamconf.kernels.drift import dkw, martingale
from streamconf.kernels.drift.records import ERRORS, MISSES, NOTHING
from streamconf.validation import require_choice, whole_number

DETECTORS = {"cusum": martingale, "shiryaev_roberts": martingale, "dkw": dkw}
_RANGES = {"run_length": (2, 10**15), "spacing": (0, 10**9), "max_held": (1, 10**6)}


class Drift(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How a calibrator looks for drift. `on_drift` says what it does on finding some.

    Parameters
    ----------
    run_length
        While a key's errors are exchangeable, its false alarms are on average at least this many
        labels apart.
    detector
        "cusum", "shiryaev_roberts", "dkw", or a river detector, of which each key gets a copy.
        A river detector keeps its own false-alarm rate, and cannot be saved.
    spacing
        An alarm raises the evidence that the next one needs, for about this many labels, so that
        even restless errors alarm only about this often. 0 turns that off.
    max_held
        The most labels of one key that wait for those of earlier predictions.
    """

    run_length: int = 100_000
    detector: Any = "cusum"
    spacing: int = 1000
    max_held: int = 100_000

    def __post_init__(self) -> None:
        if self.plugin is None:
            require_choice("detector", self.detector, DETECTORS)
        for name, limits in _RANGES.items():
            count = whole_number(name, getattr(self, name), *limits)
            msgspec.structs.force_setattr(self, name, count)

    @property
    def plugin(self) -> Any:
        is_instance = not isinstance(self.detector, type)
        return self.detector if is_instance and hasattr(self.detector, "drift_detected") else None

    @property
    def takes_misses(self) -> bool:
        """Whether the detector is one of river's binary ones; others take the errors' sizes."""
        if self.plugin is None:
            return False
        from river.base import BinaryDriftDetector

        return isinstance(self.plugin, BinaryDriftDetector)

    @property
    def kernels(self) -> ModuleType:
        return DETECTORS[self.detector] if self.plugin is None else martingale

    def tuning(self, response: int) -> tuple[int, ...]:
        """The fields of the kernels' TUNING record."""
        relays = NOTHING if self.plugin is None else MISSES if self.takes_misses else ERRORS
        cusum = self.detector == "cusum"
        return self.run_length, cusum, self.spacing, self.max_held, response, relays
