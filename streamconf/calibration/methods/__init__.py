"""The table of methods. Each object carries one method's own settings."""

import typing
from typing import TypeAlias

from streamconf.calibration.methods.auto import Auto
from streamconf.calibration.methods.quantiles import ACI, DtACI, Split, Weighted
from streamconf.calibration.methods.trackers import PID, SAOCP, SFOGD, QuantileTracker

AnyMethod: TypeAlias = Auto | Split | Weighted | ACI | DtACI | QuantileTracker | PID | SFOGD | SAOCP

METHODS: dict[str, type[AnyMethod]] = {kind().name: kind for kind in typing.get_args(AnyMethod)}

__all__ = ["ACI", "PID", "SAOCP", "SFOGD", "Auto", "DtACI", "QuantileTracker", "Split", "Weighted"]
