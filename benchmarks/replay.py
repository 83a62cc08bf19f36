"""`streamconf replay` from file to file: its speed beside pandas and river, and its scaling.

Every run is a process of its own, so start-up and all threads count.
"""

import heapq
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import print_table, size

KEYS = 1000
ROWS = size(1_000_000)


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mb: float


def measure(*arguments: object) -> Cost:
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit / 1e6)


def ours(path: Path) -> Cost:
    return measure("-m", "streamconf", "replay", path, "--out", path.with_name("out.csv"))


def elsewhere(function: str, *arguments: object) -> Cost:
    """A child starts with its parent's peak memory, so this process must stay small."""
    return measure("-m", "benchmarks.replay", "--call", function, *arguments)


def write_rows(path: str, rows: str, times: str) -> None:
    """A row a second, its label up to an hour later. `times` is none, ordered or shuffled."""
    import duckdb

    second = f"hash(i, 1) % {rows}" if times == "shuffled" else "i"

    def stamp(offset: str) -> str:
        moment = f"TIMESTAMP '2024-01-01' + to_seconds(({second} + {offset})::BIGINT)"
        return f"strftime({moment}, '%Y-%m-%dT%H:%M:%SZ')"

    clock = f"{stamp('0')} AS time, {stamp('hash(i, 2) % 3600')} AS label_time,"
    duckdb.sql(
        f"SELECT 'store-' || hash(i, 3) % {KEYS} AS key, 'e' || i AS id,"
        f" {'' if times == 'none' else clock} hash(i, 4) % 1000000 / 1e4 AS y_pred,"
        f" round(y_pred + ln((1 + hash(i, 5) % 9999) / (1 + hash(i, 6) % 9999)), 4) AS y"
        f" FROM range({rows}) t(i)"
    ).write_csv(path)


def pandas_and_river(path: str, out: str) -> None:
    """The same job by hand, with a plain window of signed errors for each key."""
    import pandas as pd
    from river import stats

    table = pd.read_csv(path, dtype={"key": str, "id": str}, parse_dates=["time", "label_time"])
    table = table.sort_values("time", kind="stable")
    windows = defaultdict(lambda: [stats.RollingQuantile(q, 1000) for q in (0.05, 0.95)])
    waiting, lower, upper = [], [], []
    times = (table[name].astype("int64").tolist() for name in ("time", "label_time"))
    columns = (table[name].tolist() for name in ("key", "y_pred", "y"))
    for time, label_time, key, y_pred, y in zip(*times, *columns, strict=True):
        while waiting and waiting[0][0] <= time:
            _, labelled_key, error = heapq.heappop(waiting)
            for quantile in windows[labelled_key]:
                quantile.update(error)
        low, high = windows[key]
        below, above = low.get(), high.get()
        lower.append(float("-inf") if below is None else y_pred + below)
        upper.append(float("inf") if above is None else y_pred + above)
        heapq.heappush(waiting, (label_time, key, y - y_pred))
    table[["key", "id"]].assign(lower_90=lower, upper_90=upper).sort_index().to_csv(
        out, index=False
    )


def speed(path: Path) -> None:
    elsewhere("write_rows", path, 100, "ordered")
    ours(path)  # compiles, if need be
    start_up = ours(path).cpu_seconds
    elsewhere("write_rows", path, ROWS, "ordered")
    seconds = min(ours(path).cpu_seconds for _ in range(2))
    peer = elsewhere("pandas_and_river", path, path.with_name("peer.csv")).cpu_seconds
    print_table(
        ("Rows", "Rows per CPU second", "Without start-up", "Start-up, s", "Against the script"),
        [
            (
                f"{ROWS:,}",
                f"{ROWS / seconds:,.0f}",
                f"{(ROWS - 100) / max(seconds - start_up, 1e-3):,.0f}",
                f"{start_up:.2f}",
                f"{peer / seconds:.1f}x",
            )
        ],
    )


def scaling(path: Path, times: str) -> tuple[str, ...]:
    costs = []
    for rows in (ROWS, 10 * ROWS):
        elsewhere("write_rows", path, rows, times)
        costs.append(ours(path))
    small, large = costs
    return (
        times,
        f"{10 * ROWS / large.cpu_seconds:,.0f}",
        f"{large.cpu_seconds / small.cpu_seconds:.1f}x",
        f"{small.peak_mb:.0f} to {large.peak_mb:.0f} MB, {large.peak_mb / small.peak_mb:.2f}x",
    )


def main() -> None:
    """`--scaling` adds ten times the rows, which takes a few minutes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        speed(path)
        if "--scaling" in sys.argv:
            print_table(
                ("Times", f"Rows per CPU second at {10 * ROWS:,}", "CPU growth", "Peak memory"),
                (scaling(path, times) for times in ("none", "ordered", "shuffled")),
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        main()
