"""Agreement with other libraries, where they are installed and compute the same thing."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, PredefinedSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from streamconf.learners.refit import ConformalRidge, RefitClassifier, RefitRegressor
from tests.learners.refit.oracles import linear_stream, taught

X, Y = linear_stream(0, 50)
KNOWN, QUERIES = (X[:45], Y[:45]), X[45:]


@pytest.mark.parametrize(
    ("method", "theirs"),
    [
        ("jackknife", "base"),
        ("jackknife+", "plus"),
        ("jackknife_minmax", "minmax"),
        ("cv+", "plus"),
    ],
)
@pytest.mark.parametrize("learner", [Ridge(), KNeighborsRegressor()])
def test_mapie(method, theirs, learner):
    mapie = pytest.importorskip("mapie.regression")
    folds = PredefinedSplit(np.arange(45) % 5) if method == "cv+" else LeaveOneOut()
    peer = mapie.CrossConformalRegressor(learner, 0.9, method=theirs, cv=folds)
    expected = peer.fit_conformalize(*KNOWN).predict_interval(QUERIES)[1][:, :, 0]
    closed = isinstance(learner, Ridge)
    model = ConformalRidge(0.9, method) if closed else RefitRegressor(learner, 0.9, method)
    taught(model, *KNOWN)
    np.testing.assert_allclose([model.predict(x).bounds[0] for x in QUERIES], expected)


def test_online_cp_ridge():
    """It ranks signed residuals, so its refitted residuals are what can be compared."""
    peer = pytest.importorskip("online_cp").ConformalRidgeRegressor(a=1.0)
    model = taught(ConformalRidge(intercept=False), *KNOWN)
    for query in QUERIES:
        x = np.vstack([KNOWN[0], query])
        base, slope = peer.compute_A_and_B(x, np.linalg.inv(x.T @ x + np.eye(3)), KNOWN[1])
        labels = np.add.outer(model.predict(query).bounds[0], [-1e-8, 1e-8]).ravel()
        errors = np.abs(base + labels[:, None] * slope)
        assert ((errors >= errors[:, -1:]).mean(axis=1) > 0.1).tolist() == [0, 1, 1, 0]


@pytest.mark.filterwarnings("ignore:ConformalClassifierWrapper")
def test_online_cp_classes():
    classifiers = pytest.importorskip("online_cp.classifiers")

    class Unsmoothed:
        def uniform(self, low, high):
            return high

    labels = np.digitize(KNOWN[1], [1, 3])
    peer = classifiers.ConformalClassifierWrapper(GaussianNB(), label_space=[0, 1, 2])
    peer.learn_initial_training_set(KNOWN[0], labels)
    peer.rnd_gen = Unsmoothed()
    model = taught(RefitClassifier(GaussianNB(), classes=range(3)), KNOWN[0], labels)
    for query in QUERIES:
        assert model.predict(query).p_values == peer.predict(query, return_p_values=True)[1]
