"""Prediction sets: the classes whose score stays within a calibrated threshold."""

from streamconf.calibration.sets.calibrator import SetCalibrator
from streamconf.calibration.sets.label_shift import label_shift_weights
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.calibration.sets.scores import APS, LAC, RAPS

__all__ = ["APS", "LAC", "RAPS", "PredictionSet", "SetCalibrator", "label_shift_weights"]
