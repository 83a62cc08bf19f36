import gzip
import json
import os
import threading
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from streamconf.engine.config.replay import ReadOptions
from streamconf.errors import InputError, SettingError
from streamconf.replay import reader
from streamconf.replay.columns import Column, Kind
from streamconf.replay.reader import SAMPLE_ROWS, read_table

COLUMNS = [
    Column("y", "y", Kind.NUMBER, may_be_blank=True),
    Column("y_pred", "y_pred", Kind.NUMBER),
    Column("key", "key", Kind.CODED, required=False),
    Column("time", "time", Kind.TIME, required=False),
    Column("label_time", "label_time", Kind.TIME, False, may_be_blank=True, needed_by="y"),
]
CLEAN = "key,y_pred,y\n007,1234.5,2.25\n7,-3,\nNA,0.5,7\n"
RECORDS = [("007", 1234.5, 2.25), ("7", -3.0, None), ("NA", 0.5, 7.0)]
CHANGES = [(3, 31), (10, 27)]


@pytest.fixture
def read(tmp_path):
    """The rows of a file with this content, as lists by column name, with None for NaN."""

    def read(content, name="rows.csv", columns=COLUMNS, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with read_table(path, columns, ReadOptions(**options)) as table:
            frame = pl.concat(table.batches(size=2 if table.size < 9 else 999))
            rows = {column.name: column.to_numpy() for column in frame}
            for coded, texts in table.vocabularies.items():
                rows[coded] = np.array(texts, object)[rows[coded]]
            lists = {n: [v if v == v else None for v in c.tolist()] for n, c in rows.items()}
            return lists | {"skipped": table.skipped}

    return read


def records(rows):
    return list(zip(rows["key"], rows["y_pred"], rows["y"], strict=True))


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "key;y_pred;y\n007;1.234,5;2,25\n7;-3;\nNA;0,5;7\n",
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands spaces": CLEAN.replace("1234.5", "1\xa0234.5"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "header spelling": CLEAN.replace("key,y_pred,y", " Key ,Y Pred,Y"),
    "spaces": CLEAN.replace(",", ", "),
    "other columns": 'y,note,y_pred,key\n2.25,"a\nb",1234.5,007\n,,-3,7\n7,x,0.5,NA',
    "empty rows": CLEAN.replace("\n7", "\n\n,,\n  \n7") + ",,\n",
    "title": 'Forecast; "March", y and more\n\nExported,today\n' + CLEAN,
    "trailing separator": CLEAN.replace("y\n", "y,\n"),
    "NA label": CLEAN.replace("-3,", "-3,NA"),
    "NaN label": CLEAN.replace("-3,", "-3,nan"),
    "json in a cell": 'x\tkey\ty_pred\ty\n{"a": 1}\t007\t1234.5\t2.25\n\t7\t-3\t\n\tNA\t.5\t7',
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": "\n\n".join(
        json.dumps({"key": k, "y_pred": p} | ({"y": y} if y else {})) for k, p, y in RECORDS
    ),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_files_as_people_save_them(read, form):
    assert records(read(SAME_AS_CLEAN[form])) == RECORDS


def test_a_name_is_not_a_pattern(read):
    read("key,y_pred,y\na,9,9\n", "it's 1.csv")
    assert records(read(CLEAN, "it's [1].csv")) == RECORDS
    assert records(read(CLEAN, "it*.csv")) == RECORDS


def test_a_key_may_be_named_total(read):
    assert read(CLEAN + "Total,5,5\n")["key"][-1] == "Total"


def test_a_pipe(read, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[CLEAN], daemon=True).start()
    assert records(read(None, "pipe")) == RECORDS


def test_parquet_keeps_its_types(read, tmp_path):
    pl.select(
        key=7,
        y_pred=pl.lit(1.5).cast(pl.Decimal(4, 1)),
        y=pl.lit(None, pl.Int32),
        time=pl.date(1970, 1, 2),
        label_time=pl.datetime(1970, 1, 2, 2, time_zone="Europe/Oslo"),
    ).write_parquet(tmp_path / "rows.parquet")
    rows = read(None, "rows.parquet")
    assert records(rows) == [("7", 1.5, None)]
    assert (rows["time"], rows["label_time"]) == ([86_400], [90_000])


def test_other_encodings_must_be_named(read):
    text = CLEAN.replace("007", "Zoë")
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(InputError, match="--encoding"):
            read(text.encode(encoding))
        assert read(text.encode(encoding), encoding=encoding)["key"][0] == "Zoë"
    with pytest.raises(InputError, match="--encoding"):
        read((CLEAN + "a,1,1\n" * 9999 + "Zoë,1,1\n").encode("cp1252"))
    with pytest.raises(SettingError, match="klingon"):
        read(CLEAN, encoding="klingon")


AFTERNOON = datetime(2024, 1, 31, 14, 30, tzinfo=UTC).timestamp()
SPELLINGS = """2024-01-31T14:30:00Z | 2024-01-31 14:30:00 | 2024-01-31 14:30 | 2024-01-31 16:30+02
| 2024-01-31T09:30:00.000-05:00 | 2024-01-31 20:00:00 +0530 | 2024-01-31 14:30:00 UTC
| 2024-01-31 15:30:00 Europe/Berlin | 2024/01/31 14:30 | 31/01/2024 14:30 | 31.01.2024 14:30:00
| 1/31/2024 2:30 PM | 1/31/24 14:30 | 2024-01-31 2:30:00 pm | 31 Jan 2024 14:30 | 31-Jan-24 14:30
| January 31, 2024 2:30 PM | Wed, 31 Jan 2024 14:30:00 GMT | 2024-01-31 15:30:00 GMT+1
| 1706711400 | 1706711400000 | 1706711400000000 | 1706711400000000000 | 20240131143000
| 20240131T143000Z | 1/31/2024 2:30\u202fPM | 31-JAN-24 02.30.00.000000 PM"""


@pytest.mark.parametrize("spelling", [text.strip() for text in SPELLINGS.split("|")])
def test_spellings_of_one_moment(read, spelling):
    assert read(f'y,y_pred,time\n1,1,"{spelling}"\n')["time"] == [AFTERNOON]


@pytest.mark.parametrize(
    ("cell", "option", "value", "expected"),
    [
        ("01/02/1970", "date_order", "dmy", 31 * 86_400),
        ("01/02/1970", "date_order", "mdy", 86_400),
        ("70/01/02", "date_order", "ymd", 86_400),
        ("45322.6041666667", "time_unit", "excel", AFTERNOON),
        ("45322", "time_unit", "s", 45_322),
    ],
)
def test_an_ambiguous_time_needs_its_option(read, cell, option, value, expected):
    content = f"y,y_pred,time\n1,1,{cell}\n"
    for skip in (False, True):
        with pytest.raises(InputError, match=f"line 2.*--{option.replace('_', '-')} {value}"):
            read(content + "1,1,2024-01-31\n" * (option == "date_order"), skip_bad_rows=skip)
    assert read(content, **{option: value})["time"] == [expected]


def test_times_without_a_zone_take_the_given_one(read):
    content = "y,y_pred,time\n1,1,2024-01-31 15:30:00\n1,1,2024-01-31T14:30:00Z\n"
    assert read(content, time_zone="Europe/Berlin")["time"] == [AFTERNOON] * 2
    with pytest.raises(SettingError, match="Mars"):
        read(content, time_zone="Mars")


@pytest.mark.parametrize(
    "content", ['y,y_pred\n1,"1,234"\n', "y;y_pred\n1;1,234\n", 'y,y_pred\n1.5,"1,234"\n']
)
def test_an_ambiguous_number_needs_its_option(read, content):
    with pytest.raises(InputError, match=r"line 2, column 'y_pred': '1,234' is ambig.*--decimal"):
        read(content)
    assert read(content, decimal=".")["y_pred"] == [1234]
    assert read(content.replace("1.5", "1"), decimal=",")["y_pred"] == [1.234]


def test_proof_far_down_the_file_settles_the_rows_above(read):
    rows = read("y;y_pred;time\n" + "1;1,234;01/02/1970\n" * 2 * SAMPLE_ROWS + "1;0,5;13/02/1970\n")
    assert (rows["y_pred"][0], rows["time"][0]) == (1.234, 31 * 86_400)


def test_rows_come_in_time_order_with_ties_as_in_the_file(read):
    times = np.random.default_rng(0).integers(50, size=3000)
    rows = read("y,y_pred,time\n" + "".join(f"1,{i},{t}\n" for i, t in enumerate(times)))
    assert rows["position"] == rows["y_pred"] == np.argsort(times, kind="stable").tolist()


def test_features_are_numbers_or_categories(read):
    columns = [Column(name, name, Kind.FEATURE, may_be_blank=True) for name in "abc"]
    rows = read("a;b;c\n" + "1,5;JFK;\n" * SAMPLE_ROWS + "NA;;x\n2;7;y\n", columns=columns)
    assert [rows[name][-3:] for name in "abc"] == [[1.5, None, 2], ["JFK", "", "7"], ["", "x", "y"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('Title\n\nY,y_pred,n\n1,2,"a\nb"\n\nabc,2,\n', "line 7, column 'Y': 'abc' is not a fin"),
        ('y,y_pred,n\n1,2,"a\nb"\n\n,,\n1,inf,\n', "line 6, column 'y_pred': 'inf' is not"),
        ("y,y_pred\n1,\n", "line 2, column 'y_pred': the cell is empty"),
        ("y,y_pred\n1e200,1\n", "line 2, column 'y': '1e200' is past the limit"),
        ("y,y_pred\n1,2\n1,2,5\n", "line 3: '1,2,5' has 3 cells where the header has 2"),
        ("y_pred,y\n1,2\n1", "line 3: '1' has 1 cell"),
        ('y,y_pred\n1,2\n1,"2\n3,4\n', "line 3: check its quotation marks"),
        ("y;y_pred\n1,5;2,5\n1,5;2.5\n", "line 3, column 'y_pred': '2.5' does not use"),
        ("y,y_pred,time\n1,1,01/02/03\n", "line 2, column 'time': '01/02/03' does not say"),
        ("y,y_pred,time\n1,1,31012024\n1,1,1022024\n", "line 2.*date without separators"),
        ("y,y_pred,time\n1,1,2024-02-30\n", "'2024-02-30' is not a date"),
        ("y,y_pred,time\n1,1,2024-02-01\n1,1,2024-02-01\n1,1,7\n", "line 4.*'7' is not a date"),
        ("y,y_pred,time\n1,1,2024-06-01 10:00:00 BST\n", "abbreviated zone"),
        ("y,y_pred,time\n1,1,13/1/2024\n1,1,14/1/2024\n1,1,1/15/2024\n", "line 4.*order dmy"),
        ("y,y_pred,time,label_time\n,1,1,\n1,1,2,\n", "line 3, column 'label_time'"),
        ("n,y,y_pred\na,1,2\nb,3,4\nTotal,4,6\n", "line 4: .* totals"),
        ('{"y": 1, "y_pred": 2}\n\n{"y": 1,\n', "line 3: not a JSON object"),
        ('{"y": 1, "y_pred": [2]}\n', r"line 1, column 'y_pred': '\[2\]'"),
        ('# note\n{"y": 1, "y_pred": 2}\n', "line 1: not a JSON object"),
        ('[{"y": 1, "y_pred": 2}]', "one JSON array"),
        ("y,y_pred,time\n1,1,30/04/24\n1,1,31/04/24\n", "line 2.*--date-order dmy"),
        ("y,y_pred\n1,2\nkey,y,y_pred\na,3,4\n", "line 3: 'key,y,y_pred' has 3 cells"),
        (b"PK\x03\x04\x14\0", "workbook"),
        (b"\x28\xb5\x2f\xfd\x04\x58", "not by gzip"),
        ('{"y": 1, "y_pred": 2}\r{"y": 1e999, "y_pred": NaN}\r', "line 2, column 'y': '1e999'"),
        ("y,ypred\n1,2\n", "no column 'y_pred'.*Did you mean 'ypred'"),
        ("y,y_pred,y\n1,2,3\n", "2 columns are named 'y'"),
        ("y,y_pred\n", "no rows"),
        ("", "empty"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (b"PAR1 and no more", "rows.csv: .*may be damaged"),
    ],
)
def test_bad_input_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_skipped_rows_are_counted_by_reason(read):
    rows = read("y,y_pred\n1,1\nx,2\n3\n4,4\nz,5\n6,6\n", skip_bad_rows=True)
    assert (rows["y_pred"], rows["position"]) == ([1, 4, 6], [0, 3, 5])
    assert [(s.reason, s.rows, s.example[:6]) for s in rows["skipped"]] == [
        ("bad value in column 'y'", 2, "line 3"),
        ("malformed line", 1, "line 4"),
    ]


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%Y%m%d%H%M"])
def test_clock_changes_are_read_as_zoneinfo_reads_them(read, form):
    zone, step = ZoneInfo("Europe/Berlin"), timedelta(minutes=30)
    shown = [datetime(2024, month, day) + n * step for month, day in CHANGES for n in range(10)]
    content = "y,y_pred,time\n" + "".join(f"1,1,{moment:{form}}\n" for moment in shown)
    # In March the skipped hour keeps the old offset, and in October the repeated one has the new.
    expected = [m.replace(tzinfo=zone, fold=int(m.month == 10)).timestamp() for m in shown]
    assert read(content, time_zone="Europe/Berlin")["time"] == sorted(expected)


def test_one_moment_is_one_number_however_it_is_written(read):
    for milliseconds in range(1_706_711_400_001, 1_706_711_400_020):
        written = f"2024-01-31T14:30:00.{milliseconds % 1000:03}Z"
        rows = read(f"y,y_pred,time,label_time\n1,1,{milliseconds},{written}\n")
        assert rows["time"] == rows["label_time"] == [milliseconds / 1000]


def test_a_parquet_column_of_the_wrong_type_is_refused(read, tmp_path):
    for y_pred in ([[1.0]], [{"a": 1.0}], [datetime(2024, 1, 31)]):
        pl.DataFrame({"y": [1.0], "y_pred": y_pred}).write_parquet(tmp_path / "rows.parquet")
        with pytest.raises(InputError, match="column 'y_pred'"):
            read(None, "rows.parquet")


@pytest.mark.parametrize(
    ("usual", "slip", "message"),
    [
        (1706711400, 1706711400000, "line 502.*not in the unit of the other"),
        (1706711400000, 1706711400, "line 502.*not in the unit of the other"),
        (20240131, 20240132, "line 502.*not a date like the other"),
        (45322, 0, "line 2.*--time-unit excel"),
    ],
)
def test_a_slip_in_one_time_is_noticed_and_changes_no_other(read, usual, slip, message):
    with pytest.raises(InputError, match=message):
        read("y,y_pred,time\n" + f"1,1,{usual}\n" * SAMPLE_ROWS + f"1,1,{slip}\n")


def test_the_date_that_stands_for_never_may_have_a_zone(read):
    rows = read("y,y_pred,time,label_time\n,1,1,9999-12-31\n", time_zone="Asia/Tokyo")
    assert rows["label_time"] == [datetime(9999, 12, 30, 15, tzinfo=UTC).timestamp()]


def test_ten_digits_may_be_a_date_and_an_hour(read):
    assert read("y,y_pred,time\n1,1,2024013114\n")["time"] == [AFTERNOON - 1800]


def test_ambiguous_numbers_are_not_skipped_as_bad(read):
    content = 'y,y_pred\n1,999\n1,oops\n1,"1,234"\n'
    with pytest.raises(InputError, match=r"line 4.*--decimal"):
        read(content, skip_bad_rows=True)
    assert read(content, skip_bad_rows=True, decimal=".")["y_pred"] == [999, 1234]


def test_untypical_first_rows_do_not_make_categories_of_numbers(read):
    columns = [Column(name, name, Kind.FEATURE, may_be_blank=True) for name in "ab"]
    content = "a,b\n" + "?,x\n" * SAMPLE_ROWS + "1.5,x\n" * 2 * SAMPLE_ROWS
    with pytest.raises(InputError, match=r"line 2, column 'a': '\?' is not a finite number"):
        read(content, columns=columns)


def test_a_json_number_is_read_alike_whatever_is_beside_it(read):
    line = '{"y": 1, "y_pred": 1.234, "key": 7.0}\n'
    assert read(line)["key"] == read(line.replace(": 1,", ": NaN,"))["key"]
    with pytest.raises(InputError, match="leave out --decimal"):
        read(line, decimal=",")


def test_parquet_bytes_are_text_or_uuids(read, tmp_path):
    key = uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
    for stored, text in [(key.bytes, str(key)), (b"sixteen letters.", "sixteen letters.")]:
        pl.DataFrame({"y": 1, "y_pred": 1, "key": [stored]}).write_parquet(tmp_path / "p")
        assert read(None, "p")["key"] == [text]


def test_a_database_export_with_an_interval_and_infinity(read, capfd):
    """DuckDB wrote y, y_pred, an interval, due (a timestamp of infinity) and opens (a time)."""
    content = (Path(__file__).parent / "database.parquet").read_bytes()
    kept = [Column(name, name, Kind.VERBATIM, may_be_blank=True) for name in ("due", "opens")]
    rows = read(content, columns=COLUMNS + kept)
    assert (rows["y_pred"], rows["due"], rows["opens"]) == ([2], [""], ["10:00:00"])
    with pytest.raises(InputError, match="row 1, column 'due'"):
        read(content, columns=[Column("time", "due", Kind.TIME)])
    assert "panicked" not in capfd.readouterr().err


def test_long_rows_come_in_smaller_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_BATCH_BYTES", 100_000)
    (tmp_path / "rows.csv").write_text("y,id\n" + f"1,{'x' * 10_000}\n" * 90)
    with read_table(tmp_path / "rows.csv", [Column("id", "id", Kind.TEXT)]) as table:
        assert [frame.height for frame in table.batches()] == [9] * 10
