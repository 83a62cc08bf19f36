"""Decisions with error control: outliers, selection, risk, effects, survival and privacy."""

from streamconf.decisions.effects import EffectCalibrator
from streamconf.decisions.fdr import e_bh
from streamconf.decisions.losses import CustomLoss, MissedLabels, MissedPixels, UncoveredPixels
from streamconf.decisions.outliers import EValueDetector, OutlierDetector
from streamconf.decisions.privacy import PrivateThreshold
from streamconf.decisions.risk import RiskController, RollingRiskController
from streamconf.decisions.scorers import FrozenScorer, RatioScorer
from streamconf.decisions.selection import Selector
from streamconf.decisions.selective import SelectiveCalibrator
from streamconf.decisions.survival import SurvivalCalibrator

__all__ = [
    "CustomLoss",
    "EValueDetector",
    "EffectCalibrator",
    "FrozenScorer",
    "MissedLabels",
    "MissedPixels",
    "OutlierDetector",
    "PrivateThreshold",
    "RatioScorer",
    "RiskController",
    "RollingRiskController",
    "SelectiveCalibrator",
    "Selector",
    "SurvivalCalibrator",
    "UncoveredPixels",
    "e_bh",
]
