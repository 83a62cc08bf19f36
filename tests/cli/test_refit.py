"""The tasks that keep points, from a file to a file."""

import json

import numpy as np
import pandas as pd
import pytest

from streamconf.cli.app import main
from streamconf.learners.refit import ConformalRidge, LocalizedCalibrator
from tests.learners.refit.oracles import linear_stream

DELAY = 3
TASKS = {
    "refit": ('method = "cv+"', lambda: ConformalRidge(0.9, "cv+", window=50)),
    "localized": ("bandwidth = 2", lambda: LocalizedCalibrator(bandwidth=2, window=50)),
}


@pytest.fixture
def table():
    x, y = linear_stream(0, 400, 2)
    columns = {"u": x[:, 0], "v": x[:, 1], "y_pred": 2.0, "y": y}
    return pd.DataFrame({"key": ["a", "b"] * 200, **columns})


@pytest.fixture
def replay(tmp_path, capsys):
    """Gives the summary and the output rows, or else the error."""

    def run(task, rows, *options):
        config, source, out = (tmp_path / name for name in ("c.toml", "in.csv", "out.csv"))
        config.write_text(
            f'task = "{task}"\n[calibration]\nwindow = 50\n'
            f'[{task}]\nfeatures = ["u", "v"]\n{TASKS[task][0]}'
        )
        rows.to_csv(source, index=False)
        arguments = source, "--config", config, "--delay", DELAY, "--out", out, "--json", *options
        with pytest.raises(SystemExit) as stop:
            main(["replay", *map(str, arguments)])
        printed = capsys.readouterr()
        if stop.value.code:
            return printed.err
        return json.loads(printed.out), pd.read_csv(out)

    return run


@pytest.mark.parametrize(("task", "method"), [("refit", "cv+"), ("localized", "localized")])
def test_replay_gives_what_the_library_does(task, method, table, replay):
    models, issued = {key: TASKS[task][1]() for key in "ab"}, []
    for t, row in enumerate(table.itertuples()):
        y_pred = [row.y_pred] if task == "localized" else []
        issued.append(models[row.key].predict([row.u, row.v], *y_pred))
        if t >= DELAY:
            models[table.key[t - DELAY]].update(issued[t - DELAY], table.y[t - DELAY])
    summary, out = replay(task, table)
    assert (summary["predictions"], summary["method"]) == (400, method)
    np.testing.assert_allclose(out[["lower_90", "upper_90"]], [one.bounds[0] for one in issued])


@pytest.mark.parametrize("task", TASKS)
def test_a_resumed_replay_equals_an_unbroken_one(task, table, replay, tmp_path):
    _, first = replay(task, table[:171], "--save-state", tmp_path / "state")
    _, second = replay(task, table[171:], "--resume", tmp_path / "state")
    _, unbroken = replay(task, table)
    pd.testing.assert_frame_equal(pd.concat([first, second], ignore_index=True), unbroken)


def test_a_blank_feature_is_refused_by_name(table, replay):
    table.loc[7, "v"] = np.nan
    assert "feature 'v' must be a finite number" in " ".join(replay("refit", table).split())
    assert replay("refit", table, "--skip-bad-rows")[0]["predictions"] == 399
