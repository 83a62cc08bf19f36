import heapq
import json

import numpy as np
import pytest
from kafka.partitioner.default import murmur2
from river import dummy, stats

from streamconf import Calibrator
from streamconf.errors import InputError, SettingError, StateError
from streamconf.replay.summary import ROLLING_LABELS
from tests.replay.streams import bounds, replay, stream, write_csv

SPLIT = '[calibration]\nmethod = "split"\n'
LEARNER = '[learner]\nmodel = "linear"\nfeatures = ["x", "colour"]\n'


@pytest.fixture
def file(tmp_path):
    return lambda columns, rows=slice(None): write_csv(tmp_path / "in.csv", columns, rows)


def without(columns, *names):
    return {name: column for name, column in columns.items() if name not in names}


def with_features(columns):
    x = np.where(np.arange(len(columns["y"])) % 50, columns["y_pred"], np.nan)
    return without(columns, "y_pred") | {"x": x, "colour": np.where(x > 0, "red", "blue")}


@pytest.mark.parametrize("delay", [0, 30])
def test_a_plain_file_gets_the_intervals_of_the_library(file, delay):
    columns = without(stream(), "key", "id", "time", "label_time")
    rows, _ = replay(file(columns), f"[replay]\ndelay = {delay}", batch_rows=500)
    expected = Calibrator().run(columns["y_pred"], columns["y"], delay=delay)
    np.testing.assert_array_equal(bounds(rows), expected)


def test_shuffled_rows_with_label_times_equal_a_loop_over_the_library(file):
    columns = stream()
    shuffle = np.random.default_rng(1).permutation(1200)
    columns = {name: column[shuffle] for name, column in columns.items()}
    calibrator, waiting, expected = Calibrator(), [], np.empty((2, 1200))
    for turn, row in enumerate(np.argsort(columns["time"], kind="stable")):
        key, _, time, label_time, y_pred, y = (column[row].item() for column in columns.values())
        while waiting and waiting[0][0] <= time:
            calibrator.update(*heapq.heappop(waiting)[2:])
        issued = calibrator.predict(y_pred, key=key, time=time)
        expected[:, row] = issued.lower, issued.upper
        if not np.isnan(y):
            heapq.heappush(waiting, (label_time, turn, issued, y))
    rows, summary = replay(file(columns), batch_rows=333)
    np.testing.assert_array_equal(bounds(rows), expected)
    assert [row["id"] for row in rows] == columns["id"].tolist()
    assert summary.reordered


def test_a_delay_in_time_stands_for_label_times(file):
    columns = stream()
    expected, _ = replay(file(columns | {"label_time": columns["time"] + 60}), SPLIT)
    assert replay(file(columns), SPLIT + '[replay]\ndelay = "1m"')[0] == expected


@pytest.mark.parametrize(
    ("dropped", "toml"),
    [
        ((), ""),
        (("id",), "[replay]\npartitions = 3"),
        (("id", "time", "label_time"), "[replay]\ndelay = 25"),
        (("id",), LEARNER),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(file, tmp_path, monkeypatch, dropped, toml):
    monkeypatch.setenv("STREAMCONF_STATE_KEY", "a key that is only for this test run")
    columns = without(stream(), *dropped)
    columns["key"][590:600] = "0"  # its labels are on their way, and the last file lacks it
    columns = with_features(columns) if toml == LEARNER else columns
    unbroken, _ = replay(file(columns), toml)
    state, rows = tmp_path / "state", []
    for part in (slice(595), slice(595, 600), slice(600, None)):
        rows += replay(file(columns, part), toml, state if part.start else None, state)[0]
    assert rows == unbroken


def test_resuming_refuses_what_could_not_be_one_run(file, tmp_path):
    columns, state = stream(), tmp_path / "state"
    replay(file(columns, slice(600)), SPLIT, save=state)
    with pytest.raises(InputError, match=r"line 2 is .* before the end of the saved run"):
        replay(file(columns), SPLIT, state)
    with pytest.raises(StateError, match="reveal them by their times"):
        replay(file(columns, slice(600, None)), SPLIT + "[replay]\ndelay = 3", state)


def test_each_partition_is_an_engine_of_its_own_keys(file):
    columns, pooled = stream(), SPLIT + "pool = true\n"
    rows, summary = replay(file(columns), pooled + "[replay]\npartitions = 3", batch_rows=500)
    homes = np.array([(murmur2(key.encode()) & 0x7FFFFFFF) % 3 for key in columns["key"]])
    assert len(set(homes)) > 1
    for home in set(homes):
        alone, _ = replay(file(columns, homes == home), pooled)
        assert np.array(rows)[homes == home].tolist() == alone
    assert summary.keys == 5


@pytest.mark.parametrize("partitions", [1, 3])
def test_the_summary_agrees_with_the_output(file, partitions):
    columns = without(stream(3000), "label_time")
    y = columns["y"]
    y += np.where(columns["key"] == "b", np.linspace(0, 9, 3000), 0)
    toml = f"{SPLIT}[replay]\npartitions = {partitions}"
    rows, summary = replay(file(columns), toml, batch_rows=170)
    judged = ~np.isnan(y)
    (lower, upper), y, keys = bounds(rows)[:, judged], y[judged], columns["key"][judged]
    covered, bounded = (lower <= y) & (y <= upper), np.isfinite(upper)
    scores = upper - lower + 20 * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0))
    rolling = np.convolve(covered, np.ones(ROLLING_LABELS), "valid") / ROLLING_LABELS

    [level], worst = summary.levels, summary.worst_keys[0]
    assert (summary.predictions, summary.judged) == (3000, len(y))
    assert summary.unlabelled == 3000 - len(y)
    assert level.coverage == covered.mean()
    assert level.bounded_coverage == covered[bounded].mean()
    assert level.mean_size == pytest.approx((upper - lower)[bounded].mean())
    assert level.interval_score == pytest.approx(scores[bounded].mean())
    assert level.worst_rolling_coverage == rolling.min()
    assert (worst.key, worst.coverage) == ("b", covered[keys == "b"].mean())


def test_horizons_share_a_label_and_calibrate_apart(file):
    horizon, target = np.tile([1, 2], 100), np.repeat(np.arange(100), 2)
    columns = {"id": target, "horizon": horizon, "time": target - horizon, "label_time": target}
    rows, summary = replay(file(columns | {"y_pred": 10 * horizon, "y": 0 * target}), SPLIT)
    assert summary.judged == 200
    assert [list(row.values()) for row in rows[-2:]] == [
        ["99", "1", "ok", "0.0", "20.0"],
        ["99", "2", "ok", "0.0", "40.0"],
    ]


def test_weights_scales_and_bands_reach_the_calibrator(file):
    columns = without(stream(300), "key", "id", "time", "label_time")
    y_pred, y = columns.values()
    spread = np.random.default_rng(0).uniform(1, 2, 300)
    for settings, given, arguments in [
        ({"method": "weighted"}, {"weight": spread}, {"weight": spread}),
        ({"method": "split", "score": "normalized"}, {"scale": spread}, {"scale": spread}),
        (
            {"method": "split", "score": "cqr"},
            {"band_low": -spread, "band_high": spread},
            {"band": (-spread, spread)},
        ),
    ]:
        toml = "[calibration]\n" + "".join(f'{n} = "{value}"\n' for n, value in settings.items())
        expected = Calibrator(**settings).run(y_pred, y, **arguments)
        np.testing.assert_array_equal(bounds(replay(file(columns | given), toml)[0]), expected)


class Recorder(dummy.StatisticRegressor):
    seen = []  # noqa: RUF012

    def __init__(self):
        super().__init__(stats.Mean())

    def predict_one(self, x):
        self.seen.append(x)
        return 1 / x.get("x", 1)


def test_a_learner_sees_numbers_and_categories_and_its_failure_has_a_line(tmp_path):
    (tmp_path / "in.csv").write_text("y,x,colour\n1,2.5,red\n1,,blue\n1,4,\n1,0,red\n")
    with pytest.raises(InputError, match="line 5: the learner failed: ZeroDivisionError"):
        replay(tmp_path / "in.csv", LEARNER.replace("linear", f"{__name__}:Recorder"))
    assert Recorder.seen[:3] == [{"x": 2.5, "colour": "red"}, {"colour": "blue"}, {"x": 4.0}]


def test_the_label_cannot_be_a_feature(file):
    with pytest.raises(SettingError, match="'y' cannot be a feature"):
        replay(file(stream()), LEARNER.replace('"x"', '"y"'))


def test_a_row_that_the_engine_refuses_stops_the_run_or_is_skipped(tmp_path):
    path, limited = tmp_path / "in.csv", SPLIT + "max_keys = 2\n"
    path.write_text("key,y,y_pred\na,1,1\nb,1,1\nc,1,1\na,x,1\nb,1,1\n")
    rows, summary = replay(path, limited + "[replay]\nskip_bad_rows = true")
    assert [(row["row"], row["key"]) for row in rows] == [("1", "a"), ("2", "b"), ("5", "b")]
    assert [(s.rows, s.example[:6]) for s in summary.skipped] == [(1, "line 5"), (1, "line 4")]
    path.write_text("key,y,y_pred\na,1,1\nb,1,1\nc,1,1\n")
    with pytest.raises(InputError, match="3 keys, and the limit is 2"):
        replay(path, limited)


def test_fields_can_be_renamed_or_turned_off(file):
    columns = stream(50)
    renamed = without(columns, "y") | {"Sales": columns["y"]}
    _, summary = replay(file(renamed), '[fields]\ny = "sales"\nkey = ""')
    assert (summary.keys, summary.columns["y"]) == (1, "sales")
    with pytest.raises(InputError, match="no column 'store'"):
        replay(file(columns), '[fields]\nkey = "store"')
    with pytest.raises(InputError, match="label times but no column 'time'"):
        replay(file(without(columns, "time")))


def test_classification_takes_probabilities_and_resumes_with_text_labels(file, tmp_path):
    rng = np.random.default_rng(0)
    p = rng.uniform(size=400)
    y = np.where(rng.random(400) < p, "none", "=b,c")
    columns, toml = (
        {"p_none": p, "p_=b,c": 1 - p, "y": y},
        'task = "classification"\n[replay]\ndelay = 9',
    )
    rows, summary = replay(file(columns), toml)
    covered = [label in json.loads(row["set_90"]) for label, row in zip(y, rows, strict=True)]
    listed = [c for c, row in zip(covered, rows, strict=True) if row["status"] == "ok"]
    assert (summary.judged, np.mean(listed)) == (400, pytest.approx(0.9, abs=0.06))
    assert {row["y_pred"] for row in rows} == {"none", "'=b,c"}
    replay(file(columns, slice(200)), toml, save=tmp_path / "state")
    assert replay(file(columns, slice(200, None)), toml, tmp_path / "state")[0] == rows[200:]
