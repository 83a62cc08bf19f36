"""Replay's job by hand, in pandas and river, with a plain window of signed errors for each key.

    python -m benchmarks.replay_pandas FILE OUT.csv

In a file without `y_pred`, a linear model predicts from the features.
"""

import heapq
import os
import sys
from collections import defaultdict

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as replay does: its idle threads spin

import pandas as pd
from river import stats

NOT_FEATURES = ["key", "id", "time", "label_time", "y"]


def read(path):
    if path.endswith(".parquet"):
        import polars as pl  # pandas has no reader of its own

        return pd.DataFrame({column.name: column.to_numpy() for column in pl.read_parquet(path)})
    if path.endswith(".jsonl"):
        return pd.read_json(path, lines=True, dtype=False)
    return pd.read_csv(path, dtype={"key": str, "id": str})


def main(path, out):
    table = read(path)
    clocks = [name for name in ("time", "label_time") if name in table]
    for name in clocks:
        table[name] = pd.to_datetime(table[name], format="ISO8601").astype("int64")
    table = table.sort_values("time", kind="stable")
    if "y_pred" in table:
        model, inputs = None, table["y_pred"].tolist()
    else:
        from river.linear_model import LinearRegression

        model = LinearRegression()
        inputs = table.drop(columns=NOT_FEATURES, errors="ignore").to_dict("records")

    windows = defaultdict(lambda: [stats.RollingQuantile(q, 1000) for q in (0.05, 0.95)])
    late, waiting, lower, upper = "label_time" in table, [], [], []
    columns = (table[name].tolist() for name in ("time", clocks[-1], "key", "y"))
    for row, (x, time, label_time, key, y) in enumerate(zip(inputs, *columns, strict=True)):
        while waiting and waiting[0][0] <= time:
            _, _, low, high, error, judged, label = heapq.heappop(waiting)
            low.update(error)
            high.update(error)
            if model:
                model.learn_one(judged, label)
        y_pred = model.predict_one(x) if model else x
        low, high = windows[key]
        below, above = low.get(), high.get()
        lower.append(float("-inf") if below is None else y_pred + below)
        upper.append(float("inf") if above is None else y_pred + above)
        if late:
            heapq.heappush(waiting, (label_time, row, low, high, y - y_pred, x, y))
        else:
            low.update(y - y_pred)
            high.update(y - y_pred)
            if model:
                model.learn_one(x, y)
    answers = table[["key", "id"]].assign(lower_90=lower, upper_90=upper)
    answers.sort_index().to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
