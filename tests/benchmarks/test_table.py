"""The table's own logic, on made-up times, and one row of each part at tiny sizes."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import harness
from benchmarks.table.rows import Row, cases, cells, figure, named


def run(*arguments):
    command = [sys.executable, "-m", "benchmarks", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_a_cell_has_our_time_and_our_speed_over_the_fastest_peer():
    peers = {
        "steady": lambda case: None if case.delay else 6.0,
        "keyless": lambda case: 5.0 if case.keys == 1 and not case.delay else None,
    }
    row = Row("split", "arrays", lambda case: 2.0, peers, cases(large=None))
    assert cells(row)[2:] == ["1,000", "2.00 (2.5x)", "-", "2.00 (3.0x)", "2.00", "keyless; steady"]


def test_figures_have_no_exponent():
    assert list(map(figure, (0.0612, 9.996, 99.96, 3_354_321))) == [
        "0.0612",
        "10.0",
        "100",
        "3,350,000",
    ]


@pytest.mark.parametrize(
    ("names", "places"),
    [(["auto"], [0, 1]), (["Replay auto"], [0]), (["parquet", "aci"], [1, 2]), (["ac"], [])],
)
def test_rows_are_picked_by_whole_words(names, places):
    titles = ("auto", "replay"), ("auto from Parquet", "replay"), ("aci", "arrays")
    rows = [Row(*title, ours=None) for title in titles]
    assert named(rows, names) == [rows[place] for place in places]


@pytest.mark.parametrize("each", [1e-7, 1e-4, 3.0])
def test_a_job_is_sized_by_its_time(monkeypatch, each):
    spent = []
    monkeypatch.setattr(harness, "cpu_seconds", lambda job: spent.append(job()) or spent[-1])
    assert harness.microseconds(lambda count: lambda: count * each) == pytest.approx(1e6 * each)
    assert max(spent) >= 0.7 * harness.ROUND_SECONDS
    assert sum(spent) <= max(each, 5 * harness.ROUND_SECONDS)


def test_a_row_of_each_part_runs():
    names = [
        "split per event",
        "split arrays",
        "sets lac arrays",
        "ridge full per event",
        "outliers bh arrays",
        "split river wrapper",
        "outliers lond replay",
    ]
    result = run("--quick", *names)
    assert result.returncode == 0, result.stderr
    _, _, *rows = (line.split(" | ") for line in result.stdout.splitlines() if line[:1] == "|")
    assert len(rows) == len(names)
    assert all(row[3].endswith("x)") for row in rows[:-1])
