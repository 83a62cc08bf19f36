"""The tasks that keep points, from message to message."""

import pytest

from streamconf.learners.refit import ConformalRidge, LocalizedCalibrator
from tests.kafka.test_messages import Bench
from tests.learners.refit.oracles import linear_stream


@pytest.mark.parametrize("task", ["refit", "localized"])
def test_the_worker_gives_what_the_library_does(task):
    given = {"y_pred": 2.0} if task == "localized" else {}
    own = "bandwidth = 3" if given else ""
    bench = Bench(f'task = "{task}"\n[{task}]\nfeatures = ["u", "v"]\n{own}')
    model = LocalizedCalibrator(bandwidth=3) if given else ConformalRidge()
    for t, (x, y) in enumerate(zip(*linear_stream(0, 30, 2), strict=True)):
        features = dict(zip("uv", x.tolist(), strict=True))
        (answer,) = bench.intervals(
            {"id": str(t), "features": features, **given}, {"id": str(t), "y": float(y)}
        )
        model.update(issued := model.predict(features, **given), y)
        assert answer["status"] == issued.status
    assert (answer["lower_90"], answer["upper_90"]) == (issued.lower, issued.upper)
