"""False discoveries and power on river's Shuttle data, beside the peers'."""

import warnings

import numpy as np
from river import anomaly, datasets, preprocessing

from benchmarks import outlier_rules as rules
from benchmarks.harness import print_table, size
from benchmarks.outlier_rules import BATCH, in_batches

TRAINING, REFERENCE = 1000, 2000


def shuttle():
    """Scores and labels, from LODA trained on the first inliers, which are then left out."""
    model, learned, events = preprocessing.StandardScaler() | anomaly.LODA(seed=0), 0, []
    for x, y in datasets.Shuttle().take(size(50_000, 4500)):
        if learned == TRAINING:
            events.append((model.score_one(x), y))
        elif not y:
            model.learn_one(x)
            learned += 1
    scores, labels = np.transpose(events)
    return scores, labels == 1


def split(scores, truth, rng):
    """A random reference of inliers, and all other events in their own order."""
    reference = rng.choice(np.flatnonzero(~truth), REFERENCE, replace=False)
    return scores[reference], np.delete(scores, reference), np.delete(truth, reference)


def errors(rule, references, scores, truth):
    """Means over references, with their standard errors. Each rule meets the same references."""
    rng, results = np.random.default_rng(0), []
    for _ in range(size(references, 2)):
        reference, live, outlier = split(scores, truth, rng)
        flags = np.concatenate(in_batches(rule(reference), live))
        starts = np.arange(0, len(live), BATCH)
        false, flagged = (np.add.reduceat(f, starts) for f in (flags & ~outlier, flags))
        results.append((np.mean(false / np.maximum(flagged, 1)), flags[outlier].mean()))
    margins = np.std(results, axis=0) / np.sqrt(len(results))
    return [f"{m:.3f} ± {e:.3f}" for m, e in zip(np.mean(results, axis=0), margins, strict=True)]


def rows(scores, truth):
    for name, rule in {"streamconf flag_many": rules.ours_in_batches, **rules.BATCH_PEERS}.items():
        yield name, *errors(rule, 200, scores, truth)
    yield "streamconf predict", *errors(rules.ours_online, 20, scores, truth)
    yield "online-fdr LOND", *errors(rules.online_fdr, 20, scores, truth)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = "Shuttle, fdr 0.1", "False discovery rate per 1,000 events", "Power"
    print_table(header, rows(*shuttle()))
