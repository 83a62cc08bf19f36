import copy
import math
import pickle

import numpy as np
import pytest
from river import (
    base,
    checks,
    compose,
    conf,
    datasets,
    dummy,
    evaluate,
    feature_extraction,
    linear_model,
    metrics,
    naive_bayes,
    preprocessing,
    stats,
    stream,
    time_series,
    tree,
)

from streamconf import (
    Calibrator,
    ConformalClassifier,
    ConformalForecaster,
    ConformalRegressor,
    InputError,
    SettingError,
)


class LastValue(base.Regressor):
    def __init__(self, value=0.0):
        self.value = value

    def learn_one(self, x, y):
        self.value = y

    def predict_one(self, x):
        return self.value


def linear():
    return preprocessing.StandardScaler() | linear_model.LinearRegression(intercept_lr=0.1)


def logistic():
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


def residuals(model, key=None):
    return model.calibrator.window(key).scores().tolist()


def plain(regressor, **settings):
    return ConformalRegressor(regressor, 0.8, method="split", **settings)


@pytest.mark.parametrize(
    "model",
    [
        ConformalRegressor(linear()),
        ConformalClassifier(logistic(), method="split"),
        ConformalForecaster(time_series.HoltWinters(0.4), horizon=2),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_river_accepts_the_estimator(model):
    checks.check_estimator(model)


def test_it_takes_the_place_of_the_jackknife():
    ours, theirs = (
        kind(regressor=linear(), confidence_level=0.9, window_size=200)
        for kind in (ConformalRegressor, conf.RegressionJackknife)
    )
    for x, y in datasets.TrumpApproval().take(400):
        assert ours.predict_one(x) == theirs.predict_one(x)
        interval = ours.predict_one(x, with_interval=True)
        ours.learn_one(x, y)
        theirs.learn_one(x, y)
    assert isinstance(interval, conf.Interval)
    assert interval.center == interval.lower + interval.width / 2
    assert (interval.status, len(ours.pending), len(residuals(ours))) == ("ok", 0, 200)


@pytest.mark.parametrize(
    "names",
    [lambda n: {}, lambda n: {"id": n}, lambda n: {"key": n % 2}],
    ids=["content", "id", "key"],
)
@pytest.mark.parametrize("burst", [1, 7])
def test_it_gives_what_a_calibrator_gives_alarms_included(names, burst):
    settings = {"confidence_level": (0.8, 0.5, 0.9), "window": 3000}
    model, calibrator = ConformalRegressor(LastValue(), **settings), Calibrator(**settings)
    labels = np.random.default_rng(0).normal(size=2100) * np.repeat([1, 1, 10], 700)
    for start in range(0, len(labels), burst):
        events, waiting = range(start, start + burst), []
        for n in events:
            waiting.append(issued := calibrator.predict(model.regressor.value, names(n).get("key")))
            if n % 5 == 0:
                assert model.predict_one({"n": n}, **names(n)) == issued.prediction
            interval = model.predict_one({"n": n}, with_interval=True, **names(n))
            np.testing.assert_equal((interval.lower, interval.upper), (issued.lower, issued.upper))
            assert interval.issued.to_bytes() == issued.to_bytes()
        for n, issued in zip(events, waiting, strict=True):
            model.learn_one({"n": n}, labels[n], **names(n))
            calibrator.update(issued, labels[n])
    assert model.calibrator.to_bytes() == calibrator.to_bytes()
    assert list(model.calibrator.alarms) == list(calibrator.alarms) != []


def test_weight_and_scale_reach_the_calibrator():
    model = plain(compose.Select("a") | LastValue(), score="normalized")
    model.predict_one({"a": 1}, weight=3.0, scale=4.0)
    model.learn_one({"a": 1}, 8.0)
    model.learn_one({"a": 2}, 9.0, weight=5.0, scale=2.0)
    assert residuals(model) == [2, 0.5]
    assert model.calibrator.window().weights().tolist() == [3, 5]


def test_a_model_may_predict_none_until_it_has_learnt():
    model = plain(dummy.StatisticRegressor(stats.Quantile(0.5)))
    assert model.predict_one({}) is None
    assert model.predict_one({}, with_interval=True).status == "warming_up"
    model.learn_one({}, 3.0)
    assert (model.predict_one({}), residuals(model)) == (3, [3])


def test_a_prediction_that_is_no_number_is_refused_and_does_not_wait():
    model = plain(LastValue())
    model.learn_one({}, 1.0)
    model.regressor.value = math.nan
    with pytest.raises(InputError, match="y_pred must be"):
        model.predict_one({})
    assert len(model.pending) == 0


def test_a_clone_keeps_the_settings_and_forgets_the_scores():
    model = plain(LastValue(), window=7)
    model.learn_one({}, 1.0)
    clone = model.clone()
    assert clone.calibrator.settings == model.calibrator.settings
    assert clone.calibrator.keys() == []


def test_late_labels_are_judged_against_what_was_issued():
    model = plain(LastValue(10.0))
    for _ in range(2):
        model.predict_one({}, with_interval=True)
    for _ in range(2):
        model.learn_one({}, 100.0)
    assert residuals(model) == [90, 90]


def test_asking_twice_about_one_event_leaves_nothing_stale():
    model = plain(LastValue())
    for y in (1.0, 3.0, 6.0):
        model.predict_one({"a": 1})
        model.predict_one({"a": 1}, with_interval=True)
        model.learn_one({"a": 1}, y)
    assert (residuals(model), len(model.pending)) == ([1, 2, 3], 0)


@pytest.mark.parametrize(
    "features",
    [
        lambda n: {"a": n - 2, "b": "text"},  # -1 and -2 have the same hash
        lambda n: {"a": n, "missing": float("nan")},
        lambda n: {"a": np.array([n, 1.0]), "b": [n, {"c": n}]},
        lambda n: f"document {n}",
    ],
)
def test_labels_find_their_features_in_any_order_and_after_a_pickle(features):
    model = plain(LastValue())
    for n in range(5):
        model.regressor.value = 10.0 * n
        model.predict_one(features(n))
    for n in (3, 1, 4, 0, 2):
        model.learn_one(features(n), 100.0)
        model = pickle.loads(pickle.dumps(model)) if n == 4 else model
    assert (residuals(model), len(model.pending)) == ([70, 90, 60, 100, 80], 0)


def test_ids_and_keys_tell_equal_features_apart():
    model = plain(LastValue())
    for value, names in enumerate([{"id": 1}, {"id": 2}, {"key": "k"}, {}]):
        model.regressor.value = float(value)
        model.predict_one({}, **names)
    for names in ({}, {"id": 2}, {"key": "k"}, {"id": 1}):
        model.learn_one({}, 10.0, **names)
    assert (residuals(model), residuals(model, "k")) == ([7, 9, 10], [8])


def test_a_reused_or_changed_dict_still_matches():
    def consume(x):
        return {"b": x.pop("a")}

    model, x = plain(compose.FuncTransformer(consume) | LastValue(5.0)), {}
    for n in range(2):
        x["a"] = n
        model.predict_one(x)
    for n in range(2):
        model.learn_one({"a": n}, 7.0)
    assert residuals(model) == [2, 2]


def test_waiting_predictions_are_bounded_and_evictions_counted():
    model = plain(LastValue(), max_pending=10)
    for n in range(100):
        model.predict_one({"n": n})
        if n % 2:
            model.learn_one({"n": n}, 1.0)
    assert (len(model.pending), model.pending.evicted) == (9, 41)


def test_predictions_in_a_row_keep_the_bound():
    model = plain(LastValue(), max_pending=10)
    for n in range(25):
        model.predict_one({"n": n})
    assert (len(model.pending), model.pending.evicted) == (10, 15)


def test_labels_without_a_prediction_keep_the_bound_too():
    model = plain(LastValue(), max_pending=3)
    for n in range(20):
        model.predict_one({"n": n})
        assert len(model.pending) <= 3
        model.learn_one({"other": n}, 1.0)
    assert len(model.pending) + model.pending.evicted == len(residuals(model)) == 20


@pytest.mark.parametrize("y", [math.nan, math.inf, 10**400, None, "7"])
def test_a_bad_label_changes_nothing(y):
    model = plain(LastValue(1.0))
    model.learn_one({}, 2.0)
    model.predict_one({})
    before = pickle.dumps(model)
    with pytest.raises(InputError, match="y must be"):
        model.learn_one({}, y)
    assert pickle.dumps(model) == before


def test_progressive_validation_with_a_delay_scores_as_the_bare_model_does():
    def score(model):
        data = datasets.TrumpApproval().take(300)
        return evaluate.progressive_val_score(data, model, metrics.MAE(), delay=20).get()

    model, bare, predictions, errors = plain(linear()), linear(), {}, []
    assert score(model) == score(linear())
    for event, x, y in stream.simulate_qa(datasets.TrumpApproval().take(300), None, 20):
        if y is None:
            predictions[event] = bare.predict_one(x)
        else:
            errors.append(abs(y - predictions[event]))
            bare.learn_one(x, y)
    assert residuals(model) == pytest.approx(errors)


def test_the_wrappers_work_at_the_end_of_a_pipeline():
    regressor = preprocessing.StandardScaler() | plain(linear_model.LinearRegression())
    classifier = preprocessing.StandardScaler() | ConformalClassifier(logistic()[-1])
    for event, (x, y) in enumerate(datasets.Phishing().take(100)):
        interval = regressor.predict_one(x, with_interval=True, id=event)
        issued = classifier.predict_one(x, with_set=True, id=event)
        regressor.learn_one(x, y, id=event)
        classifier.learn_one(x, y, id=event)
    assert interval.status == "ok"
    assert issued.status != "warming_up"
    assert len(regressor[-1].pending) == len(classifier[-1].pending) == 0


def test_the_end_of_a_pipeline_warns_once_that_it_needs_ids():
    model = preprocessing.StandardScaler() | plain(linear_model.LinearRegression())
    with pytest.warns(UserWarning, match="Wrap the whole pipeline") as caught:
        evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE(), delay=10)
    assert len(caught) == 1


@pytest.mark.statistical
@pytest.mark.parametrize(("mean", "contrast"), [(0, 3), (1000, 2.5)])
def test_cqr_follows_the_noise_wherever_the_labels_lie(mean, contrast):
    random = np.random.default_rng(0)
    model = ConformalRegressor(linear(), 0.9, method="split", score="cqr")
    spread = random.uniform(0.1, 2, 4000)
    labels, intervals = mean + spread * random.normal(size=4000), []
    for x, y in zip(spread.tolist(), labels.tolist(), strict=True):
        intervals.append(model.predict_one({"x": x}, with_interval=True))
        model.learn_one({"x": x}, y)
    widths = np.array([interval.width for interval in intervals[2000:]])
    covered = [y in interval for y, interval in zip(labels, intervals, strict=True)]
    assert np.mean(covered[2000:]) == pytest.approx(0.9, abs=0.02)
    assert widths[spread[2000:] > 1.5].mean() > contrast * widths[spread[2000:] < 0.5].mean()


def test_cqr_takes_the_callers_own_quantile_models():
    model = plain(LastValue(), lower_regressor=LastValue(4.0), upper_regressor=LastValue(1.0))
    model.learn_one({}, 6.0)
    assert residuals(model) == [2]
    assert model.lower_regressor.value == model.upper_regressor.value == 6


def test_a_classifier_predicts_as_its_model_does_and_takes_text():
    bare = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    model = ConformalClassifier(copy.deepcopy(bare), 0.8)
    for text, y in [("red wine", "drink"), ("rye bread", "food"), ("red pepper", "food")] * 10:
        assert model.predict_one(text) == bare.predict_one(text)
        assert model.predict_proba_one(text) == bare.predict_proba_one(text)
        issued = model.predict_set_one(text)
        model.learn_one(text, y)
        bare.learn_one(text, y)
    assert (issued, len(model.pending)) == ({"food"}, 0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ConformalRegressor(time_series.HoltWinters(0.5)), "ConformalForecaster"),
        (lambda: ConformalRegressor(linear(), windw=5), "did you mean 'window'"),
        (lambda: ConformalRegressor(linear(), 0.9, 5, window=5), "give one"),
        (lambda: ConformalRegressor(tree.HoeffdingTreeRegressor(), score="cqr"), "lower_regressor"),
        (lambda: ConformalRegressor(linear(), lower_regressor=linear()), "upper_regressor"),
        (lambda: ConformalClassifier(linear()), "probabilities"),
        (lambda: ConformalRegressor(logistic()), "ConformalClassifier"),
        (lambda: ConformalRegressor(time_series.HoltWinters(0.4)), "ConformalForecaster"),
        (lambda: ConformalForecaster(linear()), "with forecast"),
    ],
)
def test_bad_settings_are_explained(make, message):
    with pytest.raises(SettingError, match=message):
        make()
