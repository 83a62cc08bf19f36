"""The `[replay]` section. Most of its settings are also options of the command."""

from typing import Literal, TypeAlias

import msgspec

from streamconf.calibration.settings import seconds
from streamconf.validation import whole_number

DecimalMark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns", "excel"]

MAX_PARTITIONS = 1000


class ReadOptions(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """What a user can say about a file where the file itself is ambiguous."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None
    time_zone: str = "UTC"
    encoding: str | None = None
    skip_bad_rows: bool = False


class ReplaySettings(ReadOptions, kw_only=True):
    delay: int | str | None = None  # rows, or a duration such as "2h"; it overrides label_time
    partitions: int = 1
    keep: tuple[str, ...] = ()  # input columns to copy to the output

    def __post_init__(self) -> None:
        whole_number("partitions", self.partitions, 1, MAX_PARTITIONS)
        if isinstance(self.delay, str) and self.delay.removeprefix("-").isdecimal():
            self.delay = int(self.delay)
        if isinstance(self.delay, str):
            seconds("delay, unless it is a whole number of rows,", self.delay)
        elif self.delay is not None:
            whole_number("delay", self.delay, 0, 10**15)
