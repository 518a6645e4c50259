"""A River model that breaks in its balls."""

import pickle

from river import base, linear_model

import river_lanol as lanol
from tests.learners import answers, error, smooth


class Fragile(base.Regressor):
    """A running mean that one marked row ruins for good."""

    def __init__(self):
        self.total, self.count = 0.0, 0

    def learn_one(self, x, y):
        self.total, self.count = self.total + y + 1e12 * ("shock" in x), self.count + 1

    def predict_one(self, x):
        return self.total / max(self.count, 1)


def test_a_diverging_expert_does_no_worse_than_the_running_mean():
    model = lanol.LocallyAdaptiveRegressor(
        lanol.HierarchicalNet(depth=3), linear_model.LinearRegression()
    )
    rows = [({k: 1000 * v for k, v in x.items()}, y) for x, y in smooth(model, 600)]
    assert error(model, rows) < 1.1 * error(lanol.experts.Mean(), rows)


def test_a_ruined_expert_starts_anew_also_across_a_pickle():
    model = lanol.LocallyAdaptiveRegressor(lanol.HierarchicalNet(depth=2), Fragile())
    rows = [({"a": t % 2}, 10.0 * (t % 2)) for t in range(1400)]
    shocks = [(x | {"shock": 1}, y) for x, y in rows[:2]]
    assert error(model, rows[:100] + shocks + rows[:300], last=300) < 5.1
    twin = pickle.loads(pickle.dumps(model))
    given = answers(model, rows)
    assert given == answers(twin, rows)
    assert given[-2] < 1 < 9 < given[-1]
