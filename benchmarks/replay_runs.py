"""Writes files, and replays them in a process each, so that start-up and all threads count."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.streams import RANDOM

NEW_YEAR_2024 = 1_704_067_200


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mb: float


def write_rows(path, columns, rows, keys, late=True, times="ordered"):
    """A row a second, its label up to an hour later if `late`. `times` may be none or shuffled."""

    def stamps(seconds):
        return pl.from_epoch(pl.Series(NEW_YEAR_2024 + seconds)).dt.strftime("%Y-%m-%dT%H:%M:%SZ")

    table = {
        "key": "store-" + pl.Series(RANDOM.permutation(rows) % keys).cast(pl.String),
        "id": "e" + pl.Series(np.arange(rows)).cast(pl.String),
    }
    if times != "none":
        seconds = RANDOM.integers(rows, size=rows) if times == "shuffled" else np.arange(rows)
        table["time"] = stamps(seconds)
        if late:
            table["label_time"] = stamps(seconds + RANDOM.integers(3600, size=rows))
    frame = pl.DataFrame(table | columns(rows))
    if path.suffix == ".parquet":
        frame = frame.with_columns(pl.col("^.*time$").str.to_datetime(time_zone="UTC"))
    writers = {
        ".csv": frame.write_csv,
        ".jsonl": frame.write_ndjson,
        ".parquet": frame.write_parquet,
    }
    writers[path.suffix](path)


def _cost(*arguments: object) -> Cost:
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit / 1e6)


def ours(path: Path, *options: object) -> Cost:
    return _cost("-m", "streamconf", "replay", path, "--out", path.with_name("out.csv"), *options)


def script(path: Path) -> Cost:
    return _cost("-m", "benchmarks.replay_pandas", path, path.with_name("peer.csv"))
