"""Sizes jobs by their CPU time, times them, and prints Markdown tables."""

import gc
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

QUICK = "--quick" in sys.argv  # tiny sizes: checks that a benchmark runs, and measures nothing
ROUND_SECONDS = 0.04

Job = Callable[[], object]
Contender = Callable[[int], Job]  # does the untimed set-up of a job of so many more events


def size(full: int, quick: int = 200) -> int:
    return quick if QUICK else full


def cpu_seconds(job: Job) -> float:
    gc.freeze()  # No job pays for walking the objects of the set-up, or of another contender.
    start = time.process_time()
    job()
    used = time.process_time() - start
    gc.unfreeze()
    return used


def sized(
    run: Callable[[int], float], seconds: float, least: int = 1, most: int = 1_000_000
) -> tuple[int, float]:
    """How many events keep `run` busy for about `seconds`, and the time that it gave for them."""
    count = least
    while (used := run(count)) < 0.7 * seconds and count < most and not QUICK:
        count = min(int(count * seconds / max(used, seconds / 20)) + 1, most)
    return count, used


def side_by_side(
    *contenders: Contender, rounds: int = 3, least: int = 1, most: int = 1_000_000
) -> list[float]:
    """Each one's least CPU time an event, in µs, over rounds in which they take turns."""

    def run(contender: Contender, count: int) -> float:
        return cpu_seconds(contender(count))

    for contender in contenders:
        contender(1)()  # compiles and imports
    firsts = [sized(partial(run, one), ROUND_SECONDS, least, most) for one in contenders]
    counts, best = map(list, zip(*firsts, strict=True))
    for _ in range(size(rounds - 1, 0)):
        for place, contender in enumerate(contenders):
            if best[place] < 10 * ROUND_SECONDS:  # a long run evens out its own noise
                best[place] = min(best[place], run(contender, counts[place]))
    return [1e6 * used / count for used, count in zip(best, counts, strict=True)]


def microseconds(contender: Contender, **limits: int) -> float:
    return side_by_side(contender, **limits)[0]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
