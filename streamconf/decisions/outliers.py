"""Outlier flags with a controlled false discovery rate (Bates et al. 2023)."""

import math
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from streamconf.calibration.inputs import Column
from streamconf.calibration.ranges import FINITE, SCORE, WEIGHT, exact_rate
from streamconf.decisions.fdr import Flags, discoveries, step_up
from streamconf.decisions.issuer import Decision, Issuer
from streamconf.decisions.windows import KernelWindow
from streamconf.errors import InputError
from streamconf.kernels import lond
from streamconf.kernels.jit import unchecked
from streamconf.kernels.views import Floats
from streamconf.levels import rate_fields
from streamconf.storage.envelope import checked_array, require
from streamconf.storage.score_window import checked_window
from streamconf.storage.store import MAX_WINDOW
from streamconf.validation import whole_number

_LONGEST_HORIZON = 10**9
_STRAYS = 1  # reference scores that may top an outlier's before the default horizon misses it


class Verdict(Decision, gc=False):
    """True if flagged. `status` is "blind" if no score would have been flagged, and else "ok"."""

    flag: bool
    p_value: float
    status: str
    score: float
    weight: float

    def __bool__(self) -> bool:
        return self.flag


class Verdicts(NamedTuple):
    flag: Flags
    p_value: Floats
    blind: Flags


class Counts(NamedTuple):
    seen: int
    flagged: int
    blind: int  # events that could not have been flagged, whatever their score


def checked_horizon(horizon: float | None, fdr: Fraction, reference_size: int) -> float:
    """The default is as long as the reference allows, since longer ones flag fewer inliers."""
    if horizon is None:
        return max(math.floor(fdr * (reference_size + 1) / (_STRAYS + 1)), 1)
    return horizon if horizon == math.inf else whole_number("horizon", horizon, 1, _LONGEST_HORIZON)


class _Detector(Issuer):
    def _start(self, reference: KernelWindow, cutoff: float) -> None:
        self._reference, self._fdr = reference, exact_rate("fdr", self._settings["fdr"])
        self._tester = np.zeros(1, lond.TESTER)
        self._tester["rule"] = (rate_fields(self._fdr), self.horizon, cutoff)
        self._arrays = (*reference.arrays, self._tester)
        self._counts = self._tester["counts"].view(np.int64)
        self._judge: Any = None

    @property
    def horizon(self) -> float:
        """The number of events after which `predict` and `run` start their rule afresh."""
        horizon: float = self._settings["horizon"]
        return horizon

    @property
    def counts(self) -> Counts:
        """Events seen, flagged and met blind, in batches and one at a time."""
        return Counts(*self._counts.tolist())

    def _verdict(self, score: float, weight: float) -> Verdict:
        if self._judge is None:
            self._judge = unchecked(lond.judge_one, *self._arrays, 0.0, 0.0)
        p_value, verdict = self._judge(*self._arrays, score, weight)
        status = "blind" if verdict == lond.BLIND else "ok"
        return Verdict(verdict == lond.OUTLIER, p_value, status, score, weight)

    def _verdicts(self, scores: Floats, weights: Floats) -> Verdicts:
        p_values, verdicts = np.empty(len(scores)), np.empty(len(scores), np.uint8)
        lond.judge_many(*self._arrays, scores, weights, p_values, verdicts)
        return Verdicts(verdicts == lond.OUTLIER, p_values, verdicts == lond.BLIND)

    def _counted(self, flags: Flags, blind: int) -> Flags:
        self._counts += (len(flags), int(np.count_nonzero(flags)), blind)
        return flags

    def _state(self) -> object:
        return {
            "scores": self._reference.scores(),
            "weights": self._reference.weights(),
            "progress": np.array(self._tester["progress"][0].tolist()),
            "counts": np.array(self.counts),
        }

    def _adopt(self, state: Any) -> None:
        for name, size in (("progress", 2), ("counts", 3)):
            counts = checked_array(state[name], np.int64, size)
            require(counts.min() >= 0 and counts.max() == counts[0], "a count is impossible")
            self._tester[name] = tuple(counts)

    @classmethod
    def _restore(cls, content: Any) -> Self:
        reference = {"reference_scores": content["state"]["scores"]}
        if issubclass(cls, EValueDetector):
            reference["weights"] = content["state"]["weights"]
        return super()._restore(content | {"settings": content["settings"] | reference})


class OutlierDetector(_Detector):
    """Tests scores against a frozen reference of inliers' scores. Higher is stranger.

    >>> detector = OutlierDetector(range(999), fdr=0.1)
    >>> detector.flag_many([500, 2000, 995, 10]).tolist()
    [False, True, True, False]
    >>> detector.predict(2000)
    Verdict(flag=True, p_value=0.001, status='ok', score=2000.0, weight=1.0)

    The expected share of inliers among the flags is at most `fdr`: within each call of
    `flag_many`, and within each `horizon` events of `predict` and `run`. `horizon=math.inf`
    controls it over the whole stream, and soon goes blind.
    """

    KIND = "outlier detector"
    Issued = Verdict

    def __init__(
        self, reference_scores: Column, fdr: float = 0.1, *, horizon: float | None = None
    ) -> None:
        scores, rate = _reference(reference_scores, MAX_WINDOW), exact_rate("fdr", fdr)
        super().__init__(fdr=float(rate), horizon=checked_horizon(horizon, rate, len(scores)))
        reference = KernelWindow(max(len(scores), 1))
        reference.extend(np.sort(scores))  # in order, nothing has to move
        self._start(reference, math.nan)
        self._always_blind = self.fewest_flags(1) > 1

    def flag_many(self, scores: Column) -> Flags:
        """Benjamini-Hochberg on one batch: the most powerful way to flag."""
        values = SCORE.column("scores", scores)
        blind = len(values) if self._always_blind else 0
        return self._counted(discoveries(self._reference, values, self._fdr), blind)

    def fewest_flags(self, batch_size: int) -> int:
        """A batch gets no flags or at least this many, so fewer outliers than this go unseen."""
        return math.ceil(batch_size / (self._fdr * (len(self._reference) + 1)))

    def p_values(self, scores: Column) -> Floats:
        return self._reference.plain_p_values(SCORE.column("scores", scores))

    def predict(self, score: float) -> Verdict:
        """Decide on one event at once, by LOND."""
        return self._verdict(SCORE.one("score", score), 1.0)

    def run(self, scores: Column) -> Verdicts:
        """`predict` over a column."""
        values = SCORE.column("scores", scores)
        return self._verdicts(values, np.ones(len(values)))

    def update(self, issued: Verdict, label: str) -> NoReturn:
        """Always refused."""
        raise InputError(
            "an OutlierDetector's reference is frozen, because its rules lose their guarantee "
            "on one that slides; use EValueDetector for that"
        )


class EValueDetector(_Detector):
    """Like `OutlierDetector`, for a reference that is weighted or that slides.

    It decides on e-values (Vovk 2020), which need no assumption about how they are related. A
    score below `cutoff` has the e-value 0, and any other has one over the cutoff's p-value.
    Choose the cutoff without looking at the reference or at the events.

    >>> detector = EValueDetector(range(999), cutoff=995)
    >>> detector.e_values([500, 2000]).tolist()
    [0.0, 200.0]
    >>> detector.update(detector.predict(500), "inlier")

    A weight is the likelihood ratio of an event's features, now to when the reference was taken.
    `window` is how many scores the reference keeps: as many as it starts with, or 1,000 if more.
    """

    KIND = "e-value detector"
    Issued = Verdict

    def __init__(
        self,
        reference_scores: Column,
        fdr: float = 0.1,
        *,
        cutoff: float,
        weights: Column = 1.0,
        window: int | None = None,
        horizon: float = 10,
    ) -> None:
        limit = MAX_WINDOW if window is None else checked_window(window)
        scores, rate = _reference(reference_scores, limit), exact_rate("fdr", fdr)
        self._cutoff = FINITE.setting("cutoff", cutoff)
        super().__init__(
            fdr=float(rate),
            cutoff=self._cutoff,
            window=max(len(scores), 1000) if window is None else limit,
            horizon=checked_horizon(horizon, rate, len(scores)),
        )
        reference = KernelWindow(self._settings["window"])
        reference.extend(scores, WEIGHT.column("weights", weights, len(scores)))
        self._start(reference, self._cutoff)

    def flag_many(self, scores: Column, weights: Column = 1.0) -> Flags:
        """e-BH on one batch."""
        flags, strongest = self._bets(scores, weights)
        flags[flags] = step_up(strongest[flags], len(flags), self._fdr)
        return self._counted(flags, int(np.count_nonzero(strongest > float(self._fdr))))

    def e_values(self, scores: Column, weights: Column = 1.0) -> Floats:
        passed, strongest = self._bets(scores, weights)
        with np.errstate(divide="ignore"):
            return np.where(passed, 1 / strongest, 0.0)

    def p_values(self, scores: Column, weights: Column = 1.0) -> Floats:
        """Each is valid alone. Benjamini-Hochberg on them has no guarantee: use `flag_many`."""
        return self._reference.p_values(*_weighted(scores, weights))

    def predict(self, score: float, weight: float = 1.0) -> Verdict:
        """Decide on one event at once, by e-LOND."""
        return self._ledger.issue(
            self._verdict(SCORE.one("score", score), WEIGHT.one("weight", weight))
        )

    def run(self, scores: Column, weights: Column = 1.0) -> Verdicts:
        """`predict` over columns, for events that will get no update."""
        return self._verdicts(*_weighted(scores, weights))

    def update(self, issued: Verdict, label: str) -> None:
        """Say what an event turned out to be, "inlier" or "outlier". An inlier joins the reference.

        The label is a word so that the detector's own flag cannot be passed for it by mistake.
        """
        self._ledger.require_open(issued)
        if not isinstance(label, str) or label not in ("inlier", "outlier"):
            raise InputError(
                f'label must be "inlier" or "outlier", got {label!r:.80}. It must be the truth: '
                "a reference filtered by the detector's own flags voids the guarantee"
            )
        if label == "inlier":
            self._reference.add(issued.score, issued.weight)
        self._ledger.close(issued)

    def _bets(self, scores: Column, weights: Column) -> tuple[Flags, Floats]:
        """Which scores reach the cutoff, and one over the e-value that each has if it does."""
        values, own_weights = _weighted(scores, weights)
        return values >= self._cutoff, self._reference.p_values(self._cutoff, own_weights)


def _reference(scores: Column, limit: int) -> Floats:
    values = SCORE.column("reference_scores", scores)
    if len(values) > limit:
        raise InputError(f"reference_scores has {len(values):,} scores; the window holds {limit:,}")
    return values


def _weighted(scores: Column, weights: Column) -> tuple[Floats, Floats]:
    values = SCORE.column("scores", scores)
    return values, WEIGHT.column("weights", weights, len(values))
