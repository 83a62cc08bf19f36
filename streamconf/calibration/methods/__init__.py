"""The table of methods. Each object carries one method's own settings."""

import typing
from typing import TypeAlias

from streamconf.calibration.methods.auto import Auto
from streamconf.calibration.methods.quantiles import ACI, Split, Weighted

AnyMethod: TypeAlias = Auto | Split | Weighted | ACI

METHODS: dict[str, type[AnyMethod]] = {kind().name: kind for kind in typing.get_args(AnyMethod)}

__all__ = ["ACI", "Auto", "Split", "Weighted"]
