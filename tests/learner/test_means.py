"""Predictions are means: under weights, for skewed costs, and beside a few refunds."""

import numpy as np
import pandas as pd
import pytest
from river import dummy, optim, stats

import river_lanol as lanol
from tests.scores import back_test, forest, forest_and_net, frozen_loss, wavy


@pytest.mark.parametrize("light_first", [True, False])
def test_weights_keep_their_meaning_in_a_table_sorted_by_class(light_first):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100_000, 2)))
    y = rng.random(len(X)) < 1 / (1 + np.exp(3.5 - X[0].to_numpy()))
    kept = np.flatnonzero(y | (rng.random(len(y)) < 0.1))
    kept, model = kept[np.argsort(y[kept] != light_first, kind="stable")], forest(y)
    model.learn_many(X.iloc[kept], y[kept], np.where(y[kept], 1, 10))
    assert model.predict_proba_many(X[:5000])[True].mean() == pytest.approx(y.mean(), rel=0.15)


def test_with_exposures_as_weights_the_totals_add_up():
    ratios = []
    for rng in map(np.random.default_rng, range(4)):
        X = pd.DataFrame(rng.normal(size=(25_000, 3)))
        rate, exposure = 0.1 * np.exp(X[0].to_numpy() / 2), rng.uniform(0.01, 1, len(X))
        y = rng.poisson(rate * exposure) / exposure
        model = forest(y)
        model.learn_many(X, y, exposure)
        fresh = X[:5000] + 0.01
        ratios.append(model.predict_many(fresh).mean() / rate[:5000].mean())
    assert ratios == pytest.approx([1] * 4, abs=0.12)


@forest_and_net
def test_no_skewed_cost_is_priced_at_nothing(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(14_000, 5)))
    mean = np.exp(X[0] / 2 + X[1] / 2).to_numpy()
    y = mean * rng.poisson(1, len(X)) * rng.lognormal(-1, 2**0.5, len(X))
    model = make(y)
    model.learn_many(X[:10_000], y[:10_000])
    assert np.mean(model.predict_many(X[10_000:]) < mean[10_000:] / 10) < 0.002


@forest_and_net
def test_one_refund_does_not_let_sales_go_negative(make):
    X, y = wavy(5000)
    y = np.maximum(y, 0.0)
    y[300] = -0.5
    assert back_test(make(y), X, y, with_interval=True)[2000:].to_numpy().min() == 0


def test_a_median_of_zero_is_not_raised():
    y = np.where(np.arange(2000) % 7 == 0, 100.0, 0.0)
    combiner = lanol.combiners.FixedShare(loss=optim.losses.Absolute())
    median = dummy.StatisticRegressor(stats.RollingQuantile(0.5, 25))
    model = lanol.LocallyAdaptiveRegressor(lanol.HierarchicalNet(depth=1), median, combiner)
    assert back_test(model, np.ones((2000, 1)), y)[100:].max() == 0


def test_refunds_that_can_be_foreseen_are():
    X, y = wavy(8000)
    is_refund = np.arange(len(y)) % 400 == 399
    y = np.where(is_refund, -4.0, y + 2.5)
    said = back_test(forest(y), X.assign(is_refund=is_refund), y)
    assert said[is_refund][-5:].max() < -2


def test_one_refund_does_not_stop_rare_claims_from_adding_up():
    rng, n = np.random.default_rng(3), 150_000
    y = (rng.random(n) < 0.003) * rng.lognormal(5, 1, n)
    y[50] = -1.0
    said = back_test(forest(y), rng.random((n, 2)), y)
    assert said[n // 2 :].sum() == pytest.approx(y[n // 2 :].sum(), rel=0.12)


@pytest.mark.parametrize("is_grouped", [True, False], ids=["grouped", "shuffled"])
def test_a_click_log_is_learned_in_any_order(is_grouped):
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(5000, 2)))
    chances = 1 / (1 + np.exp(1.5 - items[0].to_numpy()))
    shown = np.repeat(np.arange(1000), rng.integers(10, 80, 1000))
    shown = shown if is_grouped else rng.permutation(shown)
    y, later = rng.random(len(shown)) < chances[shown], rng.random(4000) < chances[1000:]
    least = -np.log(np.where(later, chances[1000:], 1 - chances[1000:])).mean()
    assert frozen_loss(forest(y), items.iloc[shown], y, items[1000:], later) < 1.04 * least


@forest_and_net
def test_intervals_widen_by_what_a_missing_feature_explained(make):
    X, y = wavy(3000)
    model = make(y)
    back_test(model, X[:2000], y[:2000])
    widths = {}
    for name in "abc":
        said = model.predict_many(X[2000:].drop(columns=name), with_interval=True)
        assert ((said.lower <= y[2000:]) & (y[2000:] <= said.upper)).mean() > 0.9
        widths[name] = (said.upper - said.lower).mean()
    assert widths["a"] > 1.5 * widths["b"] > 3 * widths["c"]
