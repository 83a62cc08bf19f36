"""Small files of predictions, and a replay of them in this process."""

import csv

import numpy as np

from streamconf.engine.config.root import parse_config
from streamconf.replay.driver import Replay
from streamconf.replay.fields import read_file
from streamconf.replay.output import Output


def stream(size=1200, seed=0):
    """Columns in time order, with ties, several keys, and labels that are late or never come."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.integers(size // 2, size=size))
    y_pred = rng.normal(size=size)
    return {
        "key": rng.choice(["007", "7", "a", "b", "c"], size),
        "id": np.array([f"e{i}" for i in range(size)]),
        "time": time,
        "label_time": time + rng.integers(40, size=size),
        "y_pred": y_pred,
        "y": np.where(rng.random(size) < 0.05, np.nan, y_pred + rng.normal(size=size)),
    }


def write_csv(path, columns, rows=slice(None)):
    with path.open("w", newline="") as file:
        cells = [np.asarray(column)[rows].tolist() for column in columns.values()]
        csv.writer(file).writerows([list(columns), *zip(*cells, strict=True)])
    return path


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def replay(path, toml="", resume=None, save=None, batch_rows=None, observers=()):
    """The rows of the output, and the summary."""
    config, out = parse_config(toml), path.with_name("out.csv")
    observers = [Output(out, config.replay.keep), *observers]
    with read_file(path, config, observers[0].columns) as table:
        run = Replay(table, config, observers, resume)
        summary = run.run(keep_state=bool(save), batch_rows=batch_rows)
    if save:
        save.write_bytes(run.state)
    return read_csv(out), summary


def bounds(rows, level=90):
    return np.array(
        [[float(row[f"{side}_{level}"]) for row in rows] for side in ("lower", "upper")]
    )
