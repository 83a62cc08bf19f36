"""Auto's interval score beside the peers', at 90%.

    python -m benchmarks.quality            streams that ship with streamconf and river
    python -m benchmarks.quality FOLDER     every .csv or .csv.gz there, with columns y and y_pred

A peer may fit or tune itself on the first rows, which nobody is scored on.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from river import datasets

from benchmarks import peers
from benchmarks.harness import print_table, size
from streamconf import Calibrator
from streamconf.replay.scenarios import SCENARIOS, simulate

PAST = 500
ROWS = size(5000, PAST + 30)
FLIGHTS = Path(__file__).parents[1] / "replay_data" / "flights.csv.gz"


def repeating(values, period):
    """The forecast that each value is the one a period before it."""
    values = np.asarray(values, float)
    return values[:-period], values[period:]


def built_in_streams():
    for name in SCENARIOS:
        columns = simulate(name, ROWS, seed=0)
        if "key" not in columns:
            yield f"simulated: {name}", columns["y_pred"], columns["y"]
    flights = pd.read_csv(FLIGHTS, parse_dates=["departed"]).sort_values("departed", kind="stable")
    landed = flights.dropna(subset="arr_delay")
    yield "flights: arrival from departure delay", landed["dep_delay"], landed["arr_delay"]
    quarter_hours = flights.resample("15min", on="departed").size()
    yield "flights: departures, as a day before", *repeating(quarter_hours, 96)
    yield "river: water flow, last value", *repeating([y for _, y in datasets.WaterFlow()], 1)
    polls, approval = zip(*datasets.TrumpApproval(), strict=True)
    yield "river: approval, from one poll", [poll["gallup"] for poll in polls], approval
    returns = [y for _, y in datasets.SP500Stocks()]
    yield "river: stock returns, zero", np.zeros(len(returns)), returns


def folder_streams(folder):
    for path in sorted(Path(folder).glob("*.csv*")):
        table = pd.read_csv(path).dropna(subset=["y", "y_pred"])
        if len(table) <= PAST:
            sys.exit(f"{path} needs more than {PAST} rows")
        yield path.name.partition(".")[0], table["y_pred"], table["y"]


def interval_score(y, lower, upper):
    """Infinite if any interval is. Crossed bounds count as their midpoint."""
    crossed = lower > upper
    with np.errstate(invalid="ignore"):
        middle = (lower + upper) / 2
    lower, upper = np.where(crossed, middle, lower), np.where(crossed, middle, upper)
    return np.mean(upper - lower + 2 / (1 - peers.LEVEL) * np.abs(y - np.clip(y, lower, upper)))


def contest(y_pred, y):
    """Auto's score and coverage, and each peer's score."""
    lower, upper = np.array(Calibrator(peers.LEVEL).run(y_pred, y))[:, PAST:]
    scores = {}
    for name, peer in peers.PEERS.items():
        bounds = peers.follow(peer(y_pred[:PAST], y[:PAST]), y_pred[PAST:], y[PAST:])
        scores[name] = interval_score(y[PAST:], *bounds)
    covered = (lower <= y[PAST:]) & (y[PAST:] <= upper)
    return interval_score(y[PAST:], lower, upper), covered.mean(), scores


def rows(streams, limit):
    ratios = []
    for name, *columns in streams:
        ours, coverage, scores = contest(*(np.asarray(c, float)[:limit] for c in columns))
        best = min(scores, key=lambda peer: np.nan_to_num(scores[peer], nan=np.inf))
        ratios.append(ours / scores[best])
        yield name, best, f"{ratios[-1]:.3f}", f"{coverage:.3f}"
    yield "**geometric mean**", "", f"**{np.exp(np.mean(np.log(ratios))):.3f}**", ""


if __name__ == "__main__":
    folders = [argument for argument in sys.argv[1:] if argument != "--quick"]
    table = rows(folder_streams(folders[0]), None) if folders else rows(built_in_streams(), ROWS)
    print_table(("Stream", "Best peer", "Auto's score over it", "Auto's coverage"), table)
