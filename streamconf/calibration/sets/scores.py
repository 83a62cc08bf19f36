"""The table of class scores. Each object carries one score's own settings."""

from typing import TypeAlias

import msgspec

from streamconf.errors import SettingError
from streamconf.validation import checked_flag, is_number, whole_number


class _Score(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="name"):
    pass


class LAC(_Score, frozen=True, tag="lac"):
    """One minus the class's probability (Sadinle et al. 2019): the smallest sets on average."""

    def rule(self) -> tuple[float, ...]:
        """The first fields of the kernels' RULE record."""
        return False, False, 0.0, 0


class APS(_Score, frozen=True, tag="aps"):
    """The probability of all likelier classes, and a random share of the class's own.

    Sets grow with the difficulty of the event (Romano et al. 2020). Without `randomized`, the
    share is 1.
    """

    randomized: bool = True

    def __post_init__(self) -> None:
        checked_flag("randomized", self.randomized)

    def rule(self) -> tuple[float, ...]:
        return True, self.randomized, 0.0, 0


class RAPS(_Score, frozen=True, tag="raps"):
    """APS, plus `penalty` for each rank past `free_ranks` (Angelopoulos et al. 2021)."""

    penalty: float = 0.01
    free_ranks: int = 5
    randomized: bool = True

    def __post_init__(self) -> None:
        checked_flag("randomized", self.randomized)
        whole_number("free_ranks", self.free_ranks, 0, 2**31)
        if not (is_number(self.penalty) and 0 <= float(self.penalty) <= 1000):
            raise SettingError(f"penalty must be a number from 0 to 1000; got {self.penalty!r}")

    def rule(self) -> tuple[float, ...]:
        return True, self.randomized, self.penalty, self.free_ranks


AnyScore: TypeAlias = LAC | APS | RAPS
SCORES: dict[str, type[AnyScore]] = {"lac": LAC, "aps": APS, "raps": RAPS}
