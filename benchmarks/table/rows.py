"""What a row of the table is, how it is picked by name, and how its cells are filled."""

import gc
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from benchmarks.harness import size

MANY_KEYS = size(100_000, 20)
HEADER = (
    "Feature",
    "Interface",
    "Small; large",
    "Small",
    "Large",
    f"{MANY_KEYS:,} keys",
    "Labels late",
    "Fastest peer",
)
LEGEND = """\
A cell holds our CPU time in µs for one prediction and its label, and then our speed over the
fastest peer's. A dash is a case that does not apply. Sizes are of the window, or for replay of the
file. Unless its column says otherwise, a case has the small window, one key and prompt labels.

- Late labels come a whole small window late. In replay they come up to 3,600 rows late and out of
  order, and a forecaster's come 1 to 24 steps late.
- Many keys come in no order. Each starts with 20 scores in the library (10 for sets), with one
  in Kafka and with none in replay.
- A peer that has no keys, late labels or sliding window is timed without them, which favours it.
  Quix Streams cannot store a large window. Several peers in a row are named column by column.
- A wrapper's time includes its model's. Replay's small file includes start-up; its other cases
  have the large file, less the time of the small one.
- A Kafka cell is about a second of the worker's CPU, which need not include a snapshot."""


class Case(NamedTuple):
    size: int
    keys: int = 1
    delay: int = 0


def cases(small=1000, large=100_000, keys=True, late=True) -> tuple[Case | None, ...]:
    """One for each column, or None where it does not apply."""
    small, large = size(small, 40), large and size(large, 60)
    return (
        Case(small),
        Case(large) if large else None,
        Case(small, keys=MANY_KEYS) if keys else None,
        Case(small, delay=small) if late else None,
    )


class Row(NamedTuple):
    feature: str
    interface: str
    ours: Callable[[Case], float]  # µs an event
    peers: Mapping[str, Callable[[Case], float | None]] = {}  # None if it cannot do that case
    cases: Sequence[Case | None] = cases()
    sized: bool = True  # whether it has a window or a file at all


def named(rows: Sequence[Row], names: Sequence[str]) -> list[Row]:
    """The rows that hold every word of some name. A row's whole name picks it alone."""

    def words(text):
        return set(re.findall(r"[\w+-]+", text.lower()))

    titles, places = [words(f"{row.feature} {row.interface}") for row in rows], set()
    for wanted in map(words, names):
        whole = [place for place, title in enumerate(titles) if title == wanted]
        places.update(whole or (place for place, title in enumerate(titles) if title >= wanted))
    return [rows[place] for place in sorted(places)]


def figure(value: float, digits: int = 3) -> str:
    """So many significant digits, with no exponent."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if rounded >= 10 ** (digits - 1) else f"{rounded:#.{digits}g}"


def cells(row: Row) -> list[str]:
    if any(case and case.keys > 1 for case in row.cases):
        gc.collect()  # The last row's keys may hold hundreds of megabytes.
    ordered = sorted(filter(None, row.cases))  # those of one size in a run, to share their set-up
    ours = {case: row.ours(case) for case in ordered}
    texts, winners = {case: figure(ours[case]) for case in ordered}, {}
    for case in ordered:
        if times := [(used, name) for name, peer in row.peers.items() if (used := peer(case))]:
            theirs, winners[case] = min(times)
            texts[case] += f" ({figure(theirs / ours[case], digits=2)}x)"
    peers = [winners[case] for case in row.cases if case in winners]
    return [
        row.feature,
        row.interface,
        "; ".join(f"{case.size:,}" for case in row.cases[:2] if case and row.sized),
        *(texts.get(case, "-") for case in row.cases),
        "; ".join(peers if len(set(peers)) > 1 else peers[:1]),
    ]
