import math
import random

import numpy as np
import pytest

import river_lanol as lanol
from river_lanol import experts
from tests.learners import answers, error, smooth, teach
from tests.naive import nets

each_setting = pytest.mark.parametrize(
    ("lean", "horizons"), [(0, [math.inf]), (1.5, [math.inf, 20, 2]), (0.25, [5, 1, 3, 9])]
)
RADIUS = lanol.radii.LocalLipschitz((0.1, 1, 6), dim=1)


def parts(expert):
    return lanol.HierarchicalNet(RADIUS), expert, lanol.combiners.Hedge(eta=0.5)


def oracle(*args):
    return nets.LeaningMeans(lambda k, t: ((0.1, 1, 6)[k] * t) ** -0.5, 3, *args)


@each_setting
def test_means_that_lean_and_forget_equal_the_oracle(lean, horizons):
    model = lanol.LocallyAdaptiveRegressor(*parts(experts.Mean(lean, horizons, (2, 4))))
    naive, rng = oracle(lean, horizons, 3.0, False, lambda p, y: (p - y) ** 2 / 2), random.Random(0)
    for _ in range(200):
        x = {"x": rng.random()}
        y = 2 + x["x"] + rng.random()
        assert model.predict_one(x) == pytest.approx(naive.predict(x), abs=1e-9)
        model.learn_one(x, y)
        naive.learn(x, y)


@each_setting
def test_frequencies_that_lean_and_forget_equal_the_oracle(lean, horizons):
    model = lanol.LocallyAdaptiveClassifier(*parts(experts.Frequency(lean, horizons)))
    naive = oracle(lean, horizons, None, True, lambda p, y: -math.log(max(p @ y, 1e-9)))
    rng = random.Random(0)
    for t in range(150):
        x = {"x": rng.random()}
        y = t if t < 3 else int(2 * x["x"] + rng.random())
        if t >= 3:
            given = list(model.predict_proba_one(x).values())
            assert given == pytest.approx(naive.predict(x), abs=1e-6)
        n_classes = min(t + 1, 3)
        naive.start = (np.arange(3) < n_classes) / n_classes
        model.learn_one(x, y)
        naive.learn(x, np.eye(3)[y])


def test_self_confident_alone_equals_the_oracle():
    rng = random.Random(0)
    labels = [rng.random() < 0.45 for _ in range(400)]
    given = answers(experts.SelfConfident(), [({}, y) for y in labels])
    expected = [nets.self_confident(labels[:t]) for t in range(400)]
    assert [proba[True] for proba in given] == pytest.approx(expected, abs=1e-9)


def test_alone_a_weight_counts_as_that_many_rows():
    mean, frequency = experts.Mean(), experts.Frequency(lean=0)
    for y, w in [(1, 3.0), (5, 0.5), (9, 0), (2, 1.5)]:
        mean.learn_one({}, y, w)
        frequency.learn_one({}, y, w)
    assert mean.predict_one({}) == pytest.approx(8.5 / 5)
    assert frequency.predict_proba_one({}) == pytest.approx({1: 0.6, 5: 0.1, 2: 0.3})


def test_linear_alone_finds_the_law_whatever_the_units():
    rng = random.Random(0)
    xs = [{"time": 1.7e9 + rng.random() * 1e5, "tiny": rng.random() * 1e-9} for _ in range(500)]
    rows = [(x, 3e-5 * (x["time"] - 1.7e9) - 2e9 * x["tiny"] + 40) for x in xs]
    model = teach(experts.Linear(), rows)
    assert model.predict_one({"time": 1.7e9 + 1e5, "tiny": 1e-9}) == pytest.approx(41, abs=0.01)


def test_linear_experts_follow_a_curve_that_one_line_cannot():
    local = lanol.LocallyAdaptiveRegressor(expert=experts.Linear())
    rows = smooth(local, 2000)
    assert error(local, rows, last=500) < 0.13 < 0.3 < error(experts.Linear(), rows, last=500)
