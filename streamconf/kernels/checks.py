"""What a prediction must be like. `calibration.inputs` has the message for each fault."""

import math
from typing import Any

from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.state import CONTEXT, LARGEST_VALUE, LARGEST_WEIGHT, settings_of
from streamconf.kernels.views import Floats, Record, record, words

(
    NO_FAULT,
    BAD_PREDICTION,
    BAD_LABEL,
    BAD_TIME,
    BAD_WEIGHT,
    BAD_SCALE,
    BAD_BAND,
    MISSING_TIME,
    MISSING_BAND,
    NEEDLESS_BAND,
) = range(10)


@inlined
def is_usable(value: float) -> bool:
    return abs(value) <= LARGEST_VALUE


@inlined
def fault_of(settings: Record, prediction: float, given: Record) -> int:
    """NaN in `given` stands for nothing given, and fails every comparison."""
    if not is_usable(prediction):
        return BAD_PREDICTION
    if math.isinf(given.time):
        return BAD_TIME
    if given.weight < 0 or given.weight > LARGEST_WEIGHT:
        return BAD_WEIGHT
    if given.scale <= 0 or given.scale > LARGEST_VALUE:
        return BAD_SCALE
    if settings.max_age > 0 and math.isnan(given.time):
        return MISSING_TIME
    if math.isnan(given.band_low) and math.isnan(given.band_high):
        return MISSING_BAND if settings.banded else NO_FAULT
    if not settings.banded:
        return NEEDLESS_BAND
    return NO_FAULT if is_usable(given.band_low) and is_usable(given.band_high) else BAD_BAND


@entry
def find_faults(heap: Floats, predictions: Floats, context: Floats, faults: Any) -> None:
    """`context` has a row for each prediction, or one for all."""
    stride = words(CONTEXT) if len(context) > 1 else 0
    for row in range(len(predictions)):
        given = record(context, row * stride, CONTEXT)
        faults[row] = fault_of(settings_of(heap), predictions[row], given)
