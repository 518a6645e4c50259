import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import optim

import river_lanol as lanol
from tests.learners import REGRESSORS, each, smooth, state, teach
from tests.naive import quantiles as naive

LEVELS = [0.1, 0.3, 0.5, 0.9]
ROWS, SCORED = 8000, 2000
# Each draws targets for shops of size 1, 2 or 3.
TARGETS = {
    "skewed": lambda rng, size: size * rng.lognormal(0, 1, len(size)),
    "count": lambda rng, size: rng.poisson(size**2 / 2.0) * 1.0,
    "halves": lambda rng, size: rng.poisson(size**2 / 2.0) / 2,
    "mostly_zero": lambda rng, size: rng.exponential(size) * (rng.random(len(size)) < size / 5),
    "at_its_maximum": lambda rng, size: 9.7 - TARGETS["mostly_zero"](rng, size),
    "at_its_minimum": lambda rng, size: TARGETS["mostly_zero"](rng, size) - 2.3,
}


def served(model, X, y, levels=LEVELS):
    """Back-test all but the last rows, and return the quantiles and targets of those."""
    model.predict_learn_many(X[:-SCORED], y[:-SCORED])
    return model.predict_quantiles_many(X[-SCORED:], levels).to_numpy(), y[-SCORED:]


def shops(make, kind):
    """Return the model's quantiles, the oracle's, and the targets."""
    rng = np.random.default_rng(0)
    size = rng.integers(1, 4, ROWS)
    y = TARGETS[kind](rng, size)
    given, last = served(make(), pd.DataFrame({"shop": [f"shop {k}" for k in size]}), y)
    return given, naive.by_group(size, y, LEVELS)[-SCORED:], last


@each(REGRESSORS)
@pytest.mark.parametrize("kind", TARGETS)
def test_they_lose_about_as_little_as_the_quantiles_in_hindsight(make, kind):
    given, oracle, y = shops(make, kind)
    assert (naive.pinball(given, y, LEVELS) < 1.08 * naive.pinball(oracle, y, LEVELS)).all()


@each(REGRESSORS)
@pytest.mark.parametrize(("kind", "step"), [("count", 1.0), ("halves", 0.5)])
def test_those_of_a_target_that_moves_in_steps_are_on_its_steps(make, kind, step):
    given, oracle, _ = shops(make, kind)
    assert (given % step == 0).all()
    assert np.mean(given == oracle) > 0.75


@each(REGRESSORS)
@pytest.mark.parametrize(
    ("kind", "atom"), [("mostly_zero", 0.0), ("at_its_maximum", 9.7), ("at_its_minimum", -2.3)]
)
def test_those_within_an_atom_are_exactly_on_it(make, kind, atom):
    given, oracle, _ = shops(make, kind)
    assert np.mean(given[oracle == atom] == atom) > 0.8


@each(REGRESSORS)
@pytest.mark.parametrize("as_text", [True, False], ids=["category", "number"])
def test_the_skew_may_differ_from_row_to_row(make, as_text):
    rng = np.random.default_rng(0)
    sign = rng.choice([-1, 1], ROWS)
    X = pd.DataFrame({"sign": np.where(sign > 0, "up", "down") if as_text else sign})
    y = sign * (rng.exponential(1, ROWS) - 1)
    given = make(confidence_level=0.8).predict_learn_many(X, y, with_interval=True)
    is_under = given[["lower", "upper"]].ge(y, axis=0)[ROWS // 2 :]
    for _, shares in is_under.groupby(sign[ROWS // 2 :]).mean().iterrows():
        assert shares.tolist() == pytest.approx([0.1, 0.9], abs=0.025)


def test_the_median_does_not_follow_a_mean_that_rare_spikes_move():
    rng = np.random.default_rng(0)
    a = rng.uniform(-1, 1, ROWS)
    y = rng.normal(0, 0.1, ROWS) + (rng.random(ROWS) < 0.2) * np.sign(np.cos(4 * a)) * 10
    given, y = served(REGRESSORS["forest_regressor"](), pd.DataFrame({"a": a}), y, [0.5])
    assert abs(given).mean() < 0.5  # the mean is 2 or -2


@each(REGRESSORS)
def test_any_levels_come_in_the_order_asked_and_never_cross(make):
    model, levels = make(), [1e-9, *np.linspace(0.001, 0.999, 40).tolist(), 1 - 1e-9][::-1]
    for x, y in smooth(model, 300):
        given = model.predict_quantiles_one(x, levels)
        assert list(given) == levels
        assert list(given.values()) == sorted(given.values(), reverse=True)
        model.learn_one(x, y**3)


@each(REGRESSORS)
def test_a_frame_gets_the_quantiles_of_its_rows_and_they_are_the_ends_of_intervals(make):
    model = make(confidence_level=0.5)
    xs = [x for x, _ in smooth(model, 20, seed=1)]
    model.predict_learn_many(pd.DataFrame(xs * 20), np.arange(400) % 7 / 3)
    table = model.predict_quantiles_many(pd.DataFrame(xs), [0.25, 0.75])
    assert table.to_dict("records") == [model.predict_quantiles_one(x, [0.25, 0.75]) for x in xs]
    intervals = model.predict_many(pd.DataFrame(xs), with_interval=True)
    assert intervals["lower"].tolist() == np.minimum(table[0.25], intervals["prediction"]).tolist()
    assert intervals["upper"].tolist() == np.maximum(table[0.75], intervals["prediction"]).tolist()


@pytest.mark.parametrize("levels", [0.5, "0.5", [0.0], [1.0], [math.nan], ["high"]])
def test_levels_must_be_a_list_of_numbers_between_0_and_1(levels):
    with pytest.raises((TypeError, ValueError), match="levels"):
        lanol.NetForestRegressor().predict_quantiles_one({"a": 1.0}, levels)


@each(REGRESSORS)
def test_none_is_negative_unless_targets_often_are(make):
    model = make()
    for x, y in smooth(model, 300):
        assert model.predict_quantiles_one(x, [0.001])[0.001] >= 0
        assert model.predict_one(x, with_interval=True).lower >= 0
        model.learn_one(x, abs(y))
    for _ in range(3):
        model.learn_one(x, -0.1)
    assert model.predict_quantiles_one(x, [1e-9])[1e-9] < 0


def test_a_combiner_with_a_quantile_loss_makes_the_model_predict_that_quantile():
    combiner = lanol.combiners.BOA(loss=optim.losses.Quantile(0.9))
    model, rng = lanol.LocallyAdaptiveRegressor(combiner=combiner), np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(4000)})
    y = X["a"] + rng.exponential(1, 4000)
    assert np.mean(y <= model.predict_learn_many(X, y)) == pytest.approx(0.9, abs=0.02)
    assert model.predict_one({"a": 0.5}) == model.predict_quantiles_one({"a": 0.5}, [0.9])[0.9]


@each(REGRESSORS)
@pytest.mark.parametrize("delay", [None, 20])
def test_they_stay_finite_on_wild_targets(make, delay):
    rng = np.random.default_rng(0)
    sizes = np.repeat([0.0, 1e-300, 1.0, 1e300, 0.0, 1e-160, 1e140, 1.0], 400)
    X = pd.DataFrame({"a": rng.random(3200), "shop": rng.choice(["x", "y"], 3200)})
    y, w = sizes * rng.normal(size=3200), 10.0 ** rng.uniform(-9, 9, 3200)
    given = make().predict_learn_many(X, y, w, delay=delay, with_interval=True)
    assert np.isfinite(given.to_numpy()).all()


@pytest.mark.parametrize("table", ["ratios", "skew_slopes", "term_ratios", "guess_weights"])
def test_they_start_anew_when_broken(table):
    model = lanol.LocallyAdaptiveRegressor()
    rows = smooth(model, 900)
    getattr(teach(model, rows[:300])._engine.parts["member quantiles"], table)[:] = math.nan
    teach(model, rows[300:700])
    assert np.mean([y in model.predict_one(x, with_interval=True) for x, y in rows[700:]]) > 0.85


@each(REGRESSORS)
@pytest.mark.parametrize("max_size", [0.25, 32])
def test_asking_teaches_nothing_and_a_pickle_resumes_bit_for_bit(make, max_size):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(1200), "shop": [f"shop {t % 50}" for t in range(1200)]})
    y, model = rng.poisson(2, 1200) * 1.0, make(max_size=max_size)
    model.predict_learn_many(X[:600], y[:600], delay=10)
    learned = state(model)
    model.predict_quantiles_many(X[:50], LEVELS)
    assert state(model) == learned
    twins = model, pickle.loads(pickle.dumps(model))
    for twin in twins:
        twin.predict_learn_many(X[600:], y[600:], delay=10)
    assert state(twins[0]) == state(twins[1])
