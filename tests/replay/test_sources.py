"""Files that span many blocks, against Python's own csv and json modules."""

import csv
import io
import json
import random

import polars as pl
import pytest

from streamconf.errors import InputError
from streamconf.replay import parquet, sources
from streamconf.replay.columns import Column, Kind
from streamconf.replay.delimited import Delimited
from streamconf.replay.json_lines import JsonLines

COLUMNS = [Column(name, name, Kind.TEXT) for name in ("a", "c")]
PLAIN = ["1", "x", "é", "x^", "", '"q"', '"a,b"', '"two\nlines"', '"say ""hi"""', '"a\r\nb"']
ODD = [' "q"', '5" disk', " ", "1,2", "\n", "\r", "\r\n", '"', '"a"b', "\ufeff", ",,"]


@pytest.fixture(autouse=True)
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 160)


def by_the_csv_module(text):
    _, *records = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True, strict=True)
    return [
        (position, *cells[:3:2]) if len(cells) >= 3 and not "".join(cells[3:]).strip() else position
        for position, cells in enumerate(filter(None, records))
        if "".join(cells).strip()
    ]


@pytest.mark.parametrize("seed", range(4))
def test_any_text_is_split_as_the_csv_module_splits_it(seed, tmp_path):
    chance, path = random.Random(seed), tmp_path / "rows.csv"
    for _ in range(60):
        end, oddness = chance.choice(["\n", "\r\n", "\r"]), chance.choice([0, 0.01, 0.05])
        lines = [
            ",".join(chance.choice(ODD if chance.random() < oddness else PLAIN) for _ in "abc")
            for _ in range(40)
        ]
        text = end.join(["a,b,c", *lines]) + chance.choice(["", end])
        path.write_bytes(text.encode())
        try:
            expected = by_the_csv_module(text)
        except csv.Error:
            with pytest.raises(InputError, match="quotation marks"):
                list(Delimited(path, COLUMNS).frames())
            continue
        found = [
            (position, a.lstrip(" "), c.lstrip(" ")) if intact else position
            for frame in Delimited(path, COLUMNS).frames()
            for a, c, position, intact in frame.fill_null("").rows()
        ]
        assert found == expected, text


def test_json_lines_keep_their_positions_among_bad_ones(tmp_path):
    chance, path = random.Random(0), tmp_path / "rows.jsonl"
    bad = ['{"a": 1', "7", '{"a": "\\ud800"}', '{"a": 1} {"a": 2}', '{"a":', "1}", "[" * 100]
    lines = [
        chance.choice(bad) if chance.random() < 0.05 else json.dumps({"a": n, "c": c})
        for n, c in enumerate(chance.choices([0.1, "é", None, float("nan")], k=1000))
    ]
    path.write_text("".join(line + chance.choice(["\n", "\r\n", "\n \n"]) for line in lines))
    frame = pl.concat(JsonLines(path, COLUMNS).frames())
    assert frame["position"].to_list() == list(range(1000))
    assert frame["intact"].to_list() == [line not in bad for line in lines]
    good = frame.filter("intact")
    assert (good["c0"].cast(int) == good["position"]).all()
    assert set(good["c1"]) == {"0.1", "é", None, "NaN"}


def test_long_parquet_rows_come_a_few_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BLOCK_BYTES", 10_000)
    texts = [f"{n:10000}" for n in range(100)]
    pl.DataFrame({"a": range(100), "c": texts}).write_parquet(tmp_path / "rows.parquet")
    frames = list(parquet.Parquet(tmp_path / "rows.parquet", COLUMNS).frames())
    assert max(map(len, frames)) < 10
    assert pl.concat(frames).select("c0", "position").rows() == [(n, n) for n in range(100)]
