"""Puts the findings into the page's template, which escapes all text."""

from importlib import resources

import jinja2

from streamconf.levels import percent
from streamconf.replay.display import describe
from streamconf.replay.driver import Replay
from streamconf.replay.report.chance import CERTAINTY
from streamconf.replay.report.charts import Charts
from streamconf.replay.report.findings import Findings
from streamconf.replay.report.groups import Breakdown
from streamconf.replay.report.verdict import verdict_on
from streamconf.replay.summary import Summary


def render(replay: Replay, summary: Summary, findings: Findings) -> str:
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(
        source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    breakdowns, timeline = findings.breakdowns(), findings.timeline
    sample, whose, _ = findings.stream()
    level = findings.levels[0] if findings.levels else None
    page: str = template.render(
        file=replay.table.path.name,
        summary=summary,
        verdict=verdict_on(summary, findings, breakdowns),
        charts=Charts(findings).svg,
        sample=sample,
        whose=whose,
        window_rows=timeline.window * timeline.rows_per_bin,
        size_name=findings.size_name,
        target=level,
        level=level and percent(level),
        certainty=percent(CERTAINTY),
        breakdowns=[(breakdown, _axis(breakdown)) for breakdown in breakdowns],
        text=describe(summary, replay.task.counters),
    )
    return page


def _axis(breakdown: Breakdown) -> tuple[float, float]:
    """The start and the length of a scale with room for every mark."""
    marks = [mark for group in breakdown.shown for mark in (group.coverage, *group.chance)]
    low, high = min(marks, default=0) - 0.01, max(marks, default=1) + 0.01
    return low, high - low
