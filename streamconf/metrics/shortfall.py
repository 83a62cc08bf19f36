"""How far coverage lies below its target, in a unit that allows for the number of labels."""

from typing import Any

import numpy as np

from streamconf.kernels.views import Floats


def shortfall(coverage: Any, labels: Any, target: Any) -> Floats:
    """The signed root of the binomial likelihood ratio: standard errors below the target.

    Unlike the usual z-score, it does not take a single miss for strong evidence.

    >>> shortfall(np.array([0.0, 0.8, 0.9, 0.95]), np.array([1, 400, 400, 400]), 0.9).round(1)
    array([ 2.1,  6. ,  0. , -3.7])
    """
    share = np.clip(coverage, 1e-12, 1 - 1e-12)
    divergence = share * np.log(share / target) + (1 - share) * np.log((1 - share) / (1 - target))
    distance: Floats = np.sign(target - share) * np.sqrt(2 * labels * np.maximum(divergence, 0))
    return distance
