"""The single net with late labels, and on history."""

import numpy as np
import pandas as pd
from sklearn import datasets, model_selection

import river_lanol as lanol


def test_classes_that_come_one_after_another_are_all_learned():
    X, y = datasets.load_iris(return_X_y=True)
    X, right = pd.DataFrame(X), []
    for train, test in model_selection.StratifiedKFold().split(X, y):
        model = lanol.LocallyAdaptiveClassifier()
        model.learn_many(X.iloc[train], y[train])
        right += list(model.predict_many(X.iloc[test]) == y[test])
    assert np.mean(right) > 0.9


def test_history_sorted_by_target_teaches_the_law():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(5000, 8)))
    y = X.to_numpy().sum(axis=1) + rng.normal(0, 0.5, len(X))
    model, order = lanol.LocallyAdaptiveRegressor(), np.argsort(y[:4000])
    model.learn_many(X.iloc[order], y[order])
    assert np.mean((model.predict_many(X[4000:]) - y[4000:]) ** 2) < 0.6


def test_the_newest_law_wins_in_history_that_drifts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((19_000, 3)))
    law = np.sin(6 * X[0]) * np.where(X.index < 12_000, 1, -1)
    model = lanol.LocallyAdaptiveRegressor()
    model.learn_many(X[:18_000], law[:18_000] + rng.normal(0, 0.1, 18_000))
    assert np.mean((model.predict_many(X[18_000:]) - law[18_000:]) ** 2) < 0.1**2


def test_late_labels_of_a_wandering_target_do_no_worse_than_its_mean():
    rng, n, delay = np.random.default_rng(0), 12_000, 300
    level = pd.Series(rng.normal(size=n)).ewm(span=30).mean().to_numpy()
    X = pd.DataFrame({"row": range(n), "noise": rng.random(n)})
    given = lanol.LocallyAdaptiveRegressor().predict_learn_many(X, level, delay=delay)
    assert np.mean((given - level)[2000:] ** 2) ** 0.5 < 1.2 * level[2000:].std()
