"""The exact rules against their oracles and theorems."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river.optim import losses

from river_lanol import combiners
from tests.combiners.cases import default, every_convex_rule, exact, noisy, run
from tests.naive import combiners as naive

LOSSES = {
    "default": None,
    "squared": losses.Squared(),
    "absolute": losses.Absolute(),
    "quantile": losses.Quantile(0.8),
    "log": losses.Log(),
}
PRIORS = {0: 3.0, 4: 0.2}


def sleepy_rounds(n=80):
    """Yield values in (0, 1) of experts that sleep at random, with more joining now and then."""
    rng = np.random.default_rng(1)
    for t in range(n):
        known = min(3 + t // 15, 6)
        awake = rng.choice(known, rng.integers(2 if t < 20 else 1, known + 1), replace=False)
        yield {int(i): rng.uniform(0.05, 0.95) for i in awake}, float(rng.random() < 0.7)


@every_convex_rule
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("gradient", [False, True])
def test_forecasts_drive_the_papers_rule(name, loss, gradient):
    model = exact(name, 0.5, loss=LOSSES[loss], gradient=gradient, priors=PRIORS)
    oracle = getattr(naive, name)(0.5, loss, gradient, PRIORS)
    for x, y in sleepy_rounds():
        assert model.predict_one(x) == pytest.approx(oracle.predict(x), abs=1e-9)
        model.learn_one(x, y)
        oracle.learn(x, y)
    assert model.weights == pytest.approx(oracle.shares(oracle.met), abs=1e-9)


@every_convex_rule
@pytest.mark.parametrize("rate", [None, 0.25])
def test_losses_drive_the_papers_rule_with_or_without_a_scale(name, rate):
    model = exact(name, rate) if rate else default(name)
    oracle = getattr(naive, name)(rate or (0.5 if name in ("Hedge", "FixedShare") else 1.0))
    for row, _ in sleepy_rounds():
        model.learn_losses(row)
        oracle.learn_losses(row)
        assert model.weights == pytest.approx(oracle.shares(oracle.met), abs=1e-9)


def test_ridge_solves_the_normal_equations_at_every_round():
    rng = np.random.default_rng(2)
    X, y, w = rng.normal(size=(60, 5)), rng.normal(size=60), rng.uniform(0.5, 2, size=60)
    model, start = combiners.Ridge(l2=3.0, priors={0: 4}), np.array([4, 1, 1, 1, 1]) / 8
    for t, row in enumerate(X):
        weights = naive.ridge_weights(X[:t], y[:t], w[:t], 3.0, start)
        assert model.predict_one(dict(enumerate(row))) == pytest.approx(row @ weights, abs=1e-9)
        model.learn_one(dict(enumerate(row)), y[t], w[t])
    expected = naive.ridge_weights(X, y, w, 3.0, start)
    assert model.weights == pytest.approx(dict(enumerate(expected)), abs=1e-9)


UNIT = st.floats(0, 1)
ROUNDS = st.lists(
    st.tuples(st.dictionaries(st.integers(0, 3), UNIT, min_size=1), UNIT), max_size=60
)
MASSES = st.lists(st.floats(1e-6, 1), min_size=4, max_size=4).map(lambda v: np.array(v) / sum(v))


@given(ROUNDS, MASSES, MASSES, st.sampled_from([0.1, 0.5, 1.0]))
def test_hedge_meets_theorem_4(rounds, u, priors, eta):
    model, regret = combiners.Hedge(eta=eta, priors=dict(enumerate(priors))), 0.0
    for x, y in rounds:
        ours = (model.predict_one(x) - y) ** 2 / 2
        regret += sum(u[i] * (ours - (forecast - y) ** 2 / 2) for i, forecast in x.items())
        model.learn_one(x, y)
    assert regret <= u @ np.log(u / priors) / eta + 1e-9


def test_ftrl_shrugs_off_the_corruption_that_omd_pays_for():
    shown = 1.0 * (np.random.default_rng(3).random((20_000, 2)) < [0.3, 0.7])
    shown[:200] = 1, 0
    ftrl, omd = (default(n).learn_losses_many(shown)[:, 1].sum() for n in ("FTRLHedge", "OMDHedge"))
    assert (0.4 * ftrl, 0.4 * omd) == pytest.approx((286, 916), rel=0.2)


@every_convex_rule
def test_an_expert_comes_back_from_far_below_the_smallest_float(name):
    model = default(name)
    model.learn_losses_many(np.tile([1.0, 0.0], (20_000, 1)))
    model.learn_losses_many(np.tile([0.0, 1.0], (70_000, 1)))
    assert model.weights[0] > 0.99


@every_convex_rule
def test_huge_losses_and_weights_leave_exact_weights_finite(name):
    model = exact(name)
    for w in 1.0, 1e300, 1e-300, 1.0:
        model.learn_one({"a": 1e300, "b": -1e308, "c": 0.0}, 1e308, w)
        model.learn_one({"a": 1.0, "b": 2.0, "c": 1e200}, 0.0, w)
    assert math.fsum(model.weights.values()) == pytest.approx(1)


def test_a_weight_of_two_is_two_rows_for_hedge():
    once, twice = combiners.Hedge(eta=0.5), combiners.Hedge(eta=0.5)
    for x, y in sleepy_rounds():
        once.learn_one(x, y, w=2)
        twice.learn_one(x, y)
        twice.learn_one(x, y)
    assert once.weights == pytest.approx(twice.weights)


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("FixedShare", {"eta": 1.0}, {"eta": 0.01, "share": 0.2}),
        ("MLPoly", {"loss_range": 1.0}, {"loss_range": 50.0, "gradient": True}),
    ],
)
def test_a_changed_argument_is_the_one_in_use(name, old, new):
    model, rows = default(name, **old), noisy(50)
    twin = model.clone(new, include_attributes=True)
    model.mutate(new)
    expected = run(default(name, **new), rows)
    assert np.array_equal(run(model, rows), expected)
    assert np.array_equal(run(twin, rows), expected)
    weights = model.weights
    model.mutate(old)
    assert model.weights == weights


@pytest.mark.parametrize("new", [{"priors": {"a": 2}}, {"eta": 1.0}, {"share": 2}])
def test_a_change_that_cannot_be_honoured_is_refused(new):
    run(model := default("FixedShare"), noisy(5))
    with pytest.raises(ValueError, match=r"mutable|scale|share"):
        model.clone(new, include_attributes=True)
    with pytest.raises(ValueError, match=r"mutable|scale|share"):
        model.mutate(new)
    assert repr(model) == repr(default("FixedShare"))
