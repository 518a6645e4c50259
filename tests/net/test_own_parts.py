"""A user's own radius rule or combiner is called, whatever the other parts are."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import base, linear_model, optim

import river_lanol as lanol
from examples import own_parts
from river_lanol import combiners, experts, radii
from tests.learners import answers, error, smooth, teach


class Deepest(base.Regressor):
    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return list(x.values())[-1]


class Stubborn(combiners.FixedShare):
    def predict_one(self, x):
        return 7.0


class Vast(radii.LocalLipschitz):
    def __call__(self, level, t):
        return math.inf


def test_plain_python_parts_give_the_answers_of_the_preset():
    assert own_parts.largest_gap(400) < 1e-9


def test_a_hosted_combiner_gives_the_classifier_s_preset():
    class Own(combiners.AdaNormalHedge):
        def learn_one(self, x, y, w=1.0):
            super().learn_one(x, y, w)

    preset = lanol.presets.local_loss((0.5, 1), lipschitz=1, dim=3)
    own = preset.clone({"combiner": Own(loss_range=1.0, loss=optim.losses.Absolute())})
    rows = [(x, y > 0) for x, y in smooth(lanol.LocallyAdaptiveRegressor(), 200)]
    assert answers(own, rows) == [pytest.approx(said, abs=1e-9) for said in answers(preset, rows)]


@pytest.mark.parametrize("kind", [lanol.LocallyAdaptiveRegressor, lanol.LocallyAdaptiveClassifier])
def test_any_regressor_weighs_an_adaptive_path_and_resumes(kind):
    model = kind(combiner=own_parts.SleepingHedge())
    rows = smooth(model, 700)
    assert error(model, rows[:600], last=200) < 0.25
    assert answers(pickle.loads(pickle.dumps(model)), rows[600:]) == answers(model, rows[600:])


def test_a_late_label_judges_the_advice_that_was_given():
    class Witness(Deepest):
        def learn_one(self, x, y):
            judged.append(self.predict_one(x))

    judged, y = [], np.arange(100.0)
    last = experts.Mean(lean=0, horizons=[1])
    model = lanol.LocallyAdaptiveRegressor(lanol.HierarchicalNet(depth=1), last, Witness())
    said = model.predict_learn_many(pd.DataFrame({"a": y % 37}), y, delay=10)
    assert judged[-60:] == pytest.approx(said[-60:].tolist(), rel=1e-5)


def test_an_explanation_shows_the_weights_of_the_own_combiner():
    model = lanol.LocallyAdaptiveRegressor(expert=experts.Mean(horizons=[9]), combiner=Deepest())
    rows = smooth(model, 200)
    path = lanol._explain.path.follow(teach(model, rows)._engine, rows[0][0])
    assert path.weights == pytest.approx([0] * (len(path.weights) - 1) + [1])


def test_a_subclass_s_own_methods_are_called():
    model = lanol.LocallyAdaptiveRegressor(combiner=Stubborn())
    assert teach(model, smooth(model, 20)).predict_one({"a": 0.0}) == 7.0
    net = lanol.HierarchicalNet(Vast((1, 400), dim=1))
    assert teach(net, [({"a": a}, None) for a in range(30)]).n_balls == 2


def test_a_radius_follows_the_round_in_frames_too():
    net = lanol.HierarchicalNet(lambda level, t: 100.0 if t <= 5 else 0.1, depth=1)
    net.learn_many(pd.DataFrame({"a": range(8)}))
    assert net.n_balls == 4


def test_an_override_that_could_not_be_called_is_refused():
    class Own(lanol.HierarchicalNet):
        def transform_one(self, x):
            return {}

    with pytest.raises(TypeError, match="own transform_one"):
        lanol.LocallyAdaptiveRegressor(Own())
    with pytest.raises(TypeError, match="as it is"):
        lanol.members.Nets(combiner=Stubborn())


def test_bad_radii_and_weights_are_refused():
    with pytest.raises(ValueError, match="depth"):
        lanol.HierarchicalNet(own_parts.radius)
    with pytest.raises(ValueError, match="radius at level 2 in round 1"):
        lanol.HierarchicalNet(lambda level, t: 1.5 - level, depth=2)
    with pytest.raises(ValueError, match="takes no weights"):
        lanol.LocallyAdaptiveRegressor(combiner=Deepest()).learn_one({"a": 1}, 1.0, w=2)
    lanol.LocallyAdaptiveRegressor(combiner=linear_model.LinearRegression()).learn_one({}, 1, w=2)
