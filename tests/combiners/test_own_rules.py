"""A user's own combiner, alone and in the ensembles."""

import copy
import pickle
import statistics

import numpy as np
import pandas as pd
import pytest
from river import linear_model, optim, time_series

import river_lanol as lanol
from river_lanol import combiners
from tests.aggregation.members import Reads, Says
from tests.combiners.cases import noisy, rmse, run

ROWS = noisy(200, asleep=0.1)


class Median(combiners.Combiner):
    def __init__(self):
        self.weights_seen = []

    def predict_one(self, x):
        return statistics.median(x.values()) if x else 0.0

    def learn_one(self, x, y, w=1.0):
        self.weights_seen.append(w)


class Counting(combiners.FixedShare):
    n_learned = 0

    def learn_one(self, x, y, w=1.0):
        self.n_learned += 1
        super().learn_one(x, y, w)

    def learn_losses(self, losses, w=1.0):
        super().learn_losses({name: 1 - loss for name, loss in losses.items()}, w)


class Doubling(combiners.FixedShare):
    def predict_one(self, x):
        return 2 * super().predict_one(x)


def test_a_subclass_of_the_base_gets_frames_back_tests_and_a_table():
    X, y = pd.DataFrame([x for x, _ in ROWS]), [y for _, y in ROWS]
    said = (model := Median()).predict_learn_many(X, y, np.resize([1, 2, 0], 200), delay=5)
    assert said.tolist() == run(Median(), ROWS).tolist() == model.predict_many(X).tolist()
    assert model.weights_seen[:4] == [1, 2, 1, 2]
    assert model.debug_one({"a": 1.0, "b": 4.0}, 1).split()[-2:] == ["Prediction", "2.5"]


def test_overrides_of_a_built_in_rule_are_called_by_its_other_methods():
    X, y = pd.DataFrame([x for x, _ in ROWS]), [y for _, y in ROWS]
    plain = combiners.FixedShare().predict_learn_many(X, y)
    assert Doubling().predict_learn_many(X, y).equals(2 * plain)
    assert Doubling().debug_one({"a": 1.0}, 1).split()[-1] == "2.0"
    assert (model := Counting()).predict_learn_many(X, y).equals(plain)
    assert pickle.loads(pickle.dumps(model)).n_learned == copy.deepcopy(model).n_learned == 200
    played = Counting().learn_losses_many([[0.0, 1.0]] * 3)
    assert played.tolist() == combiners.FixedShare().learn_losses_many([[1.0, 0.0]] * 3).tolist()


@pytest.mark.parametrize("recipe", [Median(), Doubling(), linear_model.BayesianLinearRegression()])
def test_any_regressor_combines_an_ensemble_s_members(recipe):
    rows = [({"abc".index(k): v for k, v in x.items()}, y) for x, y in ROWS if x]
    model = lanol.AggregatedRegressor([Reads(i) for i in range(3)], recipe)
    expected = np.maximum(run(recipe.clone(), rows), 0)
    assert run(model, rows[:100]).tolist() == expected[:100].tolist()
    assert run(pickle.loads(pickle.dumps(model)), rows[100:]).tolist() == expected[100:].tolist()
    assert model.predict_one({}) == pytest.approx(np.mean([y for _, y in rows[:100]]))


def test_a_regressor_that_diverges_gives_way_and_one_without_weights_refuses_them():
    model = lanol.AggregatedRegressor([Reads("a"), Reads("b")], linear_model.PARegressor())
    with pytest.raises(ValueError, match="the combiner"):
        model.learn_one({"a": 1.0}, 1.0, w=2)
    model = lanol.AggregatedRegressor([Reads("a"), Reads("b")], Reads("nothing"))
    assert rmse(run(model, ROWS), ROWS, last=100) < 2


@pytest.mark.parametrize(
    "recipe", [combiners.Ridge(), Counting(), linear_model.LinearRegression(optim.SGD(0.1))]
)
def test_any_regressor_combines_probabilities(recipe):
    rng, given = np.random.default_rng(0), []
    model = lanol.AggregatedClassifier([Says("right"), Says("random")], recipe, powers=(1,))
    for y, guess in rng.integers(3, size=(400, 2)).tolist():
        x = {"right": {y: 1.0}, "random": {guess: 1.0}}
        given.append((probabilities := model.predict_proba_one(x))[y])
        assert min(probabilities.values()) >= 0 and sum(probabilities.values()) == pytest.approx(1)
        model.learn_one(x, y)
    assert np.mean(given[300:]) > 0.9


def test_any_regressor_combines_forecasters():
    members = [time_series.HoltWinters(alpha) for alpha in (0.1, 0.5, 0.9)]
    model = lanol.time_series.AggregatedForecaster(members, Median(), horizon=2)
    for y in range(30):
        model.learn_one(float(y))
    assert pickle.loads(pickle.dumps(model)).forecast(3) == members[1].forecast(3)


@pytest.mark.parametrize("first_closed", [0, 30])
def test_a_forecaster_that_divides_by_zero_sleeps(first_closed):
    sound = time_series.HoltWinters(0.3, 0.1, 0.5, seasonality=7)
    failing = time_series.HoltWinters(0.3, 0.1, 1.0, seasonality=7, multiplicative=True)
    model = lanol.time_series.AggregatedForecaster([failing, sound], horizon=7)
    week = [0.0, 5.0, 6.0, 7.0, 8.0, 9.0, 4.0]
    for t, y in enumerate(week * 30):
        model.learn_one(y if t >= first_closed else y or 1.0)
    assert model.forecast(7) == pytest.approx(week, abs=0.1)
