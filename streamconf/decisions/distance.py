"""A river anomaly detector whose score has no ceiling.

Those built on histograms or trees give all far events one score, which the odd inlier shares. No
p-value can then be small enough for a flag.
"""

import math
from typing import Any

from river import base


class Distance(base.AnomalyDetector):
    """An event's distance from the origin. Put it behind a scaler."""

    def learn_one(self, x: dict[Any, Any]) -> None:
        """The scaler does the learning."""

    def score_one(self, x: dict[Any, Any]) -> float:
        return math.hypot(*x.values())
