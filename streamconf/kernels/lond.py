"""Outlier flags, one event at a time: LOND (Zrnic et al. 2021) and e-LOND (Xu and Ramdas 2024).

The rule starts afresh after each horizon, within which it shares its error out evenly.
"""

import math
from typing import Any

from streamconf.kernels import ranks
from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.views import Floats, Record, layout

INLIER, OUTLIER, BLIND = range(3)

RULE = layout(
    fdr=ranks.MISS_RATE,
    horizon=float,  # infinite for one test of the whole stream
    cutoff=float,  # the score from which an e-value is positive; NaN to use p-values
)
PROGRESS = layout(events=int, flags=int)  # within the present horizon
COUNTS = layout(seen=int, flagged=int, blind=int)
TESTER = layout(rule=RULE, progress=PROGRESS, counts=COUNTS)


@inlined
def _level(rule: Record, progress: Record) -> float:
    """One division of whole numbers, as a p-value is, so that equal fractions compare equal."""
    turn = progress.events + 1.0
    shares = turn * (turn + 1) if math.isinf(rule.horizon) else rule.horizon
    earned = max(progress.flags, 1) if math.isnan(rule.cutoff) else progress.flags + 1
    return float(rule.fdr.numerator * earned / (rule.fdr.denominator * shares))


@inlined
def judge(
    heap: Floats, reference: Record, rule: Record, progress: Record, score: float, weight: float
) -> tuple[float, int]:
    """The event's p-value and verdict. It is BLIND if no score at all would have been flagged."""
    p_value = ranks.p_value(heap, reference, score, 1.0, weight, 1.0)
    if math.isnan(rule.cutoff):
        strongest, evidence = 1 / (reference.size + 1), p_value
    else:  # the reciprocal of the e-value
        strongest = ranks.p_value(heap, reference, rule.cutoff, 1.0, weight, 1.0)
        evidence = strongest if score >= rule.cutoff else math.inf
    level = _level(rule, progress)
    verdict = OUTLIER if evidence <= level else INLIER if strongest <= level else BLIND
    progress.events += 1
    progress.flags += verdict == OUTLIER
    if progress.events >= rule.horizon:
        progress.events = progress.flags = 0
    return p_value, verdict


@inlined
def _judge_and_count(
    heap: Floats, keys: Any, tester: Record, score: float, weight: float
) -> tuple[float, int]:
    p_value, verdict = judge(heap, keys[0].window, tester.rule, tester.progress, score, weight)
    tester.counts.seen += 1
    tester.counts.flagged += verdict == OUTLIER
    tester.counts.blind += verdict == BLIND
    return p_value, verdict


@entry
def judge_one(
    heap: Floats, keys: Any, testers: Any, score: float, weight: float
) -> tuple[float, int]:
    return _judge_and_count(heap, keys, testers[0], score, weight)


@entry
def judge_many(
    heap: Floats,
    keys: Any,
    testers: Any,
    scores: Floats,
    weights: Floats,
    p_values: Floats,
    verdicts: Any,
) -> None:
    for i in range(len(scores)):
        p_values[i], verdicts[i] = _judge_and_count(heap, keys, testers[0], scores[i], weights[i])
