import numpy as np
import pandas as pd
import pytest
from scipy import signal

import river_lanol as lanol


def stream(laws, seed=0):
    """Return rows and their noiseless targets, under law 0 or 1 at each row."""
    X = np.random.default_rng(seed).random((len(laws), 6))
    a, b, c = np.where(np.c_[laws], X[:, :3], X[:, 3:]).T
    return pd.DataFrame(X), np.sin(5 * a) + 4 * (b - 0.5) * (c - 0.5)


def errors(X, truth, noise=0.1, seed=1):
    y = truth + np.random.default_rng(1).normal(size=len(X)) * noise
    return abs(lanol.NetForestRegressor(seed=seed).predict_learn_many(X, y).to_numpy() - truth)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_new_law_takes_at_most_twice_the_rows_that_a_fresh_forest_needs(seed):
    X, truth = stream(np.arange(21_000) >= 20_000)
    old, fresh = errors(X, truth, seed=seed), errors(X[-1000:], truth[-1000:], seed=seed)
    assert old[-600:].mean() < fresh[200:500].mean()


@pytest.mark.parametrize("seed", range(1, 7))
def test_a_law_that_returns_is_recalled_rather_than_learned_again(seed):
    missed = errors(*stream(np.arange(8000) // 3000 == 1), seed=seed)
    assert missed[6050:6300].mean() < 0.5 * missed[3050:3300].mean()


def test_a_burst_of_bad_labels_is_soon_behind_it():
    X, truth = stream(np.zeros(5000))
    missed = errors(X, truth, noise=np.where(np.arange(5000) // 100 == 40, 1.5, 0.1))
    assert missed[4300:].mean() < 2 * missed[3300:4000].mean()


@pytest.mark.parametrize("persistence", [0.0, 0.95])
def test_a_steady_stream_raises_no_alarm_even_if_its_noise_comes_in_spells(persistence):
    model = lanol.NetForestRegressor(seed=1)
    X, truth = stream(np.zeros(8000))
    shocks = np.random.default_rng(1).standard_t(3, 8000) * 0.1
    model.learn_many(X, truth + signal.lfilter([1], [1, -persistence], shocks))
    assert model._engine.board.alarm.regime_rows > 7500  # it takes a while to know the noise
