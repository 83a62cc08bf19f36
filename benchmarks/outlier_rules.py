"""Ours and the peers' ways to flag outliers: each takes a reference, and then flags columns.

nonconform joins them if it is installed; it needs Python 3.12.
"""

import importlib.util

import numpy as np
from online_fdr.p_values.investing.lond.lond import Lond
from scipy import stats

from streamconf.decisions import OutlierDetector

FDR, BATCH = 0.1, 1000


def in_batches(flag, scores):
    return [flag(scores[start : start + BATCH]) for start in range(0, len(scores), BATCH)]


class ReadyScores:
    """A fitted detector for nonconform, so that both sides start from the same scores."""

    def fit(self, x, y=None):
        return self

    def decision_function(self, x):
        return x[:, 0]

    def get_params(self, deep=True):
        return {}

    def set_params(self, **_):
        return self


def ours_in_batches(reference):
    return OutlierDetector(reference, FDR).flag_many


def ours_online(reference):
    predict = OutlierDetector(reference, FDR).predict
    return lambda scores: [predict(score).flag for score in scores.tolist()]


def numpy_p_values(reference):
    ranked = np.sort(reference)
    return lambda scores: (len(ranked) + 1 - ranked.searchsorted(scores)) / (len(ranked) + 1)


def scipy_in_batches(reference):
    p_values = numpy_p_values(reference)
    return lambda scores: stats.false_discovery_control(p_values(scores)) <= FDR


def online_fdr(reference):
    p_value, rule = numpy_p_values(reference), Lond(FDR, original=False)
    return lambda scores: [rule.test_one(float(p_value(score))) for score in scores.tolist()]


def nonconform_in_batches(reference):
    from nonconform import ConformalDetector, Split

    detector = ConformalDetector(ReadyScores(), Split(), score_polarity="higher_is_anomalous")
    detector.calibrate(reference[:, None])
    return lambda scores: detector.select(scores[:, None], alpha=FDR)


def online_fdr_on_columns(reference):
    p_values, rule = numpy_p_values(reference), Lond(FDR, original=False)
    return lambda scores: list(map(rule.test_one, p_values(scores).tolist()))


BATCH_PEERS = {"numpy and scipy": scipy_in_batches}
if importlib.util.find_spec("nonconform"):
    BATCH_PEERS["nonconform"] = nonconform_in_batches
