"""Each mechanism of the forests, on a stream that needs it."""

import numpy as np
import pandas as pd
import pytest
from river import datasets, forest, preprocessing

import river_lanol as lanol
from tests.learners import error

N = 5000


def late_error(X, y, last=1000):
    """Return the error rate, or the root-mean-square error, over the last rows."""
    is_regression = y.dtype == float
    model = (lanol.NetForestRegressor if is_regression else lanol.NetForestClassifier)(seed=1)
    predicted = model.predict_learn_many(pd.DataFrame(X), y).to_numpy()[-last:]
    if is_regression:
        return np.sqrt(np.mean((predicted - y[-last:]) ** 2))
    return np.mean(predicted != y[-last:])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_pure_interaction_is_found_among_irrelevant_features(rng):
    X = rng.normal(size=(N, 20))
    assert late_error(X, X[:, 3] * X[:, 11] > 0) < 0.05


def test_the_relevant_features_win_columns_among_hundreds(rng):
    X = rng.normal(size=(N, 300))
    y = np.sin(2 * X[:, 299]) + X[:, 98] ** 2 + rng.normal(0, 0.2, N)
    assert late_error(X, y) < 0.4


def test_a_linear_stream_costs_little_over_its_noise(rng):
    X = rng.normal(size=(N, 10))
    assert late_error(X, X @ rng.normal(size=10) + rng.normal(0, 0.5, N), last=4500) < 0.53


def test_moving_clusters_are_followed(rng):
    start, speed = rng.random((20, 6)), rng.normal(0, 0.001, (20, 6))
    cluster = rng.integers(20, size=N)
    centres = np.abs((start[cluster] + speed[cluster] * np.arange(N)[:, None]) % 2 - 1)
    assert late_error(centres + rng.normal(0, 0.05, (N, 6)), cluster % 4) < 0.05


def test_a_new_law_is_learned_after_an_abrupt_drift(rng):
    X = rng.random((N, 4))
    y = np.sin(6 * np.where(np.arange(N) < 3000, X[:, 0], X[:, 1])) + rng.normal(0, 0.1, N)
    assert late_error(X, y) < 0.15


@pytest.mark.parametrize("spell", [int, "user {}".format], ids=["number", "text"])
def test_each_of_hundreds_of_ids_gets_its_own_effect(rng, spell):
    ids, effects = rng.integers(300, size=N), rng.normal(size=300)
    X = {"id": [spell(i) for i in ids], "noise": rng.random(N)}
    assert late_error(X, effects[ids] + rng.normal(0, 0.2, N)) < 0.3


def test_errors_that_persist_from_row_to_row_are_corrected(rng):
    X = rng.normal(size=(N, 3))
    assert late_error(X, X[:, 0] + rng.normal(0, 0.1, N).cumsum()) < 0.12


@pytest.mark.parametrize(
    ("dataset", "ours", "peer"),
    [
        (datasets.TrumpApproval(), lanol.NetForestRegressor, forest.AMFRegressor),
        (datasets.ChickWeights(), lanol.NetForestRegressor, forest.AMFRegressor),
        (datasets.Bananas(), lanol.NetForestClassifier, forest.AMFClassifier),
        (datasets.ImageSegments(), lanol.NetForestClassifier, forest.AMFClassifier),
    ],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_the_forests_beat_amf_on_rivers_data(dataset, ours, peer):
    rows, amf = list(dataset), preprocessing.StandardScaler() | peer(seed=1)
    for x, y in rows[:20]:
        amf.learn_one(x, y)
    assert error(ours(seed=1), rows, len(rows) - 20) < error(amf, rows[20:], len(rows) - 20)
