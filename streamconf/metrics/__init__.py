"""Shows coverage and the health of a stream to Prometheus."""

from streamconf.metrics.library import CalibratorCollector

__all__ = ["CalibratorCollector"]
