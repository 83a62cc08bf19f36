"""The memory that a key takes."""

import subprocess
import sys

from benchmarks.harness import print_table, size


def megabytes(method, keys, scores):
    """The growth of a fresh process's peak memory while its keys fill, one event each in turn."""
    code = f"""
import resource, numpy as np, streamconf
random = np.random.default_rng(0)
calibrator, names = streamconf.Calibrator(0.9, {method!r}), [f"store-{{n}}" for n in range({keys})]
streamconf.Calibrator(0.9, {method!r}).run([0.0], [0.0])
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for step in range({scores}):
    noise = random.normal(0, 1 + 3 * (step > 600), {keys})  # drift, so that auto keeps weights
    calibrator.run(random.normal(size={keys}), noise, key=names)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6)
"""
    return float(subprocess.check_output([sys.executable, "-c", code]))


def rows():
    for keys, scores in ((size(100_000, 20), 50), (size(2000, 20), 2000)):
        for method in ("split", "auto"):
            used = megabytes(method, keys, scores)
            yield (
                f"{method}, {keys:,} keys, {scores:,} labels each",
                f"{used:.0f}",
                f"{1000 * used / keys:.1f}",
            )


if __name__ == "__main__":
    print_table(("Memory", "MB", "KB per key"), rows())
