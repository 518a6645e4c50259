"""Ordinary streams that can ruin a learner for good."""

import numpy as np
import pandas as pd
import pytest

from tests.scores import (
    back_test,
    both_tasks,
    constant_loss,
    forest,
    forest_and_net,
    live_loss,
    net,
    wavy,
)


@forest_and_net
@pytest.mark.parametrize("unit", [None, "s"], ids=["number", "date"])
def test_a_rare_class_beside_a_timestamp(make, unit):
    rng, n = np.random.default_rng(1), 6000
    seconds = 1.6e9 + rng.exponential(500, n).cumsum()
    X = {"at": pd.to_datetime(seconds, unit=unit) if unit else seconds, "z": rng.normal(size=n)}
    y = rng.choice(3, n, p=[0.95, 0.047, 0.003])
    assert live_loss(make(y), X, y, last=5000) < 1.1 * constant_loss(y[-5000:])


def sentinels(values, t):
    return np.where((t > 1000) & (t < 1400), -9.99e11, values)


def growing(values, t):
    return values * 1.008**t


def stuck(values, t):
    return np.where(t < 3500, 0.25 + 1e-10 * values, values)


@both_tasks
@pytest.mark.parametrize("spoil", [sentinels, growing, stuck])
def test_an_idle_feature_whose_spread_explodes(is_classifier, spoil):
    X, y = wavy(4500, is_classifier)
    spoiled = X.assign(c=spoil(X.c, np.arange(len(y))))
    assert live_loss(forest(y), spoiled, y, 3500) < 1.25 * live_loss(forest(y), X, y, 3500)
    # A single net routes by that feature too, and loses much of its detail for a while.
    assert live_loss(net(y), spoiled, y, 3500) < 0.65 * constant_loss(y)


@forest_and_net
def test_a_target_that_idles_for_long_is_learned_when_it_wakes(make):
    X, y = wavy(3000)
    model = make(y)
    back_test(model, X[["a"]], y)
    idle = back_test(model, np.zeros((100_000, 0)), np.full(100_000, 0.5))
    assert idle.iloc[-1] == pytest.approx(0.5, abs=0.01)
    assert live_loss(model, X, y) < 1.3 * live_loss(make(y), X, y)


@forest_and_net
def test_a_target_that_shrinks_a_millionfold_is_learned_again(make):
    X, y = wavy(5000)
    shrunk = np.where(np.arange(5000) < 2500, 1e6 * y, y)
    assert live_loss(make(y), X, shrunk) < 1.3 * live_loss(make(y), X[2500:], y[2500:])


@forest_and_net
def test_targets_that_are_seldom_other_than_zero_add_up(make):
    rng, n = np.random.default_rng(2), 60_000
    X = rng.random((n, 2))
    y = (rng.random(n) < 0.004 * X[:, 0]) * rng.gamma(4, 250, n)
    assert back_test(make(y), X, y)[10_000:].sum() == pytest.approx(y[10_000:].sum(), rel=0.2)


@forest_and_net
def test_nothing_is_negative_until_a_target_has_been(make):
    X, y = wavy(1500)
    model, y = make(y), np.maximum(y, 0.0)
    assert back_test(model, X, y, with_interval=True).to_numpy().min() == 0
    assert model.predict_many(X * 5, with_interval=True).to_numpy().min() >= 0
    assert model.predict_quantiles_many(X, [0.001]).to_numpy().min() >= 0
    answers = back_test(model, X, y - 1, with_interval=True)
    assert answers.prediction.min() < -0.9 and answers.lower.min() < -1


def test_the_tenth_change_of_unit_is_followed_as_quickly_as_the_first():
    X, y = wavy(12_000)
    model, y = net(y), np.where(np.arange(12_000) < 500, 1e6 * y, y)
    for _ in range(10):
        assert live_loss(model, X[:3000], y[:3000]) < 0.16
        back_test(model, X[3000:], y[3000:])
