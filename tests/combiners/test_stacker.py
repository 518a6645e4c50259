import numba
import numpy as np
import pytest

from river_lanol import combiners
from river_lanol._runtime.access import opener
from river_lanol.combiners import _stacking
from tests.combiners.cases import noisy, rmse, run
from tests.naive.stacker import Stacker

open_stack = opener(_stacking.Stack)
PEAK = 2.0


@numba.njit
def play(address, y):
    s = open_stack(address)
    _stacking.mix(s, s.values, 0, s.outputs)
    _stacking.judge_candidates(s, s.values, 4 * s.chunks, s.outputs, y, 1.0, PEAK)
    _stacking.learn(s, s.outputs, y, 1.0, PEAK)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_rule_equals_its_oracle(n_classes):
    priors, settings = [3.0, 1.0, 1.0, 0.5, 2.0, 1.0], _stacking.settings(n_classes > 0)
    stack = _stacking.Stack(chunks=2, outputs=n_classes or 1, **settings)
    stack.set_up(priors)
    oracle, rng = Stacker(priors, **settings), np.random.default_rng(0)
    for t in range(1000):
        y = rng.integers(n_classes) if n_classes else rng.normal()
        truth = np.eye(n_classes)[y][:, None] if n_classes else np.array([[y]])
        advice = truth + rng.normal(size=(len(truth), 6)) * [0.7, 0.6, 0.3, 0.5, 0.4, 0.6]
        advice += (advice - truth) * 2 * (t % 50 == 0)  # now and then they are far apart
        stack.values[:, :6] = advice
        play(stack.address, float(y))
        assert stack.pooled == pytest.approx(oracle.predict(advice), abs=1e-3)
        oracle.learn(advice, y, PEAK)
    assert np.abs(oracle.departure).max() > 0.05


def test_a_sleeper_wakes_with_a_record_of_these_times():
    """The noise grows while it sleeps, so its old record would make it the best by far."""
    rng, model = np.random.default_rng(0), combiners.Stacker()
    for t in range(300):
        y, errors = rng.normal(), rng.normal(size=3) * (0.01 if t < 100 else 0.5)
        names = ["a", "b", "sleeper"][: 3 if t < 100 or t == 299 else 2]
        model.learn_one(dict(zip(names, y + errors)), y)
    assert model.predict_one({"a": 0.0, "b": 0.0, "sleeper": 1.0}) < 0.75


def test_it_mends_experts_that_err_on_the_same_side():
    rows = [({"near": x["a"] + 5, "far": x["b"] + 10}, y) for x, y in noisy(800, (0.1, 0.1))]
    assert rmse(run(combiners.Stacker(), rows), rows, last=200) < 0.5


def test_one_good_expert_among_many_is_found_sooner_than_by_ridge():
    rng = np.random.default_rng(0)
    noises = np.r_[1.0, np.full(39, 4.0)]
    rows = [(dict(enumerate(rng.normal(size=40) * noises + 3 * rng.normal() * (noises > 1))), 0.0)
            for _ in range(100)]  # fmt: skip
    stacker, ridge = (rmse(run(m, rows), rows) for m in (combiners.Stacker(), combiners.Ridge()))
    assert stacker < ridge


def test_it_goes_on_after_forgetting_experts():
    model, rows = combiners.Stacker(), noisy(300)
    run(model, rows)
    before = model.predict_one(rows[0][0])
    for start in (0, 600):
        model.learn_one(dict.fromkeys(range(start, start + 600), 50.0) | rows[0][0], 50.0)
    assert len(model.weights) <= 1000
    assert model.predict_one(rows[0][0]) == pytest.approx(before, abs=0.3)
