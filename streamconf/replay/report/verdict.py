"""The report's first words."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from streamconf.levels import percent
from streamconf.replay.report.chance import chance_range, falls_short, tolerance
from streamconf.replay.report.findings import Findings
from streamconf.replay.report.groups import Breakdown
from streamconf.replay.summary import LevelSummary, Summary

_LEAST_EXPECTED_MISSES = 10
_NOTABLE_SHARE = 0.05


class Verdict(NamedTuple):
    tone: Literal["good", "mixed", "bad", "open"]
    headline: str
    reasons: list[str]


def verdict_on(summary: Summary, findings: Findings, breakdowns: list[Breakdown]) -> Verdict:
    if not findings.levels:
        flagged = f"{summary.counters['flagged']:,} of {summary.predictions:,} events were flagged"
        reasons = ["With no labels, false flags cannot be counted."]
        if unable := summary.counters["warming_up"] + summary.counters["blind"]:
            reasons.append(f"{unable:,} events could not have been flagged, whatever their score.")
        return Verdict("open", flagged, reasons)
    if not summary.judged:
        return Verdict("open", "Nothing to judge", ["No prediction got a label."])

    judged, levels = summary.judged, summary.levels
    gaps = [_gap(level, judged, len(levels)) for level in levels]
    overall = [_tell(level, gap, judged) for level, gap in zip(levels, gaps, strict=True)]
    # Even on a calm stream the narrowest answers are those that chance made too narrow.
    by_size = [breakdown for breakdown in breakdowns if breakdown.of_sizes]
    others = [breakdown for breakdown in breakdowns if not breakdown.of_sizes]
    weak_spots = [*_short_stretches(findings), *_short_groups(others, findings.levels[0])]
    notes = [*_short_groups(by_size, findings.levels[0]), *_cautions(summary)]
    reasons = overall + weak_spots + notes
    warming_up = summary.counters["warming_up"]
    highest = max(level.confidence_level for level in levels)
    if min(gaps) < 0:
        return Verdict("bad", "Coverage falls short", reasons)
    if warming_up > summary.predictions / 2:
        return Verdict("open", "Too early to tell: most keys were still warming up", reasons)
    if (judged - warming_up) * (1 - highest) < _LEAST_EXPECTED_MISSES:
        return Verdict("open", "Too few labels to tell", reasons)
    if weak_spots:
        return Verdict("mixed", "Coverage holds overall, but not everywhere", reasons)
    return Verdict("good", "Coverage holds" + ", with room to spare" * (min(gaps) > 0), reasons)


def _gap(level: LevelSummary, judged: int, looks: int) -> int:
    """-1 below the target and 1 above it, by more than both chance and the tolerance; else 0."""
    target = level.confidence_level
    low, high = chance_range(judged, target, looks)
    above = level.coverage > max(float(high), target + tolerance(target))
    return int(above) - (level.coverage < min(float(low), target - tolerance(target)))


def _tell(level: LevelSummary, gap: int, judged: int) -> str:
    target = level.confidence_level
    close = abs(level.coverage - target) <= tolerance(target)
    how = {
        -1: "less than chance explains",
        0: "on target" if close else "within what chance explains",
        1: "more than was asked",
    }
    coverage = f"{level.coverage:.{1 if target <= 0.99 else 3}%}"
    return f"The {percent(target)}% level covered {coverage} of {judged:,} labels: {how[gap]}."


def _short_stretches(findings: Findings) -> Iterator[str]:
    timeline = findings.timeline
    judged = timeline.rolling("judged").round()
    for level in findings.levels:
        covered = timeline.rolling(f"covered {level}")
        short = falls_short(covered, judged, level, len(judged))
        if short.any():
            worst = np.flatnonzero(short)[(covered[short] / judged[short]).argmin()]
            yield (
                f"The {percent(level)}% level fell short for a time, down to "
                f"{covered[worst] / judged[worst]:.1%} over {judged[worst]:,.0f} labels in a row."
            )


def _short_groups(breakdowns: list[Breakdown], level: float) -> Iterator[str]:
    for breakdown in breakdowns:
        if short := [group for group in breakdown.shown if group.short]:
            worst = min(short, key=lambda group: group.coverage)
            yield (
                f"By {breakdown.by}, {breakdown.short:,} of {breakdown.groups:,} groups fell short "
                f"of {percent(level)}%: “{worst.name}” covered {worst.coverage:.1%}."
            )


def _cautions(summary: Summary) -> Iterator[str]:
    if (share := summary.counters["warming_up"] / summary.predictions) > _NOTABLE_SHARE:
        yield f"{share:.0%} of predictions were warming up, and unbounded answers always cover."
    if (share := 1 - summary.judged / summary.predictions) > _NOTABLE_SHARE:
        yield f"{share:.0%} of predictions were never judged, and nothing here speaks for them."
