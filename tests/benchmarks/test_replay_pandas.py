"""The script that replay is timed against does replay's job."""

import numpy as np
import polars as pl
import pytest

from benchmarks import replay_pandas, replay_runs, tasks


@pytest.mark.parametrize(
    ("task", "suffix", "late"),
    [
        (tasks.SPLIT, ".jsonl", False),
        (tasks.SPLIT, ".parquet", True),
        (tasks.LEARNER, ".csv", True),
    ],
    ids=["prompt", "late", "learner"],
)
def test_its_intervals_are_those_of_split(tmp_path, task, suffix, late):
    path, config = tmp_path / f"rows{suffix}", tmp_path / "config.toml"
    replay_runs.write_rows(path, task.columns, 8000, keys=2, late=late)
    settings = task.config.format(window=1000)
    if task is tasks.LEARNER:
        settings = settings.replace("[learner]", 'method = "split"\nscore = "signed"\n[learner]')
    config.write_text(settings)

    replay_runs.ours(path, "--config", config)
    replay_pandas.main(str(path), tmp_path / "peer.csv")

    ours, theirs = (pl.read_csv(tmp_path / name).tail(1000) for name in ("out.csv", "peer.csv"))
    assert ours["id"].equals(theirs["id"])
    for bound in "lower_90", "upper_90":  # river interpolates between ranks
        gaps = ours[bound].cast(pl.Float64).to_numpy() - theirs[bound].to_numpy()
        assert np.abs(gaps).mean() < 0.1
