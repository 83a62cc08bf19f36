"""Methods that read their threshold from the window."""

import math
from types import ModuleType
from typing import ClassVar

from streamconf.calibration.methods.base import Method, require_between
from streamconf.errors import SettingError
from streamconf.kernels.methods import aci, dtaci, split


class Split(Method, frozen=True, tag="split"):
    """Split conformal prediction on a sliding window (Papadopoulos et al. 2002)."""

    kernels: ClassVar[ModuleType] = split


class Weighted(Method, frozen=True, tag="weighted"):
    """Weighted conformal prediction (Tibshirani et al. 2019; Barber et al. 2023).

    Each prediction multiplies the weights of its key's earlier scores by `decay`. Left unset,
    the caller's own weights stand alone, and predictions without one decay by 0.99, or by less
    where the level needs a longer memory.
    """

    kernels: ClassVar[ModuleType] = split
    decay: float | None = None

    def __post_init__(self) -> None:
        require_between("decay", self.decay, 0, 1)

    def shared_settings(self, least_miss_rate: float) -> dict[str, float]:
        decay = self.decay or max(0.99, 1 - least_miss_rate / 10)
        if decay <= 1 - least_miss_rate:
            raise SettingError(
                f"decay {decay} forgets so fast that every interval would be unbounded; "
                f"these levels need a decay above {1 - least_miss_rate:g}"
            )
        return {"decay_rate": -math.log(decay), "always_decay": self.decay is not None}


class ACI(Method, frozen=True, tag="aci"):
    """Adaptive conformal inference (Gibbs and Candès 2021), with its paper's step by default."""

    kernels: ClassVar[ModuleType] = aci
    step: float = 0.005

    def __post_init__(self) -> None:
        require_between("step", self.step, 0, 1)


class DtACI(Method, frozen=True, tag="dtaci"):
    """Dynamically tuned ACI (Gibbs and Candès 2024).

    Eight experts have steps that double from `smallest_step`. Their mixture competes with the
    best of them on every stretch of `horizon` labels.
    """

    kernels: ClassVar[ModuleType] = dtaci
    smallest_step: float = 0.001
    horizon: int = 500

    def __post_init__(self) -> None:
        require_between("smallest_step", self.smallest_step, 0, 1)
        require_between("horizon", self.horizon, 1, 1e9)
