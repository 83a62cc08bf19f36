"""What goes with `SetCalibrator`: `SetCalibrator(score=RAPS(penalty=0.1))`."""

from streamconf.calibration.sets import APS, LAC, RAPS, PredictionSet, label_shift_weights

__all__ = ["APS", "LAC", "RAPS", "PredictionSet", "label_shift_weights"]
