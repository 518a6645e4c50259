import datetime
import lzma
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import linear_model, preprocessing

import river_lanol as lanol


@pytest.mark.parametrize("kind", [lanol.NetForestRegressor, lanol.NetForestClassifier])
def test_importances_rank_the_features(kind):
    rng, model = random.Random(0), kind(seed=1)
    assert model.feature_importances == {}
    for _ in range(1500):
        x = {"noise": rng.random(), ("weak", 1): rng.choice("ab"), "strong": rng.random() * 1e6}
        model.learn_one(x, int(x["strong"] / 1e6 + 0.3 * (x["weak", 1] == "a") > 0.65))
    importances = model.feature_importances
    assert list(importances) == ["strong", ("weak", 1), "noise"]
    assert sum(importances.values()) == pytest.approx(1)
    assert importances["strong"] > 4 * importances["noise"]


def test_importances_see_a_pure_interaction():
    rng, model = random.Random(0), lanol.NetForestClassifier(seed=1)
    for _ in range(3000):
        x = {name: rng.gauss(0, 1) for name in "abcdef"}
        model.learn_one(x, x["b"] * x["e"] > 0)
    importances = model.feature_importances
    assert min(importances["b"], importances["e"]) > 0.4


@pytest.mark.parametrize("members", [None, [lanol.members.KNN()]], ids=["default", "KNN"])
def test_importances_are_what_shuffling_costs_on_new_rows(members):
    rng, model = np.random.default_rng(0), lanol.NetForestRegressor(seed=1, members=members)
    X = pd.DataFrame(rng.normal(size=(7000, 4)), columns=["size", "echo", "grade", "noise"])
    X["echo"] += X["size"]  # it tells much of the target, but nothing that the size does not
    y = 3 * X["size"] + 1.5 * X["grade"] + rng.normal(0, 1, len(X))
    model.learn_many(X[:4000], y[:4000])
    X, y, before = X[4000:], y[4000:], pickle.dumps(model)
    importances = model.feature_importances
    assert pickle.dumps(model) == before and importances == model.feature_importances

    def loss(frame):
        return ((model.predict_many(frame) - y) ** 2).mean()

    costs = pd.Series({k: loss(X.assign(**{k: np.roll(X[k], 1)})) - loss(X) for k in X})
    assert importances == pytest.approx(dict(costs / costs.sum()), abs=0.04)


def test_a_date_counts_once_with_its_calendar():
    rng, model = random.Random(0), lanol.NetForestRegressor(seed=1)
    zone = datetime.timezone(datetime.timedelta(hours=-8))
    for _ in range(1500):
        when = datetime.datetime.fromtimestamp(1.7e9 + rng.uniform(0, 3e7), zone)
        x = {"when": when, "a": rng.gauss(0, 1)}
        model.learn_one(x, 4 * (when.hour < 12) + x["a"])
    assert model.feature_importances == pytest.approx({"when": 0.8, "a": 0.2}, abs=0.08)


def test_the_telling_words_stand_out_of_a_large_vocabulary():
    rng, model = random.Random(0), lanol.NetForestClassifier(seed=1)
    for _ in range(1500):
        mood = rng.choice(["good", "bad", "plain"])
        x = dict.fromkeys([mood, *(f"word{rng.randrange(20_000)}" for _ in range(10))], 1)
        model.learn_one(x, mood)
    importances = model.feature_importances
    assert len(importances) > 10_000
    assert importances["good"] + importances["bad"] + importances["plain"] > 0.9


def test_a_river_member_shows_the_categories_that_it_uses():
    member = preprocessing.OneHotEncoder() | linear_model.LinearRegression()
    rng = random.Random(0)
    model = lanol.NetForestRegressor(seed=1, members=[member, lanol.members.KNN()])
    alone = lanol.NetForestRegressor(seed=1, members=[member])
    for _ in range(600):
        x = {"city": rng.choice(["Oslo", "Rome"]), "colour": rng.choice(["red", "blue"])}
        for each in (model, alone):
            each.learn_one(x, 5.0 * (x["city"] == "Oslo"))
    assert min(each.feature_importances["city"] for each in (model, alone)) > 0.95


def test_a_constant_target_gives_equal_shares():
    model = lanol.NetForestRegressor(seed=1)
    for i in range(20):
        model.learn_one({"a": i, "b": -i}, 7.0)
        assert model.feature_importances == {"a": 0.5, "b": 0.5}


def test_a_forest_of_format_1_is_measured_on_its_memory():
    path = Path(__file__).parents[1] / "saved" / "mature" / "forest_table.1.xz"
    model = pickle.loads(pickle.loads(lzma.decompress(path.read_bytes()))["pickle"])
    # Each term's variance in the stream that it learned, over their sum.
    expected = {"a": 0.55, "city": 0.17, "b": 0.12, "c": 0.12, ("late", 1): 0.03, "zip": 0.01}
    assert model.feature_importances == pytest.approx(expected | {"when": 0.0}, abs=0.05)


def test_an_id_counts_only_if_its_values_recur():
    rng, model = np.random.default_rng(0), lanol.NetForestRegressor(seed=1)
    user = rng.integers(0, 40, 800)
    X = pd.DataFrame({"order": [f"o{i}" for i in range(800)], "user": [f"u{i}" for i in user]})
    model.learn_many(X, user % 2 + rng.normal(0, 1.5, 800))
    assert model.feature_importances == {"user": 1.0, "order": 0.0}
