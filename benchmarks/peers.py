"""The conformal libraries on PyPI behind one face: calibrate on a past, then step on."""

import contextlib
import functools
import importlib
import io
import sys
import types
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from river import base, conf

LEVEL = 0.9

Step = Callable[[float, float], tuple[float, float]]  # prediction, label -> the interval it had
Peer = Callable[[np.ndarray, np.ndarray], Step]


class Echo(base.Regressor):
    """A river model that predicts the feature "y_pred", or zero."""

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x.get("y_pred", 0.0)


def follow(step: Step, y_pred: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Lower and upper bounds."""
    return np.array(list(map(step, y_pred.tolist(), y.tolist()))).T


def river_jackknife(y_pred, y, window=500) -> Step:
    wrapper = conf.RegressionJackknife(Echo(), LEVEL, window)

    def step(prediction, label):
        interval = wrapper.predict_one(x := {"y_pred": prediction}, with_interval=True)
        wrapper.learn_one(x, label)
        return interval.lower, interval.upper

    follow(step, y_pred, y)
    return step


def mapie_aci(y_pred, y) -> Step:
    from mapie.conformity_scores import AbsoluteConformityScore
    from mapie.regression import TimeSeriesRegressor
    from sklearn.linear_model import LinearRegression

    warnings.filterwarnings("ignore", module="mapie")
    echo, score = LinearRegression().fit([[0], [1]], [0, 1]), AbsoluteConformityScore(sym=False)
    score.consistency_check = False  # its absolute tolerance fails on large labels
    model = TimeSeriesRegressor(echo, method="aci", cv="prefit", conformity_score=score)
    model.fit(y_pred[:, None], y)

    def step(prediction, label):
        x, truth = np.full((1, 1), prediction), np.full(1, label)
        bounds = model.predict(x, confidence_level=LEVEL, allow_infinite_bounds=True)[1]
        with warnings.catch_warnings(action="ignore"):
            model.adapt_conformal_inference(x, truth, gamma=0.01)
            model.update(x, truth)
        return tuple(bounds.ravel())

    return step


def conformalopt(y_pred, y, hypers=None, **options) -> Step:
    """Without `hypers` it searches its own grid on the past."""
    from conformalopt import ConformalPredictor

    model = ConformalPredictor(alpha=1 - LEVEL, hypers=dict(hypers or {}), **options)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        if hypers:
            model.init_active_fields()
        else:
            model.fit(np.abs(y - y_pred).tolist())

    def step(prediction, label):
        model.step(radius := model.predict(), abs(label - prediction))
        return prediction - radius, prediction + radius

    follow(step, y_pred, y)
    return step


class _Absent(types.ModuleType):
    """Stands in for Merlion, which online-conformal imports but needs only to make forecasts."""

    __path__ = ()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (), {})


def online_conformal(name: str, y_pred, y, **options) -> Step:
    for part in (
        "models.ensemble.forecast",
        "models.forecast.base",
        "models.forecast.sklearn_base",
        "models.utils.rolling_window_dataset",
        "transform.base",
        "utils",
    ):
        sys.modules.setdefault(f"merlion.{part}", _Absent(part))
    past = importlib.import_module("online_conformal.utils").Residuals(1)
    past.extend(1, (y - y_pred).tolist())
    module, _, kind = name.partition(".")
    method = getattr(importlib.import_module(f"online_conformal.{module}"), kind)
    model = method(None, None, coverage=LEVEL, calib_residuals=past, **options)

    def step(prediction, label):
        below, above = model.predict(1)
        model.update(pd.Series([label]), pd.Series([prediction]), 1)
        return prediction + below, prediction + above

    return step


PEERS: dict[str, Peer] = {
    "river": river_jackknife,
    "MAPIE ACI": mapie_aci,
    "conformalopt linear": conformalopt,
    "conformalopt decaying": functools.partial(conformalopt, lr_type="decaying"),
    "conformalopt scalar": functools.partial(conformalopt, quantile_tracker="scalar"),
    "online-conformal SAOCP": functools.partial(online_conformal, "saocp.SAOCP"),
    "online-conformal DtACI": functools.partial(online_conformal, "faci.FACI"),
    "online-conformal SF-OGD": functools.partial(online_conformal, "ogd.ScaleFreeOGD"),
    "online-conformal NexCP": functools.partial(online_conformal, "nex_conformal.NExConformal"),
}
