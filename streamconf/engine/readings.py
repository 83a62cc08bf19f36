"""What a calibration core can tell about its keys at present, for `Task.gauges`."""

import numpy as np

from streamconf.calibration.core import Core
from streamconf.kernels.views import Floats, Ints

_DRIFT_COLUMNS = {
    "evidence": ("monitor", "evidence"),
    "alarms": ("monitor", "alarms"),
    "recalibrations": ("recalibrations",),
    "unmonitored": ("queue", "skipped"),
}


def readings_of(core: Core, rows: Ints) -> dict[str, Floats]:
    """Evidence is a share of the run length, so no alarm comes below 1. The counts are lifelong."""
    readings = {"effective_size": core.effective_sizes(rows)}
    if core.settings.drift:
        with core.store.lock:
            for name, path in _DRIFT_COLUMNS.items():
                readings[name] = core.store.column("drift", *path)[rows].astype(np.float64)
        readings["evidence"] /= core.settings.drift.run_length
    return readings
