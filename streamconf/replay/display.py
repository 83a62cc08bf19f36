"""A summary as text for people."""

import datetime
from collections.abc import Iterator

from streamconf.engine.results import COUNTERS
from streamconf.levels import percent
from streamconf.replay.fields import KEPT
from streamconf.replay.figures import as_number, as_share, as_table, is_date
from streamconf.replay.summary import ROLLING_LABELS, AlarmSummary, KeySummary, Summary

__all__ = ["describe"]

SHOWN_ALARMS = 5
_TOLD_ELSEWHERE = ("predictions", "labels", "judged", "alarms", "out_of_order", "refused")
_DIRECTIONS = {
    "growing": "errors grew",
    "shrinking": "errors shrank",
    "biased_high": "labels rose above predictions",
    "biased_low": "labels fell below predictions",
}


def describe(summary: Summary, counters: dict[str, str]) -> str:
    """`counters` describes those that the task adds to the engine's."""
    sections = [
        _heading(summary),
        _levels(summary),
        _worst_keys(summary),
        _alarms(summary),
        _notes(summary, COUNTERS | counters),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _heading(summary: Summary) -> Iterator[str]:
    keys = f" for {summary.keys:,} keys" if summary.keys > 1 else ""
    if "y" in summary.columns:
        yield f"{summary.predictions:,} predictions{keys}, {summary.judged:,} of them judged."
        yield f"Method {summary.method}; labels revealed {summary.labels_revealed}."
    else:
        yield f"{summary.predictions:,} scores{keys}. Method {summary.method}."
    fields = [
        _text(header) if name == header or ":" in name else f"{_text(header)} ({name})"
        for name, header in summary.columns.items()
        if not name.startswith(KEPT)
    ]
    yield f"Columns used: {', '.join(fields[:20])}{', ...' * (len(fields) > 20)}"


def _levels(summary: Summary) -> Iterator[str]:
    if not summary.judged:
        return
    levels, size = summary.levels, summary.size_name.replace("_", " ")
    rows = [
        ["Target", *(f"{percent(level.confidence_level)}%" for level in levels)],
        ["Coverage", *(as_share(level.coverage) for level in levels)],
    ]
    if any(0 < level.unbounded < summary.judged for level in levels):
        rows.append(["  of bounded intervals", *(as_share(s.bounded_coverage) for s in levels)])
    rows.append(
        [
            f"  worst over {ROLLING_LABELS} labels",
            *(as_share(level.worst_rolling_coverage) for level in levels),
        ]
    )
    if any(level.above or level.below for level in levels):
        rows.append(["Missed above", *(as_share(s.above / summary.judged) for s in levels)])
        rows.append(["Missed below", *(as_share(s.below / summary.judged) for s in levels)])
    rows.append([f"Mean {size}", *(as_number(level.mean_size) for level in levels)])
    rows.append(["Interval score", *(as_number(level.interval_score) for level in levels)])
    yield from as_table([row for row in rows if set(row[1:]) != {"-"}])


def _worst_keys(summary: Summary) -> Iterator[str]:
    if not summary.worst_keys:
        return
    title = f"Worst keys at {percent(summary.levels[0].confidence_level)}%"
    rows = [
        [f"  {_series(key)}", f"{key.judged:,}", as_share(key.coverage), as_number(key.mean_size)]
        for key in summary.worst_keys
    ]
    yield from as_table([[title, "judged", "coverage", summary.size_name.replace("_", " ")], *rows])


def _alarms(summary: Summary) -> Iterator[str]:
    if not summary.alarms:
        return
    count = summary.counters["alarms"]
    yield f"Drift alarms: {count:,}" + f"; the last {SHOWN_ALARMS}" * (count > SHOWN_ALARMS)
    for alarm in summary.alarms[-SHOWN_ALARMS:]:
        where = f"{_series(alarm)}: " if alarm.key or alarm.horizon else ""
        what = _DIRECTIONS.get(alarm.direction, "errors changed")
        since = _moment(alarm.change_time, alarm.change_serial)
        yield f"  {where}{what} from {since}, seen at {_moment(alarm.time, alarm.serial)}"


def _notes(summary: Summary, descriptions: dict[str, str]) -> Iterator[str]:
    advice = {"repeated": "; they were not judged, so check that ids are unique"}
    if "horizon" in summary.columns:
        advice["duplicate"] = ", as expected when each horizon's row has the label"
    notes = [
        (count, descriptions[name] + advice.get(name, ""))
        for name, count in summary.counters.items()
        if name not in _TOLD_ELSEWHERE
    ]
    notes += [
        (summary.unlabelled, "predictions whose label never came"),
        (
            summary.labels_before_prediction,
            "labels dated before their prediction, revealed after it",
        ),
        *((s.rows, f"rows skipped, such as {s.example}") for s in summary.skipped),
    ]
    width = len(f"{max(count for count, _ in notes):,}")
    yield from (f"{count:>{width},}  {what}" for count, what in notes if count)
    if summary.reordered:
        yield "The rows were not in time order, and were replayed by time."
    if "horizon" in summary.columns and summary.labels_revealed == "at once":
        yield "Labels for far horizons cannot really come at once: give label_time or --delay."


def _series(about: KeySummary | AlarmSummary) -> str:
    horizon = f"horizon {about.horizon}" if about.horizon else ""
    return ", ".join(filter(None, [_text(about.key), horizon]))


def _text(text: str) -> str:
    """A user's text, without the control characters that a terminal would obey."""
    return (text if text.isprintable() else repr(text))[:60]


def _moment(time: float | None, serial: int) -> str:
    if time is None:
        return f"prediction {serial:,}"
    if not is_date(time):
        return f"time {time:.10g}"
    return f"{datetime.datetime.fromtimestamp(time, datetime.UTC):%Y-%m-%d %H:%M}Z"
