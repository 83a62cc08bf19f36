"""Times contenders side by side and prints the ratios as a Markdown table."""

import gc
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

QUICK = "--quick" in sys.argv  # tiny sizes: checks that a benchmark runs, and measures nothing


class Contender(NamedTuple):
    """`prepare` does the untimed set-up and returns the job, which handles `events` events."""

    name: str
    prepare: Callable[[], Callable[[], object]]
    events: int


class Row(NamedTuple):
    case: str
    ours_us: float
    peer: str = ""
    peer_us: float = 0.0


def size(full: int, quick: int = 200) -> int:
    return quick if QUICK else full


def microseconds(*contenders: Contender, rounds: int = 3) -> list[float]:
    """Each one's least CPU time per event, over rounds in which they take turns."""
    best = [float("inf")] * len(contenders)
    for _ in range(1 if QUICK else rounds):
        for place, contender in enumerate(contenders):
            job = contender.prepare()
            gc.collect()
            start = time.process_time()
            job()
            best[place] = min(best[place], 1e6 * (time.process_time() - start) / contender.events)
    return best


def race(case: str, ours: Contender, *peers: Contender, rounds: int = 3) -> Row:
    """Ours against the fastest of the peers, if there are any."""
    ours_us, *peers_us = microseconds(ours, *peers, rounds=rounds)
    if not peers:
        return Row(case, ours_us)
    peer_us, peer = min(zip(peers_us, (peer.name for peer in peers), strict=True))
    return Row(case, ours_us, peer, peer_us)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def print_races(rows: Iterable[Row]) -> None:
    def cells(row: Row) -> tuple[str, ...]:
        ratio = f"{row.peer_us / row.ours_us:,.1f}x" if row.peer else ""
        return row.case, f"{row.ours_us:.3g}", row.peer or "none", ratio

    print_table(("Case", "µs per event", "Fastest peer", "Our speed"), map(cells, rows))
