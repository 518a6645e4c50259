"""Each member, on a stream where the forest is clearly worse without it."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter

from river_lanol import members
from tests.scores import back_test, forest, live_loss, named

N = 3000


def many_slopes(rng):
    X = rng.normal(size=(600, 30))
    return X, X @ rng.normal(size=30) + rng.normal(0, 0.3, 600)


def oblique_wave(rng):
    X = rng.normal(size=(N, 8))
    return X, np.cos(X.sum(axis=1) / 2) + rng.normal(0, 0.1, N)


def classes_that_differ_in_spread(rng):
    y = rng.integers(2, size=N)
    return rng.normal(size=(N, 20)) * (1 + 0.6 * y[:, None]), y


def effects_of_ids(rng):
    ids, effects = rng.integers(100, size=(N, 3)), rng.normal(size=100)
    return named(ids), effects[ids].sum(axis=1) + rng.normal(0, 0.2, N)


def many_small_clusters(rng):
    centres, cluster = rng.normal(size=(400, 8)), rng.integers(400, size=N)
    return centres[cluster] + rng.normal(0, 0.05, (N, 8)), cluster % 3


def embedding(rng):
    X = rng.normal(size=(N, 100))
    return X, abs(X @ rng.normal(size=100))


def shops_of_all_sizes(rng):
    days, sizes = pd.date_range("2021-01-04", periods=N // 30), np.geomspace(1, 1000, 30)
    X = pd.DataFrame({"day": days.repeat(30), "shop": np.tile(np.arange(30), len(days))})
    X["discount"] = rng.normal(size=N)
    y = sizes[X.shop] * np.exp(0.3 * X.discount + rng.normal(0, 0.03, N))
    return X.assign(shop=named(X.shop.to_numpy())), y.to_numpy()


def accounts_that_wander(rng):
    levels = rng.normal(size=600) + rng.normal(0, 0.3, (N // 600, 600)).cumsum(axis=0)
    return np.c_[np.tile(rng.permutation(600), N // 600), rng.normal(size=(N, 5))], levels.ravel()


def labels_that_come_in_runs(rng):
    return rng.normal(size=(N, 10)), (rng.random(N) < 0.1).cumsum() % 5


STREAMS = {
    "Linear": many_slopes,
    "MLP": oblique_wave,
    "NaiveBayes": classes_that_differ_in_spread,
    "Additive": effects_of_ids,
    "Dense": embedding,
    "KNN": many_small_clusters,
    "Series": shops_of_all_sizes,
    "Groups": accounts_that_wander,
    "Recent": labels_that_come_in_runs,
}


@pytest.mark.parametrize("name", [member.name for member in members.default()])
def test_the_default_forest_needs_each_of_its_members(name):
    X, y = STREAMS[name](np.random.default_rng(0))
    others = [member for member in members.default() if member.name != name]
    with_it, without = (
        live_loss(forest(y, members=listed), X, y, last=len(y) // 2) for listed in (None, others)
    )
    assert with_it < 0.85 * without


def test_the_stored_rows_keep_fine_detail_in_a_long_stream():
    rng, n = np.random.default_rng(0), 150_000
    X, detail = rng.random((n, 2)), gaussian_filter(rng.normal(size=(400, 400)), 3)
    y = detail[*(400 * X).astype(int).T] / detail.std() + 4 * np.sin(6 * X).sum(axis=1)
    y += rng.normal(0, 0.3, n)
    others = [member for member in members.default() if member.name != "KNN"]
    with_it, without = (live_loss(forest(y, members=m), X, y, 50_000) for m in (None, others))
    assert with_it < 0.6 * without


def test_a_net_gives_up_a_feature_that_has_ceased_to_matter():
    X = np.random.default_rng(0).normal(size=(16_000, 6))
    y = np.sin(2 * X[:, 0]) + np.sin(2 * np.where(np.arange(len(X)) < 3000, X[:, 1], X[:, 2]))
    model = forest(y, n_nets=2)
    for rows, columns in ((slice(3000), {1, 2}), (slice(3000, None), {1, 3})):
        back_test(model, X[rows], y[rows])
        assert set(model._engine.parts["member Nets"].net_columns[0, 0, :2]) == columns


def test_the_knots_let_the_mlp_learn_a_zigzag():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 6))
    y = np.sin(3 * X).sum(axis=1) + rng.normal(0, 0.1, N)
    assert live_loss(forest(y, members=[members.MLP()]), X, y) < 0.35 * y.std()


def test_with_late_labels_additive_learns_each_range_of_a_number():
    X = np.random.default_rng(0).uniform(-1, 1, (N, 2))
    y = np.abs(X).sum(axis=1)
    assert live_loss(forest(y, members=[members.Additive()]), X, y, delay=20) < 0.5 * y.std()
