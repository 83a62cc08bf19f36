"""Conformal methods that keep a window of labelled points: refitting, and localizing."""

from streamconf.learners.refit.classifier import RefitClassifier
from streamconf.learners.refit.issued import IssuedInterval
from streamconf.learners.refit.localized import LocalizedCalibrator
from streamconf.learners.refit.regressor import RefitRegressor
from streamconf.learners.refit.ridge import ConformalRidge

__all__ = [
    "ConformalRidge",
    "IssuedInterval",
    "LocalizedCalibrator",
    "RefitClassifier",
    "RefitRegressor",
]
