"""Lets peers that want a scikit-learn model be given ready probabilities."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class PassThrough(ClassifierMixin, BaseEstimator):
    """A classifier whose features are its probabilities, of the classes 0, 1, 2..."""

    def __init__(self, class_count):
        self.class_count = class_count
        self.classes_ = np.arange(class_count)

    def fit(self, table, labels):
        return self

    def predict_proba(self, table):
        return table

    def predict(self, table):
        return table.argmax(axis=1)
