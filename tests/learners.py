"""The learners and streams that the tests share."""

import math
import random

import numpy as np
import pytest
from river import base, linear_model, naive_bayes, preprocessing

import river_lanol as lanol
from river_lanol._explain.balls import nets_of
from river_lanol._runtime.checks import last_step

REGRESSORS = {
    "forest_regressor": lambda **params: lanol.NetForestRegressor(seed=1, **params),
    "net_regressor": lanol.LocallyAdaptiveRegressor,
}
CLASSIFIERS = {
    "forest_classifier": lambda **params: lanol.NetForestClassifier(seed=1, **params),
    "net_classifier": lanol.LocallyAdaptiveClassifier,
}
DEFAULTS = REGRESSORS | CLASSIFIERS
COMPILED = DEFAULTS | {
    "linear_experts": lambda **params: lanol.LocallyAdaptiveRegressor(
        expert=lanol.experts.Linear(), combiner=lanol.combiners.BOA(), **params
    ),
}
WITH_RIVER_EXPERTS = {
    "river_regressors": lambda **params: lanol.LocallyAdaptiveRegressor(
        lanol.HierarchicalNet(depth=4),
        preprocessing.StandardScaler() | linear_model.LinearRegression(),
        **params,
    ),
    "river_classifiers": lambda **params: lanol.LocallyAdaptiveClassifier(
        lanol.HierarchicalNet(depth=4), naive_bayes.GaussianNB(), **params
    ),
}


def each(makers):
    """Run a test once for each learner, which `make(**params)` builds."""
    return pytest.mark.parametrize("make", makers.values(), ids=makers.keys())


def is_classifier(model):
    return isinstance(last_step(model), base.Classifier)


def target(model, value):
    """Return the value for a regressor, and one of three classes for a classifier."""
    if not is_classifier(model):
        return value
    return "low" if value < -0.4 else "high" if value > 0.4 else "middle"


def smooth(model, n, seed=0):
    """Return rows of three numbers, two of which give the target, with noise of 0.1."""
    rng, rows = random.Random(seed), []
    for _ in range(n):
        x = {name: rng.uniform(-1, 1) for name in "abc"}
        rows.append((x, target(model, math.sin(3 * x["a"]) + x["b"] / 2 + rng.gauss(0, 0.1))))
    return rows


def messy(model, n, seed=0):
    """Return rows with text, gaps and mixed scales, whose features and classes keep coming."""
    rng, rows = random.Random(seed), []
    for t, (x, y) in enumerate(smooth(model, n, seed)):
        x |= {"c": x["c"] * 1e6, "city": rng.choice(["Oslo", "Lima", "Pune"]), "count": t % 7}
        x |= {f"late{i}": rng.random() for i in range(12) if t > (i + 1) * n / 14}
        if t > n / 3:
            x["id"] = f"user{rng.randrange(500)}"
        if is_classifier(model) and rng.random() < 0.1:
            y = f"rare{rng.randrange(1 + 6 * t // n)}"
        rows.append(({name: value for name, value in x.items() if rng.random() > 0.05}, y))
    return rows


def wordy(model, n, seed=0):
    """Return sparse rows in which one word tells the target, among names that never come back."""
    rng, rows = random.Random(seed), []
    for t in range(n):
        word, value = rng.choice([("bad", -1.0), ("fair", 0.0), ("good", 1.0)])
        x = {word: 1} | {f"word{seed}_{t}_{i}": 1 for i in range(4)}
        rows.append((x, target(model, value)))
    return rows


def answer(model, x):
    return model.predict_proba_one(x) if is_classifier(model) else model.predict_one(x)


def teach(model, rows):
    for x, y in rows:
        model.learn_one(x, y)
    return model


def answers(model, rows):
    """Test, then train, and return every answer."""
    given = []
    for x, y in rows:
        given.append(answer(model, x))
        model.learn_one(x, y)
    return given


def error(model, rows, last=None):
    """Test, then train. Return the error rate or the mean absolute error of the last rows."""
    losses = []
    for given, (_, y) in zip(answers(model, rows), rows):
        if is_classifier(model):
            assert not given or sum(given.values()) == pytest.approx(1.0, abs=1e-9)
            losses.append(max(given, key=given.get, default=None) != y)
        else:
            assert math.isfinite(given)
            losses.append(abs(given - y))
    return np.mean(losses[-last:] if last else losses)


def state(model):
    """Return all that a compiled model has learned, in a form that compares bit for bit.

    The ledger and the records behind `health` are left out: predictions teach nothing.
    """
    assert model._engine
    learned = model.__getstate__()["learned"]
    fields = {
        (name, field): np.asarray(value).tobytes()
        for name, part in learned["parts"].items()
        for field, value in (part["params"] | part["arrays"]).items()
        if name != "ledger" and not field.startswith(("absence.", "health."))
    }
    return fields | {name: list(learned[name]) for name in ("features", "slots", "classes")}


def balls(model):
    """Return the tables of the model's nets."""
    (tables,) = nets_of(model._engine)
    return tables


def is_full(model):
    """Say whether the model has had to drop rows, or if it searches none, to recycle balls."""
    store = model._engine.parts["store"]
    if store.is_searched:
        return store.n_rows < model._engine.inputs.now
    return balls(model).n_balls == balls(model).balls < balls(model).balls_opened
