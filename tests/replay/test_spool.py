import io

import numpy as np
import polars as pl
import pytest

from streamconf.replay import spool
from streamconf.replay.spool import Spool, regroup


def spooled(frame, file):
    rows = Spool(file, room=30_000)
    for part in frame.iter_slices(700):
        rows.append(part)
    return rows


@pytest.mark.parametrize("distinct", [1, 3, 10**9])
def test_sorting_in_parts_is_a_stable_sort_in_little_memory(distinct, monkeypatch):
    monkeypatch.setattr(spool, "SORTED_AT_ONCE_BYTES", 100_000)
    times = np.random.default_rng(0).integers(distinct, size=20_000).astype(float)
    frame = pl.DataFrame({"position": np.arange(len(times)), "time": times})
    frame = frame.with_columns(
        id="an id that is too long to inline " + pl.col("position").cast(str)
    )
    file = io.BytesIO()
    rows = spooled(frame, file)
    size = len(file.getvalue())
    parts = list(rows.sorted_by("time"))
    assert pl.concat(parts).equals(frame[np.argsort(times, kind="stable")])
    assert max(map(len, parts)) < len(times) / 5
    assert len(file.getvalue()) < 2.5 * size


def test_regrouped_frames_have_the_asked_height():
    frame = pl.DataFrame({"position": range(2500)})
    parts = list(regroup(spooled(frame, io.BytesIO()), 1000))
    assert [part.height for part in parts] == [1000, 1000, 500]
    assert pl.concat(parts).equals(frame)
