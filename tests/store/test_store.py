"""The store of rows: what it gives back, how it searches, and what it drops."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import river_lanol as lanol
from river_lanol import members
from river_lanol._explain import examples
from river_lanol._net.knn.neighbours import AGES
from river_lanol._store.growth import FREE
from tests.naive import neighbours

ORDERS = ("shuffled", "sorted", "duplicates", "categories", "growing spread")


def knn(kind=lanol.NetForestRegressor, **arguments):
    return kind(members=[members.KNN()], seed=1, **arguments)


def table(order, n, rng):
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    if order == "duplicates":
        X = X.round()
    y = np.sin(2 * X).sum(axis=1).to_numpy()
    if order == "categories":
        codes = rng.integers(40, size=n)
        X, y = X.assign(c=[f"k{code}" for code in codes]), y + np.sin(codes)
    if order == "growing spread":
        X["a"] *= np.geomspace(1, 100, n)
    rows = np.argsort(X.a[: n - 200]) if order == "sorted" else np.arange(n - 200)
    return X.iloc[rows], y[rows], X[n - 200 :]


@pytest.mark.parametrize("order", ORDERS)
def test_the_search_finds_what_brute_force_does_and_the_net_stays_shallow(order):
    X, y, asked = table(order, 20_200, np.random.default_rng(0))
    (model := knn()).learn_many(X, y)
    s, inputs = model._engine.parts["member KNN"], model._engine.inputs
    both = pd.concat([X, asked])
    if order == "categories":
        both["c"] = pd.factorize(both.c)[0] * 10.0
    z = both.to_numpy() * np.where(inputs.is_category[1:4], 1.0, inputs.inverse[1:4])
    has_nearest, shares = [], []
    for x, point in zip(asked.to_dict("records"), z[len(X) :]):
        model.predict_one(x)
        distances = neighbours.distances(z[: len(X)], point, s.store.weights[1:4], 0.0)
        found = np.sort(distances[len(X) - 1 - s.found[AGES, : s.n_found].astype(int)])
        best = np.sort(distances)[:10] + 2e-3  # codes are rounded
        has_nearest.append(found[0] <= best[0])
        shares.append(np.mean(found[:10] <= best[-1]))
    assert np.mean(has_nearest) > 0.95 and np.mean(shares) > 0.92
    assert s.store.n_rows == len(X) and s.store.level[s.store.root] <= 3
    s.store.verify()


numbers = st.floats(-1e12, 1e12) | st.integers(-(2**50), 2**50) | st.integers(-9000, 9000)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(st.integers(0, 40), numbers), min_size=1, max_size=30))
def test_rows_come_back_as_they_came(rows):
    model = knn()
    for i, x in enumerate(rows):
        model.learn_one(x, float(i % 2))
    slots = model._engine.vocabulary.slots
    for x, back in zip(rows, examples.stored(model._engine, np.arange(len(rows))).rows):
        assert back == pytest.approx({slots[k]: v for k, v in x.items()}, rel=2e-6, abs=1e-300)
        assert all(back[slots[k]] == v for k, v in x.items() if isinstance(v, int))


def test_a_row_may_skip_more_slots_than_one_cell_counts():
    model = knn()
    model.learn_one(dict.fromkeys(range(20_000), 1.0), 0.0)
    last = max(model._engine.vocabulary.slots, key=model._engine.vocabulary.slots.get)
    model.learn_one({last: 7.0}, 1.0)
    assert examples.stored(model._engine, np.array([1])).rows == [{20_000: 7.0}]


def test_a_slot_that_changes_hands_leaves_no_value_in_older_rows():
    model = knn(max_size=0.5)
    for i in range(3000):
        model.learn_one({f"word {i}": float(i), "a": i % 7}, float(i % 7))
    engine, store = model._engine, model._engine.parts["store"]
    names = {slot: name for name, slot in engine.vocabulary.slots.items()}
    rows = examples.stored(engine, np.arange(store.n_rows)).rows
    words = [(names[slot], value) for row in rows for slot, value in row.items()]
    assert sum(name != "a" for name, _ in words) > 50
    assert all(name in ("a", f"word {value:.0f}") for name, value in words)


def checkered(n, rng):
    """Fine detail on the left half, and one class on the right."""
    X = pd.DataFrame(rng.random((n, 2)), columns=["a", "b"])
    return X, ((X.a < 0.5) & (np.sin(150 * X.a) * np.sin(150 * X.b) > 0)).to_numpy()


def test_a_full_store_keeps_the_rows_that_teach_and_resumes_bit_for_bit():
    X, y = checkered(90_000, np.random.default_rng(0))
    model = knn(lanol.NetForestClassifier, max_size=1)
    model.predict_learn_many(X[:70_000], y[:70_000])
    twin = pickle.loads(pickle.dumps(model))
    said = [each.predict_proba_learn_many(X[70_000:], y[70_000:]) for each in (model, twin)]
    assert said[0].equals(said[1])
    store = model._engine.parts["store"]
    store.verify()
    with pytest.raises(ValueError, match="stored rows"):
        type(store).load(store.save() | {"last_freed": store.root, "n_free": store.n_free or 1})
    leaves = np.flatnonzero(store.level[: store.n_balls] == 0)
    held = np.concatenate([store.children[leaf, : store.count[leaf]] for leaf in leaves])
    assert sorted(held) == list(range(store.n_rows)) and FREE in store.level
    times = store.row_times[: store.n_rows]
    assert 4000 < len(times) < 15_000 and np.mean(X.a[times] < 0.5) > 0.8
    assert np.mean(times < 45_000) > 0.25 and np.isin(range(89_900, 90_000), times).all()
    assert model._raw_memory_usage < 2**20


def test_more_room_buys_accuracy():
    (X, y), errors = checkered(100_000, np.random.default_rng(0)), []
    for max_size in 0.5, 2, 16:
        model = lanol.NetForestClassifier(max_size=max_size, seed=1)
        model.learn_many(X[:95_000], y[:95_000])
        errors.append(np.mean(model.predict_many(X[95_000:]) != y[95_000:]))
    assert errors[2] < 0.9 * errors[1] < 0.7 * errors[0] and errors[2] < 0.05


@pytest.mark.parametrize("max_size", [1, 1.09])
def test_a_full_store_makes_room_for_new_features(max_size):
    rng, model = np.random.default_rng(0), knn(max_size=max_size)
    X = pd.DataFrame(rng.random((30_000, 22)))
    y = np.sin(9 * X[0]) + X[1]
    model.predict_learn_many(X.iloc[:29_000, :2], y[:29_000])
    before = model._engine.parts["store"].n_rows
    said = model.predict_learn_many(X[29_000:], y[29_000:])
    store = model._engine.parts["store"]
    store.verify()
    assert before / 10 < store.n_placed == store.n_rows < before
    assert np.std(said - y[29_000:]) < 0.3 and model._raw_memory_usage < max_size * 2**20


def test_old_rows_yield_to_new_ones_that_contradict_them():
    X = pd.DataFrame(np.random.default_rng(0).random((103_000, 2)))
    y = np.sin(6 * X[0] + 3 * X[1]) * np.where(X.index < 100_000, 1, -1)
    assert np.std((knn().predict_learn_many(X, y) - y)[-1000:]) < 0.1


@pytest.mark.parametrize("field", ["children", "parent", "count", "stamps", "row_ends"])
def test_a_damaged_net_is_refused(field):
    X, y, _ = table("shuffled", 1200, np.random.default_rng(0))
    (model := knn()).learn_many(X, y)
    store = model._engine.parts["store"]
    saved = store.save()
    saved[field].flat[0] = 5 if field == "parent" else 200 if field == "count" else 2**20
    with pytest.raises(ValueError, match="stored rows"):
        type(store).load(saved)
