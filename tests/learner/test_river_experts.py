import math
import random

import pandas as pd
import pytest
from river import base, dummy, linear_model, neighbors, preprocessing, stats, tree

import river_lanol as lanol
from tests.learners import (
    WITH_RIVER_EXPERTS,
    answer,
    answers,
    each,
    error,
    is_classifier,
    is_full,
    smooth,
    state,
    teach,
)


class PlainMean(base.Regressor):
    def __init__(self):
        self.total = self.mass = 0.0

    def learn_one(self, x, y, w=1.0):
        self.total, self.mass = self.total + w * y, self.mass + w

    def predict_one(self, x):
        return self.total / self.mass if self.mass else 0.5


class Silent(base.Regressor):
    def __init__(self, says=None):
        self.says = says

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return self.says


class SilentClassifier(base.Classifier):
    __init__, learn_one, predict_proba_one = Silent.__init__, Silent.learn_one, Silent.predict_one
    _multiclass = True


def test_a_river_mean_in_each_ball_equals_the_built_in_one():
    preset, rng = lanol.presets.local_lipschitz((1, 4, 9), 1), random.Random(0)
    model = lanol.LocallyAdaptiveRegressor(preset.net, PlainMean(), preset.combiner)
    for _ in range(300):
        x, y, w = {"x": rng.random()}, rng.random(), rng.choice([1.0, 0.0, 2.5])
        assert model.predict_one(x) == pytest.approx(preset.predict_one(x), abs=1e-9)
        model.learn_one(x, y, w)
        preset.learn_one(x, y, w)


@each(WITH_RIVER_EXPERTS)
def test_a_model_in_each_ball_beats_the_same_model_alone(make):
    model = make()
    rows = smooth(model, 1200)
    assert error(model, rows, last=400) < 0.8 * error(model.expert.clone(), rows, last=400)


@pytest.mark.parametrize(
    "expert",
    [
        tree.HoeffdingTreeRegressor(),
        neighbors.KNNRegressor(engine=neighbors.LazySearch(window_size=10)),
        dummy.StatisticRegressor(stats.Mean()),
        lanol.NetForestRegressor(n_nets=2, max_size=0.25, seed=1),
    ],
    ids=str,
)
def test_any_regressor_will_do(expert):
    model = lanol.LocallyAdaptiveRegressor(lanol.HierarchicalNet(depth=3), expert)
    rows = smooth(model, 400)
    assert error(model, rows, last=150) < 0.7 * error(lanol.experts.Mean(), rows, last=150)


def test_a_binary_expert_makes_a_binary_model():
    expert = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    model = lanol.LocallyAdaptiveClassifier(expert=expert)
    assert model.predict_proba_one({"a": 1.0}) == {False: 0.5, True: 0.5}
    with pytest.raises(ValueError, match="binary"):
        model.learn_one({"a": 1.0}, "cat")


@pytest.mark.parametrize("says", [None, math.nan, math.inf])
def test_if_every_expert_sleeps_the_answer_is_the_running_mean(says):
    model = lanol.LocallyAdaptiveRegressor(expert=Silent(says))
    assert answers(model, [({"a": y}, y) for y in (1, 2, 6, 0)]) == [0.0, 1.0, 1.5, 3.0]


@pytest.mark.parametrize("says", [None, {}, {"a": math.nan}, {"a": None}])
def test_if_every_expert_sleeps_the_answer_is_the_class_frequencies(says):
    model = lanol.LocallyAdaptiveClassifier(expert=SilentClassifier(says))
    teach(model, [({"x": t}, y) for t, y in enumerate("aaab")])
    assert model.predict_proba_one({"x": 1}) == {"a": 0.75, "b": 0.25}


def test_at_the_cap_experts_are_seldom_weighed(monkeypatch):
    weighed = []
    monkeypatch.setattr(
        PlainMean, "_raw_memory_usage", property(lambda _: weighed.append(1) or 999)
    )
    model = lanol.LocallyAdaptiveRegressor(expert=PlainMean(), max_size=0.1)
    teach(model, smooth(model, 1000))
    assert is_full(model)
    assert len(weighed) < 250


def test_a_weight_that_the_expert_cannot_take_is_refused():
    model = lanol.LocallyAdaptiveRegressor(expert=Silent(1.0))
    before = state(model)
    with pytest.raises(ValueError, match="takes no weights"):
        model.learn_one({"a": 1}, 1, w=2)
    with pytest.raises(ValueError, match=r"Row 1.*takes no weights"):
        model.learn_many(pd.DataFrame({"a": [1, 2]}), [1, 2], [1, 2])
    assert state(model) == before


def test_a_new_feature_that_the_experts_refuse_leaves_no_trace():
    model = lanol.LocallyAdaptiveRegressor(expert=linear_model.LinearRegression())
    before = state(teach(model, smooth(model, 20)))
    with pytest.raises((TypeError, ValueError)):
        model.learn_one({"size": "large"}, 1.0)
    assert state(model) == before


@each(WITH_RIVER_EXPERTS)
def test_batches_equal_the_row_loop(make):
    model, twin = make(), make()
    xs, ys = zip(*(rows := smooth(model, 150)))
    X, expected = pd.DataFrame(xs), answers(twin, rows)
    if is_classifier(model):
        given = model.predict_proba_learn_many(X, ys).to_dict("records")
        assert given[10:] == expected[10:]
        assert model.predict_proba_many(X).to_dict("records") == [answer(twin, x) for x in xs]
    else:
        assert model.predict_learn_many(X, ys).tolist() == expected
        assert model.predict_many(X).tolist() == [answer(twin, x) for x in xs]
    assert state(model) == state(twin)
