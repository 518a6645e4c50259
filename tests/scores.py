"""Scoring a learner on arrays. A target of floats is a regressor's, and any other a class."""

import numpy as np
import pandas as pd
import pytest

import river_lanol as lanol


def forest(y, **params):
    kind = lanol.NetForestRegressor if y.dtype == float else lanol.NetForestClassifier
    return kind(seed=1, **params)


def net(y):
    return (
        lanol.LocallyAdaptiveRegressor if y.dtype == float else lanol.LocallyAdaptiveClassifier
    )()


forest_and_net = pytest.mark.parametrize("make", [forest, net])


def back_test(model, X, y, **timing):
    """Return the predictions, or the frame of probabilities."""
    method = model.predict_learn_many if y.dtype == float else model.predict_proba_learn_many
    return method(pd.DataFrame(X), y, **timing)


def loss(answers, y, last=None):
    """Return the root-mean-square error or the log loss of the last rows."""
    assert np.isfinite(answers.to_numpy()).all()
    rows = slice(-last if last else 0, None)
    if y.dtype == float:
        return np.sqrt(np.mean((answers.to_numpy() - y)[rows] ** 2))
    shares = (answers.to_numpy() * (y[:, None] == answers.columns.to_numpy())).sum(axis=1)
    return -np.log(np.maximum(shares, 1e-6))[rows].mean()


def live_loss(model, X, y, last=1000, **timing):
    return loss(back_test(model, X, y, **timing), y, last)


def frozen_loss(model, X, y, X_test, y_test):
    """Learn rows that nobody asked about, and then only predict."""
    model.learn_many(pd.DataFrame(X), y)
    method = model.predict_many if y.dtype == float else model.predict_proba_many
    return loss(method(pd.DataFrame(X_test)), y_test)


def constant_loss(y):
    """Return the loss of the best constant."""
    if y.dtype == float:
        return y.std()
    shares = np.unique(y, return_counts=True)[1] / len(y)
    return -shares @ np.log(shares)


def named(codes):
    """Turn whole numbers into categories."""
    return np.char.add("id ", codes.astype(str))


def wavy(n_rows, is_classifier=False, seed=0):
    """Return three features, two of which give the target, with noise of 0.1."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 3)), columns=list("abc"))
    y = (np.sin(3 * X.a) + X.b / 2).to_numpy() + rng.normal(0, 0.1, n_rows)
    return X, np.digitize(y, [-0.4, 0.4]) if is_classifier else y


both_tasks = pytest.mark.parametrize("is_classifier", [False, True], ids=["target", "classes"])
