import csv

import numpy as np

from streamconf.replay.columns import Column, Kind
from streamconf.replay.reader import read_table
from streamconf.replay.writer import Writer


def write(tmp_path, content, columns, results, before=(), after=()):
    """Pass a file through, with `results` given in the order of the file."""
    (tmp_path / "in.csv").write_text(content)
    with (
        read_table(tmp_path / "in.csv", columns) as table,
        (tmp_path / "out.csv").open("wb") as out,
    ):
        writer = Writer(out, table, before, after, {"status": ["ok", "=bad"]})
        for rows in table.batches(size=700):
            positions = rows["position"].to_numpy()
            writer.add(rows, {name: column[positions] for name, column in results.items()})
        writer.finish()
    with (tmp_path / "out.csv").open(newline="") as file:
        return list(csv.reader(file))


def test_floats_come_back_exactly_and_in_input_order(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.integers(2**64, size=3000, dtype=np.uint64).view(float)
    values[:5] = -np.inf, np.inf, np.nan, 0.1, 5e-324
    content = "time\n" + "".join(f"{t}\n" for t in rng.permutation(3000))
    header, *rows = write(
        tmp_path, content, [Column("time", "time", Kind.TIME)], {"lower_97.5": values}
    )
    assert header == ["lower_97.5"]
    assert rows[:4] == [["-inf"], ["inf"], ["NaN"], ["0.1"]]
    np.testing.assert_array_equal([float(cell) for (cell,) in rows], values)


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    columns = [Column("key", "store", Kind.CODED), Column("kept", "@note", Kind.VERBATIM)]
    results = {
        "status": np.array([0, 1, 0], np.uint8),
        "set": np.array(["+a", 'b,"c"', "d"], object),
        "lower": np.array([-1.5, -2, 3]),
    }
    content = 'Store,@note\n=1+1,-2.5\n-5,-2+3\n"a,b",NA\n'
    assert write(tmp_path, content, columns, results, ["key"], ["kept"]) == [
        ["store", "status", "set", "lower", "'@note"],
        ["'=1+1", "ok", "'+a", "-1.5", "-2.5"],
        ["'-5", "'=bad", 'b,"c"', "-2.0", "'-2+3"],
        ["a,b", "ok", "d", "3.0", "NA"],
    ]
