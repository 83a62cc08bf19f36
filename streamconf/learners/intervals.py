"""The intervals that the river wrappers hand out."""

import functools
import math

from river import conf

from streamconf.calibration.issued import Issued, Status
from streamconf.calibration.keys import Key


class RiverInterval(conf.Interval):
    """river's interval, with `status` and the other levels. `issued` is the calibrator's own."""

    _ticket: bytearray
    _levels: tuple[float, ...]
    _key: Key

    __init__ = object.__init__  # setting the fields from outside saves a Python call per event

    @functools.cached_property
    def issued(self) -> Issued:
        return Issued(self.lower, self.upper, self._key, self._levels, self._ticket)

    @property
    def status(self) -> Status:
        return self.issued.status

    def at(self, confidence_level: float) -> conf.Interval:
        lower, upper, _ = self.issued.at(confidence_level)
        return conf.Interval(lower, upper)

    def __repr__(self) -> str:
        return f"Interval(lower={self.lower}, upper={self.upper}, status={self.status.value!r})"


def river_interval(issued: Issued) -> RiverInterval:
    interval: RiverInterval = RiverInterval()
    interval.lower, interval.upper, interval.issued = issued.lower, issued.upper, issued
    return interval


def unpacked(ticket: bytearray, levels: tuple[float, ...], key: Key = None) -> Issued:
    """The prediction that a ticket was issued with."""
    issued = Issued(math.nan, math.nan, key, levels, ticket)
    issued.lower, issued.upper, _ = issued.at(levels[0])
    return issued
