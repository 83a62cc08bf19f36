"""What a user can say about a file where the file itself is ambiguous."""

from dataclasses import dataclass
from typing import Literal

__all__ = ["ReadOptions"]


@dataclass(frozen=True)
class ReadOptions:
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_unit: Literal["s", "ms", "us", "ns", "excel"] | None = None
    time_zone: str = "UTC"
    encoding: str | None = None
    skip_bad_rows: bool = False
