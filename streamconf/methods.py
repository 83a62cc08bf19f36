"""The objects that carry a method's own settings: `Calibrator(method=ACI(step=0.01))`."""

from streamconf.calibration.methods import *  # noqa: F403
from streamconf.calibration.methods import __all__ as __all__
