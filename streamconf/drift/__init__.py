"""The law of conformal p-values, drift monitors, and weights for a known shift."""

from streamconf.drift.settings import Drift

__all__ = ["Drift"]
