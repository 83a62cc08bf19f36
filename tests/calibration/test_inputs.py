"""What passes for a number, a column or a flag, at every public entry point."""

import datetime
import itertools
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamconf import (
    Calibrator,
    InputError,
    PredictiveDistribution,
    SetCalibrator,
    SettingError,
    StratifiedCoverage,
)
from streamconf.calibration.inputs import context_columns
from streamconf.classification import APS, VennAbers, label_shift_weights
from streamconf.drift import DriftMonitor, clip_weights, expected_share, robust_level
from streamconf.methods import ACI, SAOCP

CALLS = {
    "predict": lambda c, _, x: c.predict(x),
    "predict for a new key": lambda c, _, x: c.predict(x, key="new"),
    "update": lambda c, issued, x: c.update(issued, x),
    "p_value": lambda c, issued, x: c.p_value(issued, x),
    "tie_share": lambda c, issued, x: c.p_value(issued, 0.0, x),
    "cdf": lambda c, issued, x: PredictiveDistribution(c, issued).cdf(x),
    "run": lambda c, _, x: c.run([x], [1.0]),
    "monitor": lambda c, _, x: DriftMonitor().update(x),
    "monitor on columns": lambda c, _, x: DriftMonitor().update_many([x]),
    "Venn-Abers": lambda c, _, x: VennAbers().predict(x),
}
OPTIONAL = {
    "time": lambda c, _, x: c.predict(0.0, time=x),
    "weight": lambda c, _, x: c.predict(0.0, weight=x),
    "labels": lambda c, _, x: c.run([0.0, 0.0], [1.0, x]),
    "times": lambda c, _, x: c.run([0.0], [1.0], time=[x]),
    "one scale": lambda c, _, x: c.run([0.0], [1.0], scale=x),
}


def waiting():
    calibrator = Calibrator(0.5, "split", score="signed")
    calibrator.run([0.0] * 9, range(9))
    return calibrator, calibrator.predict(0.0)


@pytest.mark.parametrize("name", CALLS | OPTIONAL)
def test_what_only_looks_like_a_number_is_refused(name):
    calibrator, issued = waiting()
    before = calibrator.to_bytes()
    for given in ["1", b"1", np.str_("1"), 1j, pd.NA, *[None] * (name in CALLS)]:
        with pytest.raises(InputError):
            (CALLS | OPTIONAL)[name](calibrator, issued, given)
    assert calibrator.to_bytes() == before


@pytest.mark.parametrize("name", CALLS | OPTIONAL)
def test_every_kind_of_number_counts_as_its_float(name):
    def result(number):
        calibrator, issued = waiting()
        answer = (CALLS | OPTIONAL)[name](calibrator, issued, number)
        return repr(answer), calibrator.to_bytes()

    for one in 1, True, np.True_, np.float32(1), np.int8(1), np.array(1.0), Decimal(1), Fraction(1):
        assert result(one) == result(1.0)


@pytest.mark.parametrize(
    "labels",
    [
        [1, None, 3],
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, pd.NA, 3], dtype=object),
        pd.Series([1, None, 3], dtype="category"),
        pl.Series([1, None, 3]),
        pl.Series([Decimal(1), None, Decimal(3)]),
        np.ma.array([1, 2, 3], mask=[False, True, False]),
    ],
)
def test_a_missing_label_never_comes(labels):
    calibrator, sets = Calibrator(method="split"), SetCalibrator(method="split")
    calibrator.run([0, 0, 0], labels)
    assert calibrator.window().scores().tolist() == [1, 3]
    if not isinstance(labels[0], Decimal):
        sets.run([[0.5, 0.5]] * 3, labels)
        assert sets.classes == (0, 1, 3)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(["1", None]),
        pd.Series([1, "2"], dtype=object),
        pl.Series(["1", None]),
        pd.Series(pd.to_datetime(["2026-01-01", "2026-01-02"])),
        np.array([1, 2], "timedelta64[s]"),
    ],
)
def test_a_column_of_text_or_dates_is_refused(labels):
    with pytest.raises(InputError, match="y must hold numbers"):
        Calibrator().run([0, 0], labels)


def test_a_missing_key_or_time_is_refused():
    calibrator, day = Calibrator(), datetime.date(2026, 1, 1)
    for keys in pd.Series(["a", None]), pd.Series([1, None], dtype="Int64"), pl.Series(["a", None]):
        with pytest.raises(InputError, match="row 1: key"):
            calibrator.run([0, 0], [0, 0], key=keys)
    for times in [day, None], [day, 5], pd.Series(pd.to_datetime([day, None], utc=True)):
        with pytest.raises(InputError, match="time"):
            calibrator.run([0, 0], [0, 0], time=times)
    assert calibrator.keys() == []


def test_missing_values_are_a_stratum_but_no_class():
    by_value = StratifiedCoverage(edges=[2])
    by_value.update_many(pl.Series([True, False]), pd.Series([1, None], dtype="Int64"))
    assert by_value.strata()[0] == (None, 1, 0.0)
    with pytest.raises(InputError, match="missing"):
        label_shift_weights("ab", pd.Series(["a", None]), "ab")
    with pytest.raises(InputError, match="y must be 0 or 1"):
        VennAbers().update(0.5, pd.NA)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Calibrator(pool="false"),
        lambda: Calibrator(limits=("0", None)),
        lambda: Calibrator(max_age=True),
        lambda: Calibrator(score=""),
        lambda: Calibrator(method="split").predict(0.0).at("0.9"),
        lambda: Calibrator(itertools.repeat(0.9)),
        lambda: ACI(step=True),
        lambda: SAOCP(lifetime=0.6),
        lambda: APS(randomized="no"),
        lambda: StratifiedCoverage(edges="12"),
        lambda: clip_weights([1], "5"),
        lambda: robust_level(0.9, None),
        lambda: expected_share(9, "0.5"),
    ],
)
def test_a_setting_of_the_wrong_kind_is_refused(make):
    with pytest.raises(SettingError):
        make()


def test_a_number_too_long_to_print_is_refused_like_any_other():
    huge, sets = 10**5000, SetCalibrator()
    for call in (
        lambda: Calibrator().predict(huge),
        lambda: Calibrator().predict(0.0, key=huge),
        lambda: sets.update(sets.predict({}), huge),
    ):
        with pytest.raises(InputError, match="too long"):
            call()


@pytest.mark.parametrize(
    "time",
    [
        datetime.datetime(2024, 1, 31, 14, 30, 0, 123_457),
        datetime.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo")),
        pd.Timestamp("1965-01-31 14:30:00.1"),
        pd.Timestamp("2024-01-31 14:30:00.123456789", tz="Asia/Tokyo"),
    ],
)
def test_one_time_is_the_same_number_as_in_a_column(time):
    single = Calibrator(method="split").predict(0.0, time=time).fields()["given"]["time"]
    assert single == context_columns(1, [time], None, None, None)[0, 0]
