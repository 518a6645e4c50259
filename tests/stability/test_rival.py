"""Targets that leave their scale start a rival, and cost the model nothing that it has learned."""

import pickle

import numpy as np
import pandas as pd
import pytest
from river import dummy, stats

import river_lanol as lanol
from river_lanol import members
from tests.learners import answers
from tests.scores import (
    back_test,
    forest,
    forest_and_net,
    frozen_loss,
    live_loss,
    loss,
    named,
    wavy,
)


def stores(n_rows, seed=0):
    """Return rows that take long to learn, since each of many stores has a level of its own."""
    rng = np.random.default_rng(seed)
    X, y = wavy(n_rows, seed=seed)
    store = rng.integers(1000, size=n_rows)
    return X.assign(store=named(store)), 10 + y + rng.normal(0, 1, 1000)[store]


def scaled(y, start, n_rows, factor):
    given = y.copy()
    given[start : start + n_rows] *= factor
    return given


def rival_of(model):
    return model._engine.rival


@forest_and_net
@pytest.mark.parametrize(("n_rows", "factor"), [(8, 100), (10, 0.01), (600, 1e4)])
def test_a_mature_model_shrugs_off_a_stretch_of_bad_targets(make, n_rows, factor):
    X, y = stores(33_000)
    said, control = (
        back_test(make(y), X, given, delay=20) for given in (scaled(y, 30_000, n_rows, factor), y)
    )
    assert loss(said, y, 2000) < 1.15 * loss(control, y, 2000)


@forest_and_net
def test_a_first_standby_costs_nothing_that_was_learned(make):
    X, y = stores(24_000)
    is_on = (np.arange(len(y)) < 20_000) | (np.arange(len(y)) >= 21_000)
    model = make(y)
    said = back_test(model, X.assign(is_on=is_on), np.where(is_on, y, y / 1e4))
    assert loss(said, y, 1500) < 0.6 * live_loss(make(y), X[21_000:], y[21_000:], 1500)
    assert rival_of(model) is None


@forest_and_net
def test_a_night_that_is_no_longer_than_the_last_calls_no_rival(make):
    X, y = wavy(9000)
    is_day = np.arange(len(y)) // 1500 % 2 == 0
    X, y, model = X.assign(is_day=is_day), np.where(is_day, y + 3, y / 1000), make(y)
    has_rival = []
    for night_ends in 3000, 6000, 9000:
        back_test(model, X[night_ends - 3000 : night_ends], y[night_ends - 3000 : night_ends])
        has_rival.append(rival_of(model) is not None)
    assert has_rival == [True, False, False]


def test_a_long_night_does_not_shrink_the_scale():
    X, y = wavy(22_000)
    model = forest(y)
    back_test(model, X[:2000], y[:2000])
    model._engine.parts["driver"].has_rivals = 0  # or one would take over
    back_test(model, X[2000:], y[2000:] / 1000)
    assert model._engine.inputs.spread[0] > y.std() / 2


def test_a_day_ahead_forecast_at_midnight_knows_the_day():
    rng, hours = np.random.default_rng(0), np.tile(np.arange(24).repeat(100), 6)
    X = pd.DataFrame({"hour": hours, "tilt": rng.random(len(hours))})
    y = np.maximum(6.0 - abs(hours - 12), 0) * (1 + X.tilt.to_numpy()) + rng.random(len(X)) / 100
    model = forest(y)
    for day in np.arange(len(y)).reshape(6, -1):
        said = model.predict_many(X.iloc[day])
        model.learn_many(X.iloc[day], y[day])
    assert loss(said, y[day]) < 0.15 * y.std()


@forest_and_net
@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_a_new_unit_is_followed_at_once_and_the_contest_ends(make, factor):
    X, y = wavy(10_000)
    model, y = make(y), scaled(y, 3000, 7000, factor)
    fresh = live_loss(make(y), X[3000:5000], y[3000:5000])
    assert live_loss(model, X[:5000], y[:5000]) < 1.15 * fresh
    said = back_test(model, X[5000:], y[5000:], with_interval=True)
    assert 0.92 < ((said.lower <= y[5000:]) & (y[5000:] <= said.upper)).mean() < 0.98
    assert rival_of(model) is None and model.summary["n_rows"] == 10_000


def test_a_rival_gets_the_river_members_too():
    X, y = wavy(1200)
    last_targets = dummy.StatisticRegressor(stats.RollingQuantile(0.5, 50))
    model, y = forest(y, members=[members.MLP(), last_targets]), scaled(y, 300, 900, 1e-6)
    assert live_loss(model, X, y, 200) < 0.3e-6
    assert model.health["last_takeover"]


@pytest.mark.parametrize("is_classifier", [False, True])
def test_in_history_the_newest_law_wins_for_categories_too(is_classifier):
    rng, n = np.random.default_rng(0), 33_000
    store = rng.integers(40, size=n)
    y = np.where(store % 2 == (np.arange(n) < 30_000), 1.0, -1.0) + rng.normal(0, 0.3, n)
    X, y = pd.DataFrame({"store": named(store)}), y > 0 if is_classifier else y
    model = forest(y, members=[members.Linear(), members.Additive(forgetting=1e-3)])
    assert frozen_loss(model, X[:-1000], y[:-1000], X[-1000:], y[-1000:]) < 0.6


@forest_and_net
def test_frames_rows_and_a_saved_copy_agree_through_a_contest(make, tmp_path):
    X, y = wavy(1600)
    y = scaled(y, 400, 1200, 1e-5)
    X = X.assign(**{f"late {i}": X.c.where(X.index > 700 + 9 * i) for i in range(12)})
    rows = list(zip(X.to_dict("records"), y.tolist()))
    by_rows = make(y)
    given = answers(by_rows, rows[:750])
    assert rival_of(by_rows) is not None
    lanol.save(by_rows, tmp_path / "model")
    copies = lanol.load(tmp_path / "model"), pickle.loads(pickle.dumps(by_rows))
    given += answers(by_rows, rows[750:])
    assert back_test(make(y), X, y).tolist() == given
    assert all(answers(each, rows[750:]) == given[750:] for each in copies)


@forest_and_net
def test_threads_and_explanations_speak_for_the_leader(make):
    X, y = wavy(4000)
    model, y = make(y), scaled(y, 3000, 1000, 1e-6)
    back_test(model, X, y)
    x = X.iloc[0].to_dict()
    assert model.predict_many(X)[0] == model.predict_one(x) == pytest.approx(0, abs=3e-6)
    explanation = model.explain_one(x)
    total = explanation.base + sum(explanation.contributions.values())
    assert total == pytest.approx(model.predict_one(x))
    assert "adjustment" not in model.debug_one(x)


@forest_and_net
def test_a_model_and_its_rival_stay_within_max_size(make):
    X, y = wavy(60_000)
    model = make(y).clone({"max_size": 2})
    back_test(model, X, scaled(y, 40_000, 20_000, 1e-6))
    assert rival_of(model) is not None and model._raw_memory_usage <= 2 * 2**20
