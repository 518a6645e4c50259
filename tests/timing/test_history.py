"""Rows that nobody asked about are learned as a batch would be, in whatever order they come."""

import numpy as np
import pandas as pd

from tests.scores import both_tasks, forest, forest_and_net, frozen_loss, named, wavy


def over_shuffled(make, X, y, order, test):
    """Return the loss after learning the rows in some order, over that after a shuffle."""
    X, shuffled = pd.DataFrame(X), np.random.default_rng(0).permutation(len(y))
    ordered, fair = (frozen_loss(make(y), X.iloc[at], y[at], *test) for at in (order, shuffled))
    return ordered / fair


def flowers(n_each, seed):
    y = np.repeat(np.arange(3), n_each)
    return np.random.default_rng(seed).normal(0, 0.45, (len(y), 4)) + y[:, None] * [1, 1, 0.3, 0], y


@forest_and_net
def test_a_small_table_sorted_by_class(make):
    (X_test, y_test), hits = flowers(200, seed=9), []
    for X, y in (flowers(40, seed) for seed in range(5)):
        model = make(y)
        model.learn_many(pd.DataFrame(X), y)
        hits.append(model.predict_many(pd.DataFrame(X_test)) == y_test)
    assert np.mean(hits) > (0.85 if make is forest else 0.8)  # at best 0.93


@forest_and_net
@both_tasks
def test_a_table_sorted_by_target(make, is_classifier):
    X, y = wavy(3000, is_classifier)
    order = np.argsort(y, kind="stable")
    assert over_shuffled(make, X, y, order, wavy(1000, is_classifier, seed=1)) < 1.5


def test_a_table_sorted_by_a_feature():
    X, y = wavy(3000)
    assert over_shuffled(forest, X, y, np.argsort(X.a), wavy(1000, seed=1)) < 1.3


@forest_and_net
def test_a_table_sorted_by_customer(make):
    X, y = wavy(4000)
    customer = np.arange(4000) % 60
    X["customer"], y = named(customer), y + np.random.default_rng(1).normal(size=60)[customer]
    order = np.argsort(customer[:3000], kind="stable")
    assert over_shuffled(make, X[:3000], y[:3000], order, (X[3000:], y[3000:])) < 1.3


@forest_and_net
def test_a_noisy_table_passed_three_times_is_not_memorised(make):
    X, y = wavy(2000)
    y = y + np.random.default_rng(1).normal(0, 1, 2000)
    order = np.tile(np.arange(1000), 3)
    assert over_shuffled(make, X[:1000], y[:1000], order, (X[1000:], y[1000:])) < 1.07


def test_oversampling_raises_the_odds_of_a_class_on_new_rows_too():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(6000, 5)))
    y = rng.random(6000) < 1 / (1 + np.exp(5 - 2 * X[0].to_numpy()))
    order = np.repeat(np.arange(3000), np.where(y[:3000], 30, 1))
    model = forest(y)
    model.learn_many(X.iloc[order], y[order])
    said, y = model.predict_many(X[3000:]).to_numpy(), y[3000:]
    assert said[y].mean() > 0.65 and said[~y].mean() < 0.3


@both_tasks
def test_the_newest_law_wins(is_classifier):
    (X, y), test = wavy(6000, is_classifier), wavy(1000, is_classifier, seed=1)
    changed = X.mul(np.where(np.arange(6000) < 4000, -1, 1), axis=0)
    newest_alone = frozen_loss(forest(y), X[4000:], y[4000:], *test)
    assert frozen_loss(forest(y), changed, y, *test) < 1.3 * newest_alone
