"""The drift monitor's false alarms and detection delays, beside river's detectors."""

import functools

import numpy as np
from river import drift as river
from scipy import stats

from benchmarks.harness import print_table, size
from streamconf.drift import DriftMonitor

RUN_LENGTH = 100_000
CALM_EVENTS, RUNS, HORIZON = size(1_000_000, 2000), size(60, 2), size(300, 40)
CHANGES = {"Noise x3": (0, 3), "Noise /3": (0, 1 / 3), "Bias +1 sd": (1, 1)}


def alarms_of(detector, errors):
    """river's detectors watch a level, so they get the errors' sizes, as they do as plug-ins."""
    if isinstance(detector, DriftMonitor):
        yield from np.flatnonzero(detector.update_many(errors)).tolist()
        return
    for t, value in enumerate(np.abs(errors).tolist()):
        detector.update(value)
        if detector.drift_detected:
            yield t


def tuned(make, quiet, loud, calm):
    """Bisect to the most sensitive setting whose false alarms stay within the run length."""
    budget = len(calm) // RUN_LENGTH
    for _ in range(7):
        middle = (quiet * loud) ** 0.5
        too_many = any(i >= budget for i, _ in enumerate(alarms_of(make(middle), calm)))
        quiet, loud = (quiet, middle) if too_many else (middle, loud)
    return quiet


def tuned_kswin():
    """KSWIN is too slow to run on a million scores, but as a rank test it can be simulated.

    Returns its alpha, and its false alarms on any continuous iid scores.
    """
    rng, gaps = np.random.default_rng(0), []
    windows = np.lib.stride_tricks.sliding_window_view(rng.random(CALM_EVENTS), 100)
    for part in np.array_split(windows, 50):
        both = np.hstack([rng.permuted(part[:, :70], axis=1)[:, :30], part[:, 70:]])
        gaps.append(np.abs(np.where(both.argsort(axis=1) < 30, 1, -1).cumsum(axis=1)).max(axis=1))
    for gap in range(1, 31):
        alarms, awake = 0, 0
        for t in np.flatnonzero(np.concatenate(gaps) >= gap).tolist():
            if t >= awake:  # an alarm empties its window
                alarms, awake = alarms + 1, t + 100
        if alarms <= CALM_EVENTS // RUN_LENGTH:
            break
    return 1.001 * stats.ks_2samp(np.arange(30), np.arange(30) + gap).pvalue, alarms


def median_delays(make, history):
    for centre, scale in CHANGES.values():
        delays = []
        for seed in range(RUNS):
            errors = np.random.default_rng(seed).normal(size=history + HORIZON)
            errors[history:] = centre + scale * errors[history:]
            after = (t + 1 - history for t in alarms_of(make(), errors) if t >= history)
            delays.append(next(after, np.inf))
        median = np.median(delays)
        yield f"{median:g}" if median < np.inf else f"over {HORIZON}"


def detection():
    rng = np.random.default_rng(12345)
    calm, heavy = rng.normal(size=CALM_EVENTS), rng.standard_t(3, CALM_EVENTS)
    makers = {
        name: functools.partial(DriftMonitor, RUN_LENGTH, detector=name)
        for name in ("cusum", "shiryaev_roberts", "dkw")
    }
    for name, make, quiet, loud in (
        ("ADWIN, clock 4, delta", lambda v: river.ADWIN(v, clock=4), 1e-4, 1),
        ("Page-Hinkley, threshold", lambda v: river.PageHinkley(threshold=v), 1000, 10),
        (
            "Page-Hinkley, delta 0.25, alpha 1, threshold",
            lambda v: river.PageHinkley(30, 0.25, v, 1),
            50,
            2,
        ),
    ):
        value = tuned(make, quiet, loud, calm)
        makers[f"{name} {value:.3g}"] = functools.partial(make, value)
    for name, make in makers.items():
        false_alarms = (len(list(alarms_of(make(), errors))) for errors in (calm, heavy))
        yield name, *false_alarms, *median_delays(make, 2000)
    alpha, alarms = tuned_kswin()
    kswin = functools.partial(river.KSWIN, alpha, seed=0)
    yield f"KSWIN, alpha {alpha:.2g}", alarms, alarms, *median_delays(kswin, 100)


if __name__ == "__main__":
    print(f"False alarms in {CALM_EVENTS:,} events, and the median delay over {RUNS} changes:\n")
    print_table(("Detector", "Normal", "Student t(3)", *CHANGES), detection())
