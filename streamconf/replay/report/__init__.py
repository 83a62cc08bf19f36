"""`replay --report`: one self-contained page that says whether coverage held, and where not."""

from streamconf.replay.report.observer import Report

__all__ = ["Report"]
