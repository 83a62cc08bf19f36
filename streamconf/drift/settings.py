"""The settings of drift detection: `Calibrator(drift=...)`, and `[calibration.drift]`."""

import numbers
from types import ModuleType

import msgspec

from streamconf.errors import SettingError
from streamconf.kernels.drift import dkw, martingale
from streamconf.suggestions import require_choice

DETECTORS = {"cusum": martingale, "shiryaev_roberts": martingale, "dkw": dkw}
_RANGES = {"run_length": (2, 10**18), "spacing": (0, 10**9), "max_held": (1, 10**6)}


class Drift(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How a calibrator looks for drift. `on_drift` says what it does on finding some.

    Parameters
    ----------
    run_length
        While a key's errors are exchangeable, its false alarms are on average at least this many
        labels apart.
    detector
        "cusum", "shiryaev_roberts" or "dkw".
    spacing
        An alarm raises the evidence that the next one needs, for about this many labels, so that
        even restless errors alarm only about this often. 0 turns that off.
    max_held
        The most labels of one key that wait for those of earlier predictions.
    """

    run_length: int = 100_000
    detector: str = "cusum"
    spacing: int = 1000
    max_held: int = 100_000

    def __post_init__(self) -> None:
        require_choice("detector", self.detector, DETECTORS)
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if not (isinstance(value, numbers.Real) and least <= float(value) <= most):
                raise SettingError(
                    f"{name} must be a count of labels, {least} to {most:,}; got {value!r}"
                )
            msgspec.structs.force_setattr(self, name, round(value))

    @property
    def kernels(self) -> ModuleType:
        return DETECTORS[self.detector]

    def tuning(self, response: int) -> tuple[int, ...]:
        """The fields of the kernels' TUNING record."""
        return self.run_length, self.detector == "cusum", self.spacing, self.max_held, response
