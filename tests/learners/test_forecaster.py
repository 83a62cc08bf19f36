import math

from river import (
    compose,
    datasets,
    evaluate,
    metrics,
    time_series,
)

from streamconf import (
    ConformalForecaster,
)


def lagged():
    return compose.Select("month") | time_series.SNARIMAX(2, 0, 0)


def test_a_forecaster_is_calibrated_for_each_horizon():
    model = ConformalForecaster(time_series.HoltWinters(1.0), 0.8, method="split")
    for step in range(30):
        model.learn_one(float(step * 2))
        if step >= 2:
            assert model.forecast(3) == [step * 2] * 3
            intervals = model.forecast(3, with_interval=True)
    assert [model.calibrator.window(ahead).scores().tolist() for ahead in (1, 2, 3)] == [
        [2] * 27,
        [4] * 26,
        [6] * 25,
    ]
    assert [interval.upper for interval in intervals] == [60, 62, 64]


def test_a_forecaster_with_a_horizon_calibrates_in_training_and_in_evaluation():
    bare = time_series.HoltWinters(0.3, 0.1, 0.6, seasonality=12, multiplicative=True)
    model = ConformalForecaster(bare.clone(), 0.8, horizon=12)
    ours, theirs = (
        evaluate.evaluate(datasets.AirlinePassengers(), forecaster, metrics.MAE(), horizon=12)
        for forecaster in (model, bare)
    )
    assert ours.get() == theirs.get()
    assert all(math.isfinite(interval.width) for interval in model.forecast(12, with_interval=True))


def test_a_forecaster_may_be_a_pipeline():
    model, bare = ConformalForecaster(lagged(), 0.8), lagged()
    for step in range(30):
        x = {"month": step % 12, "note": "text"}
        assert model.forecast(1, [x]) == bare.forecast(1, [x])
        model.learn_one(step / 30, x)
        bare.learn_one(x, step / 30)
    assert model.forecast(1, [x], with_interval=True)[0].status == "ok"
