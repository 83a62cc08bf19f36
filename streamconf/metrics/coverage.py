"""The coverage, width and drift metrics, which engines and calibrators share."""

import collections
import time
import zlib
from typing import Any, NamedTuple

import numpy as np

from streamconf.engine.results import Verdicts
from streamconf.kernels.tally import TOTALS
from streamconf.kernels.views import Ints
from streamconf.levels import percent
from streamconf.metrics.families import Families, Labels
from streamconf.metrics.seats import Seats
from streamconf.metrics.survey import Survey

_LONGEST_LABEL = 100
_OUTCOME_COUNTERS = {
    "judged": "labels judged against what was issued, unbounded intervals included",
    "covered": "judged labels that fell inside what was issued",
    "unbounded": "judged labels whose interval had no finite width",
}
_KEY_READINGS = {
    "shortfall": ("key_shortfall", "standard errors by which recent coverage lies below target"),
    "effective_size": ("key_effective_sample_size", "the effective number of calibration scores"),
    "evidence": ("key_drift_evidence_ratio", "drift evidence over the run length"),
    "alarms": ("key_drift_alarms", "drift alarms in the whole life of a key"),
}


class ShownKey(NamedTuple):
    labels: Labels
    totals: Any  # a TOTALS record for each level
    readings: dict[str, float]


class Coverage:
    """Its owner locks. Only `survey` and `reread` look at the state that is being watched."""

    def __init__(self, levels: tuple[float, ...], size_name: str, worst_keys: int) -> None:
        self.surveys: dict[int, Survey] = {}
        self.risen: collections.Counter[str] = collections.Counter()
        self._levels, self._size_name = levels, size_name.replace(" ", "_")
        self._overall = np.zeros(len(levels), TOTALS)
        self._seats: Seats[tuple[int, int]] = Seats(worst_keys)
        self._shown: list[ShownKey] = []
        self._gauges: list[tuple[str, str, float]] = []

    def add(self, place: int, series: Ints, verdicts: Verdicts) -> None:
        self.surveys[place].add(series, verdicts, self._overall)

    def reread(self, place: int, series: Ints) -> None:
        self.risen += self.surveys[place].read(series)

    def survey(self, *, final: bool = False) -> None:
        """Read the next slice of keys, or all in the end, and choose those to show."""
        for place, survey in self.surveys.items():
            self.reread(place, survey.next_slice(whole=final))
        if final:
            self._seats = Seats(self._seats.count)
        if self._seats.count:
            self._seats.contest(self._candidates(), time.monotonic())
        shown = (_shown(self.surveys[place], series) for place, series in self._seats.holders)
        # The keys 1 and "1" are spelt alike, and Prometheus refuses a series that comes twice.
        self._shown = list({tuple(key.labels.items()): key for key in shown}.values())
        self._gauges = self._extremes()

    def expose(self, families: Families) -> None:
        totals, size = self._overall, self._size_name
        levels = [{"level": percent(level)} for level in self._levels]

        def by_level(values: Any, **more: str) -> list[tuple[Labels, float]]:
            return [(level | more, value) for level, value in zip(levels, values, strict=True)]

        families.gauge("target_coverage_ratio", "the confidence level", by_level(self._levels))
        for name, meaning in _OUTCOME_COUNTERS.items():
            families.counter(name, meaning, by_level(totals[name]))
        bounded = by_level(totals["judged"] - totals["unbounded"])
        meaning = f"the {size.replace('_', ' ')} of judged answers that were bounded"
        families.summary(size, meaning, bounded, by_level(totals["size"]))
        if size == "width":
            misses = [m for side in ("above", "below") for m in by_level(totals[side], side=side)]
            families.counter("missed", "labels that fell above or below their interval", misses)
            meaning = "the Winkler score of judged intervals that were bounded"
            families.summary("interval_score", meaning, bounded, by_level(totals["score"]))

        families.counter(
            "recalibrations", "drift alarms that changed a window", self.risen["recalibrations"]
        )
        families.counter(
            "unmonitored_labels",
            "labels that came too far out of turn for the drift monitor",
            self.risen["unmonitored"],
        )
        for gauge in self._gauges:
            families.gauge(*gauge)
        self._expose_keys(families, levels)

    def _expose_keys(self, families: Families, levels: list[Labels]) -> None:
        rows = [
            (key.labels | level, totals)
            for key in self._shown
            for level, totals in zip(levels, key.totals, strict=True)
        ]
        families.gauge(
            "key_coverage_ratio",
            "a moving average of coverage, for the keys that fall shortest",
            [(labels, totals["recent_coverage"]) for labels, totals in rows],
        )
        families.gauge(
            f"key_mean_{self._size_name}",
            f"the mean {self._size_name.replace('_', ' ')} of a key's bounded answers",
            [(labels, t["size"] / n) for labels, t in rows if (n := t["judged"] - t["unbounded"])],
        )
        families.gauge(
            "key_labels",
            "labels of a key that this process has judged",
            [(key.labels, key.totals["judged"][0]) for key in self._shown],
        )
        for reading, (name, meaning) in _KEY_READINGS.items():
            having = [key for key in self._shown if reading in key.readings]
            families.gauge(name, meaning, [(key.labels, key.readings[reading]) for key in having])

    def _candidates(self) -> dict[tuple[int, int], float]:
        shortfalls = {}
        for place, survey in self.surveys.items():
            column = survey.column("shortfall")
            holders = [series for home, series in self._seats.holders if home == place]
            for series in survey.worst(self._seats.count) + list(
                filter(survey.has_judged, holders)
            ):
                shortfalls[place, series] = float(column[series])
        return shortfalls

    def _extremes(self) -> list[tuple[str, str, float]]:
        def everywhere(name: str) -> Any:
            return np.concatenate([[], *(survey.column(name) for survey in self.surveys.values())])

        gauges = []
        if len(evidence := everywhere("evidence")):
            meaning = "the greatest drift evidence of any key, over the run length"
            gauges.append(("drift_evidence_ratio", meaning, evidence.max()))
        sizes = everywhere("effective_size")
        if len(sizes := sizes[sizes > 0]):
            meaning = "effective number of calibration scores, among keys that have any"
            gauges.append(("least_effective_sample_size", f"the least {meaning}", sizes.min()))
            gauges.append(("mean_effective_sample_size", f"the mean {meaning}", sizes.mean()))
        return gauges


def _shown(survey: Survey, series: int) -> ShownKey:
    labels = {name: _shortened(text) for name, text in survey.name(series).items()}
    columns = {name: survey.column(name) for name in _KEY_READINGS}
    readings = {name: float(column[series]) for name, column in columns.items() if len(column)}
    return ShownKey(labels, survey.totals[series].copy(), readings)


def _shortened(text: str) -> str:
    """Long keys stay distinct by a checksum."""
    if len(text) <= _LONGEST_LABEL:
        return text
    return f"{text[: _LONGEST_LABEL - 9]}…{zlib.crc32(text.encode()):08x}"
