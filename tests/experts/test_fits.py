"""`Linear` and `Logistic`: their kernels, what they gain, and what keeps them sound."""

import numpy as np
import pandas as pd
import pytest

import river_lanol as lanol
from river_lanol import experts
from river_lanol._net.corrections import ANCHOR, EVIDENCE, HIGH, LOW
from tests.learners import balls, error, smooth, teach
from tests.naive import fits as naive

Regressor, Classifier = lanol.LocallyAdaptiveRegressor, lanol.LocallyAdaptiveClassifier


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_the_plane_is_ridge_regression(rng):
    model = teach(experts.Linear(drift=0), smooth(experts.Linear(), 3000))
    plane = balls(model).plane
    plane.coefficients[:], plane.coefficient_covariance[0] = 0.0, np.eye(8).reshape(8, 2, 4)
    Z, targets = [], []
    for x, y in smooth(model, 30, seed=1):
        given, inputs = model.predict_one(x), model._engine.inputs
        z, centre, spread = inputs.z[0].astype(float), inputs.centre[0], inputs.spread[0]
        if Z:
            expected = naive.ridge(np.array(Z), np.array(targets), z)
            assert given == pytest.approx(centre + spread * expected, abs=1e-6)
        model.learn_one(x, y)
        Z.append(z)
        targets.append((y - centre) / spread)


def test_a_correction_advises_and_learns_as_the_oracle_does():
    model = Regressor(lanol.HierarchicalNet(depth=2))
    teach(model, smooth(model, 3000))
    for x, y in smooth(model, 50, seed=1):
        model.predict_one(x)
        s, inputs = balls(model), model._engine.inputs
        ball, z, importance = s.path[0, 1], inputs.z[0].copy(), inputs.importance.copy()
        slopes, box = s.slopes[ball, 0, 0].copy(), s.boxes[ball, :, 0].copy()
        correction = naive.corrected(z, slopes, *box[[ANCHOR, LOW, HIGH]])
        assert s.fitted[0, 2, 0] - s.fitted[0, 1, 0] == pytest.approx(correction, abs=1e-5)
        model.learn_one(x, y)
        plane = s.plane.coefficients.ravel() @ z
        left = (y - inputs.centre[0]) / inputs.spread[0] - plane - correction
        expected = naive.stepped(z, slopes, box[ANCHOR], box[EVIDENCE], importance, left)
        assert s.slopes[ball, 0, 0] == pytest.approx(expected, abs=1e-5)


def test_categories_add_their_effects(rng):
    codes, effects = rng.integers(12, size=(4000, 5)), rng.normal(0, 3, (5, 12))
    y = effects[range(5), codes].sum(axis=1) + rng.normal(0, 0.3, 4000)
    X = "kind " + pd.DataFrame(codes).astype(str)
    assert rms((Regressor().predict_learn_many(X, y) - y)[2000:]) < 0.4


def test_words_without_a_column_have_effects(rng):
    effects = rng.normal(size=150)
    texts = [rng.choice(150, 4, replace=False).tolist() for _ in range(3000)]
    rows = [(dict.fromkeys(words, 1), effects[words].sum()) for words in texts]
    assert error(Regressor(), rows, last=500) < 0.5


def test_the_metric_finds_features_that_matter_only_together(rng):
    X = rng.uniform(-1, 1, (6000, 12))
    y, model = X[:, 2] * X[:, 7] > 0, Classifier()
    assert np.mean((model.predict_learn_many(pd.DataFrame(X), y) != y)[-1000:]) < 0.05


def test_a_slope_is_not_followed_far_beyond_the_rows(rng):
    X = pd.DataFrame({"a": rng.random(2000)})
    model = Regressor()
    model.predict_learn_many(X, X["a"] + rng.normal(0, 0.05, 2000))
    assert model.predict_one({"a": 1.1}) == pytest.approx(1.1, abs=0.06)
    assert model.predict_one({"a": 1.35}) < 1.2
    assert model.predict_one({"a": 1.9}) < 1.05


@pytest.mark.parametrize("make", [Regressor, Classifier])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e20])
@pytest.mark.parametrize("part", ["plane", "corrections"])
def test_a_broken_fit_sleeps_and_starts_anew(make, value, part):
    model = make()
    rows = smooth(model, 1600)
    before = error(model, rows[:1000], last=500)
    s = balls(model)
    (s.plane.coefficients if part == "plane" else s.slopes[: s.n_balls])[:] = value
    assert error(model, rows[1000:]) < 1.5 * before
    model.predict_one(rows[-1][0])
    assert np.isfinite(s.advice[0, :2, 0, 0]).all()


def test_predictions_of_a_rare_target_add_up(rng):
    X = pd.DataFrame(rng.random((100_000, 4)))
    y = (rng.random(len(X)) < 0.002) * 1000.0
    assert Regressor().predict_learn_many(X, y).sum() == pytest.approx(y.sum(), rel=0.15)
