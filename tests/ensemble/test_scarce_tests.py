"""Where few rows can be held out or noted, or a member cannot be tested on them."""

import numpy as np
import pandas as pd
import pytest
from river import dummy, stats

import river_lanol as lanol

NOISE = 0.3


def table(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 8)))
    return X, 2 * X[0] + np.sin(2 * X[1]) + rng.normal(0, NOISE, n)


@pytest.mark.parametrize(("max_size", "is_sorted"), [(0.25, False), (1, False), (1, True)])
def test_a_small_forest_keeps_its_intervals_through_a_long_history(max_size, is_sorted):
    (X, y), (new_X, new_y) = table(20_000, 1), table(2000, 2)
    order = np.argsort(X[0]) if is_sorted else X.index
    model = lanol.NetForestRegressor(max_size=max_size, seed=1)
    model.learn_many(X.iloc[order], y.iloc[order])
    said = model.predict_many(new_X, with_interval=True)
    assert 0.9 < new_y.between(said.lower, said.upper).mean() < 0.99
    assert np.std(said.prediction - new_y) < 1.5 * NOISE


@pytest.mark.parametrize("delay", [200, 1000])
def test_a_stream_stays_live_when_most_notes_are_dropped(delay):
    model = lanol.NetForestRegressor(max_size=1, seed=1)
    model.predict_learn_many(*table(10_000, 3), delay=delay)
    assert 2 * model._engine.parts["ledger"].notes < delay
    assert not model._engine.board.timing.is_history
    assert model._engine.board.timing.usual_delay > delay / 2


def test_a_river_member_sleeps_after_a_sorted_history():
    (X, y), (new_X, new_y) = table(2000, 4), table(300, 5)
    last_target = dummy.StatisticRegressor(stats.EWMean(0.9))
    model = lanol.NetForestRegressor(seed=1, members=[*lanol.members.default(), last_target])
    model.learn_many(X.iloc[np.argsort(y)], y.sort_values())
    assert np.sqrt(np.mean((model.predict_many(new_X) - new_y) ** 2)) < 1.5 * NOISE
    assert model.weights["StatisticRegressor"] == 0.0
