"""No one member can spoil a forest's answer, and a compiled one that breaks starts anew."""

import math
import operator
import pickle
import random

import numpy as np
import pytest
from river import base

from river_lanol import members
from tests.scores import back_test, both_tasks, forest, live_loss, wavy

FAULTS = {
    "nan": lambda rng: math.nan,
    "huge": lambda rng: 1e30,
    "garbage": lambda rng: rng.choice([-3.0, 0.0, 3.0, 1e-300, math.inf]),
}


class Failing:
    """It knows the law of `wavy`, and so earns trust, until its 600th row."""

    def __init__(self, fault):
        self.fault, self.n_rows, self.rng = fault, 0, random.Random(0)

    def learn_one(self, x, y):
        self.n_rows += 1

    def forecast(self, sound):
        return sound if self.n_rows < 600 else FAULTS[self.fault](self.rng)


def law(x):
    return math.sin(3 * x["a"]) + x["b"] / 2


class FailingRegressor(Failing, base.Regressor):
    def predict_one(self, x):
        return self.forecast(law(x))


class FailingClassifier(Failing, base.Classifier):
    def predict_proba_one(self, x):
        best = np.digitize(law(x), [-0.4, 0.4])
        return {label: self.forecast(0.9 if label == best else 0.05) for label in range(3)}


@both_tasks
@pytest.mark.parametrize("fault", FAULTS)
def test_a_trusted_river_model_that_fails_is_soon_ignored(is_classifier, fault):
    X, y = wavy(1500, is_classifier)
    failing = (FailingClassifier if is_classifier else FailingRegressor)(fault)
    model = forest(y, members=[members.MLP(), members.KNN(), failing])
    sound = forest(y, members=[members.MLP(), members.KNN()])
    assert live_loss(model, X, y, last=850) < 1.2 * live_loss(sound, X, y, last=850)


def float_tables(model, name):
    """Return the filled part of each of a member's tables of floats, by name."""
    state = model._engine.parts[f"member {name}"]
    return {
        field: operator.attrgetter(field)(state)[: len(saved)]
        for field, saved in state.save().items()
        if isinstance(saved, np.ndarray) and saved.dtype.kind == "f"
    }


def ruin(model, name):
    """Fill with NaN each table in which the member has learned something."""
    blank, inputs = model.clone(), model._engine.inputs
    blank._engine.refit(inputs.slots, inputs.outputs)
    settings = float_tables(blank, name)
    for field, table in float_tables(model, name).items():
        if not np.array_equal(table, settings[field]):
            table[:] = np.nan


def shops(is_classifier):
    """Return rows on which every member but Series speaks."""
    X, y = wavy(3000, is_classifier)
    return X.assign(shop=np.resize(list("pqrst"), len(y))), y if is_classifier else y + 2


@pytest.mark.parametrize(
    ("name", "is_classifier"),
    [
        (member.name, is_classifier)
        for member in members.default()
        for is_classifier in (False, True)
        if member.name not in ("KNN", "Dense")  # see below
        and member.name not in (("Series", "Groups") if is_classifier else ("NaiveBayes",))
    ],
)
def test_a_member_whose_tables_are_ruined_starts_anew_also_across_a_pickle(name, is_classifier):
    X, y = shops(is_classifier)
    if name == "Series":
        X["day"] = np.datetime64("2024-01-01") + np.arange(len(y)) // 5
    model, sound = forest(y), forest(y)
    back_test(model, X[:1500], y[:1500])
    ruin(model, name)
    allowed = 1.3 * live_loss(sound, X, y, 1500)
    for each in (pickle.loads(pickle.dumps(model)), model):
        assert live_loss(each, X[1500:], y[1500:], 1500) < allowed
        assert 1000 < each._engine.parts[f"member {name}"].age <= 1501


@both_tasks
@pytest.mark.parametrize(("part", "member"), [("metric", "KNN"), ("member Dense", "Dense")])
def test_a_ruined_metric_or_wide_network_heals(is_classifier, part, member):
    X, y = wavy(3000, is_classifier)
    if member == "Dense":  # it sleeps on narrow rows
        X = X.assign(**{f"copy {i}": X.iloc[:, i % 2] for i in range(50)})
    model, sound = (forest(y, members=[getattr(members, member)()]) for _ in range(2))
    back_test(model, X[:1500], y[:1500])
    state = model._engine.parts[part]
    for table in ("log_factors", "squared_gradients") if member == "KNN" else ("output_layer",):
        getattr(state, table)[:] = np.nan
    fresh = live_loss(sound, X[1500:], y[1500:], 500)
    assert live_loss(model, X[1500:], y[1500:], 500) < 1.3 * fresh
