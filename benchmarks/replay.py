"""`streamconf replay` of a million rows with 1,000 keys and late labels, beside pandas and river.

`--scaling` adds ten times the rows, which takes a few minutes.
"""

import multiprocessing
import sys
import tempfile
from pathlib import Path

from benchmarks import replay_runs, tasks
from benchmarks.harness import print_table, size

KEYS = 1000
ROWS = size(1_000_000)


def write(path: Path, rows: int, times: str = "ordered") -> None:
    """A child starts with its parent's peak memory, so this process must stay small."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(replay_runs.write_rows, (path, tasks.predictions, rows, KEYS, True, times))


def speed(path: Path) -> tuple[str, ...]:
    write(path, 100)
    replay_runs.ours(path)  # compiles, if need be
    start_up = replay_runs.ours(path).cpu_seconds
    write(path, ROWS)
    turns = [(replay_runs.ours(path), replay_runs.script(path)) for _ in range(size(2, 1))]
    seconds, peer = (min(costs).cpu_seconds for costs in zip(*turns, strict=True))
    return (
        f"{ROWS:,}",
        f"{ROWS / seconds:,.0f}",
        f"{(ROWS - 100) / max(seconds - start_up, 1e-3):,.0f}",
        f"{start_up:.2f}",
        f"{peer / seconds:.1f}x",
    )


def scaling(path: Path, times: str) -> tuple[str, ...]:
    costs = []
    for rows in (ROWS, 10 * ROWS):
        write(path, rows, times)
        costs.append(replay_runs.ours(path))
    small, large = costs
    return (
        times,
        f"{10 * ROWS / large.cpu_seconds:,.0f}",
        f"{large.cpu_seconds / small.cpu_seconds:.1f}x",
        f"{small.peak_mb:.0f} to {large.peak_mb:.0f} MB, {large.peak_mb / small.peak_mb:.2f}x",
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        print_table(
            (
                "Rows",
                "Rows per CPU second",
                "Without start-up",
                "Start-up, s",
                "Against the script",
            ),
            [speed(path)],
        )
        if "--scaling" in sys.argv:
            print_table(
                ("Times", f"Rows per CPU second at {10 * ROWS:,}", "CPU growth", "Peak memory"),
                (scaling(path, times) for times in ("none", "ordered", "shuffled")),
            )


if __name__ == "__main__":
    main()
