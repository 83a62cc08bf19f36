"""Ways to put scores into a calibrator."""

import numpy as np

from streamconf import Calibrator


def holding(errors, level, method="split", key=None, **settings):
    """A calibrator that has seen these errors, around a prediction of zero."""
    calibrator = Calibrator(level, method, **settings)
    for error in errors:
        calibrator.update(calibrator.predict(0.0, key=key), error)
    return calibrator


def thresholds(calibrator, scores, delay=0):
    return calibrator.run(np.zeros(len(scores)), scores, delay)[1]
