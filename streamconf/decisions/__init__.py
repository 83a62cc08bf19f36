"""Decisions with error control: outliers, selection, risk, effects, survival and privacy."""

from streamconf.decisions.effects import Counterfactual, EffectCalibrator, Effects
from streamconf.decisions.fdr import e_bh
from streamconf.decisions.losses import (
    CustomLoss,
    MissedLabels,
    MissedPixels,
    UncoveredPixels,
)
from streamconf.decisions.outliers import EValueDetector, OutlierDetector, Verdict, Verdicts
from streamconf.decisions.privacy import PrivateInterval, PrivateThreshold
from streamconf.decisions.risk import RiskController, RiskDecision, RollingRiskController
from streamconf.decisions.scorers import FrozenScorer, RatioScorer
from streamconf.decisions.selection import Candidate, Selector
from streamconf.decisions.selective import SelectiveCalibrator, SelectiveInterval
from streamconf.decisions.survival import SurvivalBound, SurvivalCalibrator

__all__ = [
    "Candidate",
    "Counterfactual",
    "CustomLoss",
    "EValueDetector",
    "EffectCalibrator",
    "Effects",
    "FrozenScorer",
    "MissedLabels",
    "MissedPixels",
    "OutlierDetector",
    "PrivateInterval",
    "PrivateThreshold",
    "RatioScorer",
    "RiskController",
    "RiskDecision",
    "RollingRiskController",
    "SelectiveCalibrator",
    "SelectiveInterval",
    "Selector",
    "SurvivalBound",
    "SurvivalCalibrator",
    "UncoveredPixels",
    "Verdict",
    "Verdicts",
    "e_bh",
]
