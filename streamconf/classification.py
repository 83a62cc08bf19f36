"""The scores and results of `SetCalibrator`, and Venn probabilities."""

from streamconf.calibration.sets import APS, LAC, RAPS, PredictionSet, label_shift_weights
from streamconf.calibration.venn import Venn, VennAbers

__all__ = ["APS", "LAC", "RAPS", "PredictionSet", "Venn", "VennAbers", "label_shift_weights"]
