"""The member that docs/members.md walks through."""

import math
import pickle

import pytest

import river_lanol as lanol
from examples.new_member import Trend

WAVE = [({"parity": t % 2}, 100 * math.sin(t / 30)) for t in range(600)]


def forest(*members):
    return lanol.NetForestRegressor(members=members, seed=1)


def predictions(model, rows):
    found = []
    for x, y in rows:
        found.append(model.predict_one(x))
        model.learn_one(x, y)
    return found


def mean_error(model):
    return sum(abs(p - y) for p, (_, y) in zip(predictions(model, WAVE), WAVE)) / len(WAVE)


def test_it_follows_holts_recurrence():
    model, level, slope = forest(Trend(0.3)), WAVE[0][1], 0.0
    predictions(model, WAVE)
    for _, y in WAVE[1:]:
        previous, level = level, 0.3 * y + 0.7 * (level + slope)
        slope = 0.3 * (level - previous) + 0.7 * slope
    state = model._engine.parts["member Trend"]
    assert (state.level, state.slope) == pytest.approx((level, slope))


def test_a_forest_is_better_with_it_on_a_wave():
    model = forest(lanol.members.Linear(), Trend())
    assert mean_error(model) < mean_error(forest(lanol.members.Linear())) / 3
    assert model.weights["Trend"] > 0.8


def test_it_is_not_heard_in_history():
    model = forest(lanol.members.Linear(), Trend())
    for x, y in WAVE:
        model.learn_one(x, y)
    assert model.weights["Trend"] == 0


def test_it_resumes_from_a_pickle():
    model = forest(Trend())
    predictions(model, WAVE[:300])
    resumed = pickle.loads(pickle.dumps(model))
    assert predictions(resumed, WAVE[300:]) == predictions(model, WAVE[300:])


def test_a_classifier_leaves_it_out():
    model = lanol.NetForestClassifier(members=[lanol.members.Linear(), Trend()])
    assert list(model.weights) == ["Linear"]
