"""What a calibrator needs to know about a method."""

import math
from types import ModuleType
from typing import Any, ClassVar

import msgspec

from streamconf.errors import SettingError
from streamconf.validation import is_number


class Method(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="name"):
    """A method's own settings. They fill the fields of the same names in `kernels.SETTINGS`."""

    kernels: ClassVar[ModuleType]
    default_score: ClassVar[str] = "absolute"
    default_on_drift: ClassVar[str] = "off"

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    def default_window(self, least_miss_rate: float) -> int:
        """Large enough that several scores lie beyond the farthest bound."""
        return max(1000, math.ceil(5 / least_miss_rate))

    def shared_settings(self, least_miss_rate: float) -> dict[str, float]:
        """Fields of the calibrator's SETTINGS record that this method sets for itself."""
        return {}


def require_between(name: str, value: Any, low: float, high: float) -> None:
    """`low < value <= high`, or None, which leaves a setting to the data."""
    if value is not None and not (is_number(value) and low < value <= high):
        raise SettingError(f"{name} must be above {low:g} and at most {high:g}; got {value!r}")
