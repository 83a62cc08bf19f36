"""Draws the report's charts as SVG. None holds any text of the user's."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from streamconf.kernels.views import Floats
from streamconf.levels import percent
from streamconf.replay.figures import is_date
from streamconf.replay.report.chance import chance_range
from streamconf.replay.report.findings import Findings
from streamconf.replay.rows import Rows

_INK, _BLUE, _BAND, _RED, _AMBER = "#39424e", "#2166ac", "#bcd7f0", "#c62f2f", "#d98200"
_CHANCE = "#e3e6ea"
_LEVEL_COLOURS = (_BLUE, "#1b8a6b", "#7b52ab")
_DATE_CAPTIONS = ["", "%Y", "%Y", *["%Y-%m-%d, UTC"] * 2, "%Y-%m-%d %H:%M, UTC"]
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "streamconf",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab1ba",
    "axes.labelcolor": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
}


class Charts:
    """`svg` holds those charts that the findings have data for, by name."""

    def __init__(self, findings: Findings) -> None:
        self.svg: dict[str, str] = {}
        self._findings, self._timeline = findings, findings.timeline
        sums = self._timeline.sums
        self._bin_times = sums["time"] / np.maximum(sums["rows"], 1)
        self._window_ends = self._bin_times[self._timeline.window - 1 :]
        self._dated = findings.timed and all(map(is_date, self._bin_times))

        sample, _, alarms = findings.stream()
        if sample.spread and sample.latest:
            self._errors(sample.spread.take(np.argsort(sample.spread["row"])), alarms)
            self._close_up(sample.latest)
        if sums["judged"].any():
            self._coverage()
            self._sizes()
        if sums["answered"].any():
            self._flags()
        if findings.p_values.any():
            self._p_values()

    @contextlib.contextmanager
    def _chart(self, name: str, height: float, panels: int = 1) -> Iterator[Any]:
        with matplotlib.style.context(["default", _STYLE]):
            figure = Figure((10, height), layout="constrained")
            axes = figure.subplots(panels, sharex=True, squeeze=False)[:, 0]
            yield axes
            if (legend := axes[0].get_legend_handles_labels())[0]:
                figure.legend(*legend, loc="outside upper right", ncols=len(legend[0]))
            text = io.StringIO()
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(text, format="svg", metadata=metadata, transparent=True)
        self.svg[name] = "<svg" + text.getvalue().partition("<svg")[2]

    def _x(self, times: Floats) -> Floats:
        return times / 86_400 if self._dated else times

    def _time_axis(self, axes: Any) -> None:
        first, last = self._x(self._bin_times[[0, -1]])
        margin = (last - first) / 100 or 1.0
        axes.set_xlim(first - margin, last + margin)
        if self._dated:
            untyped: Any = dates
            axes.xaxis.set_major_locator(locator := untyped.AutoDateLocator("UTC"))
            formatter = untyped.ConciseDateFormatter(locator, "UTC", offset_formats=_DATE_CAPTIONS)
            axes.xaxis.set_major_formatter(formatter)
        else:
            axes.xaxis.set_major_formatter("{x:,.15g}")
            axes.set_xlabel("time" if self._findings.timed else "row")

    def _mark_alarms(self, axes: Any, alarms: Floats, height: float, label: str) -> None:
        if alarms.any():
            x, edge = self._x(self._bin_times[alarms > 0]), axes.get_xaxis_transform()
            axes.vlines(x, 1 - height, 1, _AMBER, linewidth=1, transform=edge, label=label)

    def _errors(self, rows: Rows, alarms: Floats) -> None:
        x = self._x(rows["time"]) if self._findings.timed else rows["row"] + 1.0
        with self._chart("errors", 2.9) as (axes,):
            self._band(axes, x, rows, rows["y_pred"])
            self._mark_alarms(axes, alarms, 1 if np.count_nonzero(alarms) < 40 else 0.06, "alarm")
            axes.set_ylabel("label less prediction")
            self._time_axis(axes)

    def _close_up(self, rows: Rows) -> None:
        x = np.arange(1.0 - rows.size, 1)
        with self._chart("close_up", 2.5) as (axes,):
            self._band(axes, x, rows, 0.0)
            axes.plot(x, rows["y_pred"], color=_BLUE, lw=0.8, ds="steps-mid", label="prediction")
            axes.set(xlabel="predictions before the last", ylabel="label", xmargin=0.01)

    def _band(self, axes: Any, x: Floats, rows: Rows, origin: Any) -> None:
        """Whatever lies far outside the rest is drawn at the edge."""
        y, lower, upper = (rows[name] - origin for name in ("y", "lower", "upper"))
        everything = np.concatenate([y, lower, upper])
        low, high = np.quantile(everything[np.isfinite(everything)], [0.004, 0.996])
        margin = (high - low) / 12 or abs(high) or 1.0
        y, lower, upper = (np.clip(v, low - margin, high + margin) for v in (y, lower, upper))
        level, hit = percent(self._findings.levels[0]), rows["covered"]
        band = {"step": "mid", "color": _BAND, "linewidth": 0, "label": f"{level}% interval"}
        axes.fill_between(x, lower, upper, **band)
        for chosen, colour, size, label in ((hit, _INK, 1.8, "covered"), (~hit, _RED, 3, "missed")):
            axes.plot(x[chosen], y[chosen], "o", color=colour, ms=size, mew=0, label=label)

    def _coverage(self) -> None:
        levels, timeline, x = self._findings.levels, self._timeline, self._x(self._window_ends)
        judged = timeline.rolling("judged").round()
        with self._chart("coverage", 0.9 + 1.4 * len(levels), len(levels)) as panels:
            for axes, level, colour in zip(panels, levels, _LEVEL_COLOURS, strict=False):
                chance = {"color": _CHANCE, "linewidth": 0, "label": "what chance explains"}
                axes.fill_between(x, *chance_range(judged, level), judged > 0, **chance)
                axes.axhline(level, color=_INK, linewidth=0.8, linestyle="--", label="target")
                coverage = timeline.ratio(f"covered {level}", "judged")
                axes.plot(x, coverage, color=colour, label="coverage")
                axes.set_ylabel(f"{percent(level)}% level")
                axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
            self._mark_alarms(panels[0], timeline.sums["alarms"], 0.08, "alarm, any key")
            self._time_axis(panels[-1])

    def _sizes(self) -> None:
        levels, timeline = self._findings.levels, self._timeline
        if not any(timeline.sums[f"bounded {level}"].any() for level in levels):
            return
        with self._chart("sizes", 2.2) as (axes,):
            for level, colour in zip(levels, _LEVEL_COLOURS, strict=False):
                sizes = timeline.ratio(f"size {level}", f"bounded {level}")
                axes.plot(self._x(self._window_ends), sizes, colour, label=f"{percent(level)}%")
            axes.set(ylabel=f"mean {self._findings.size_name}", ylim=(0, 1.05 * axes.get_ylim()[1]))
            self._time_axis(axes)

    def _flags(self) -> None:
        with self._chart("flags", 2.4) as (axes,):
            axes.plot(self._x(self._window_ends), self._timeline.ratio("flagged", "answered"), _RED)
            axes.set(ylabel="flagged", ylim=(0, None))
            axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
            self._time_axis(axes)

    def _p_values(self) -> None:
        counts = self._findings.p_values
        share, shares = 1 / len(counts), counts / counts.sum()
        with self._chart("p_values", 2.1) as (axes,):
            axes.bar((np.arange(len(counts)) + 0.5) * share, shares, 0.9 * share, color=_BAND)
            axes.axhline(share, color=_INK, linewidth=0.8, linestyle="--", label="uniform")
            if self._findings.levels:  # Outliers' p-values share a reference, and so its luck.
                low, high = chance_range(counts.sum(), share, len(counts))
                axes.axhspan(low, high, color=_INK, alpha=0.13, lw=0, label="what chance explains")
            axes.set(xlabel="p-value", ylabel="share", xlim=(0, 1))
            axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
