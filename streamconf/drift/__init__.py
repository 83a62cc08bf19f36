"""The law of conformal p-values, drift monitors, and weights for a known shift."""

from streamconf.drift.bounds import RepeatedDKW, dkw_bound, exchangeability_test, post_hoc_coverage
from streamconf.drift.laws import (
    conformal_ranks,
    coverage_law,
    dirichlet_ranks,
    expected_share,
    histogram_probability,
    joint_probability,
    miss_count_law,
    ordering_probability,
    share_covariance,
    urn_ranks,
)
from streamconf.drift.monitor import DriftMonitor
from streamconf.drift.planning import coverage_range, scores_needed
from streamconf.drift.settings import Drift
from streamconf.drift.shift import DensityRatio, clip_weights, robust_level

__all__ = [
    "DensityRatio",
    "Drift",
    "DriftMonitor",
    "RepeatedDKW",
    "clip_weights",
    "conformal_ranks",
    "coverage_law",
    "coverage_range",
    "dirichlet_ranks",
    "dkw_bound",
    "exchangeability_test",
    "expected_share",
    "histogram_probability",
    "joint_probability",
    "miss_count_law",
    "ordering_probability",
    "post_hoc_coverage",
    "robust_level",
    "scores_needed",
    "share_covariance",
    "urn_ranks",
]
