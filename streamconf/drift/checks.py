"""What the arguments of the laws and bounds must be like."""

import numpy as np
from numpy.typing import ArrayLike

from streamconf.errors import InputError, SettingError
from streamconf.kernels.views import Floats
from streamconf.validation import as_float, floats


def checked_share(name: str, value: object) -> float:
    if not 0 < (share := as_float(value)) < 1:
        raise SettingError(f"{name} must lie strictly between 0 and 1; got {value!r:.80}")
    return share


def checked_scores(name: str, scores: ArrayLike, least: int = 1) -> Floats:
    column = floats(name, scores).copy()
    if column.ndim != 1 or len(column) < least:
        raise InputError(f"{name} must be one column of numbers, but has the shape {column.shape}")
    if (missing := np.isnan(column)).any():
        raise InputError(f"{name} must hold numbers; row {missing.argmax()} is NaN")
    return column
