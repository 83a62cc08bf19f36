"""A comparison as text for people."""

from streamconf.levels import percent
from streamconf.replay.comparison import Comparison
from streamconf.replay.figures import as_number, as_share, as_table


def describe_comparison(comparison: Comparison) -> str:
    best = comparison.ranking[0].interval_score
    rows = [
        ["Method", "interval score", "to the first", "width", "coverage", "worst run", "unbounded"]
    ]
    rows += [
        [
            standing.method + " *" * standing.falls_short,
            as_number(standing.interval_score),
            f"{standing.interval_score / best:.3f}" if best > 0 else "-",
            as_number(standing.mean_width),
            as_share(standing.coverage),
            as_share(standing.worst_rolling_coverage),
            f"{standing.unbounded:,}",
        ]
        for standing in comparison.ranking
    ]
    lines = [
        f"{comparison.judged:,} labels at {percent(comparison.confidence_level)}%. Scores and "
        f"widths are of the {comparison.compared:,} that every method bounded; lower is better.",
        "",
        *as_table(rows),
    ]
    if any(standing.falls_short for standing in comparison.ranking):
        lines += ["", "* covers less than its target, and is ranked after those that do not"]
    return "\n".join(lines)
