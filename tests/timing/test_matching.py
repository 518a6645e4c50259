"""Which note a label takes when there is no id, and labels that come early without any note."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import river_lanol as lanol

both = pytest.mark.parametrize("make", [lanol.LocallyAdaptiveRegressor, lanol.combiners.MLPoly])


@both
@pytest.mark.parametrize("distinct", [2, 10, 300])
@pytest.mark.parametrize(("share", "delay"), [(0.2, 0), (0.5, 0), (1.0, 200)])
def test_repeated_rows_show_the_delay_that_is_there(make, distinct, share, delay):
    rng, model, n = np.random.default_rng(0), make(), 12_000
    rows = [{"a": float(k)} for k in rng.integers(distinct, size=n)]
    for i, is_labelled in enumerate(rng.random(n) < share):
        model.predict_one(rows[i])
        if is_labelled and i >= delay:
            model.learn_one(rows[i - delay], 1.0)
    assert model.health["usual_delay"] == pytest.approx(delay, abs=25 if distinct == 2 else 6)


@both
def test_a_late_few_of_many_repeated_rows_are_found_in_turn(make):
    rng, model, n = np.random.default_rng(0), make(), 12_000
    rows = [{"a": float(k)} for k in rng.integers(20, size=n)]
    for i, is_labelled in enumerate(rng.random(n) < 0.3):
        model.predict_one(rows[i])
        if is_labelled and i >= 300:
            model.learn_one(rows[i - 300], 1.0)
    assert model.health["usual_delay"] == pytest.approx(0.3 * 300, rel=0.15)


@both
@pytest.mark.parametrize("change", [lambda v: round(v, 2), lambda v: float(np.float32(v))])
def test_rounded_rows_are_found_in_any_order(make, change):
    rng, model, n = np.random.default_rng(0), make(), 3000
    X = pd.DataFrame(rng.normal(20, 5, (n, 4)), columns=list("abcd"))
    model.predict_many(X)
    order = rng.permutation(n)[:1500]
    model.learn_many(X.iloc[order].map(change), X.a.iloc[order])
    assert model.health["matched_share"] > 0.95


def claims(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"at": pd.date_range("2023-03-01", periods=n, freq="10min")})
    X["risk"] = rng.normal(size=n)
    return X, rng.random(n) < 1 / (1 + np.exp(2 - X.risk.to_numpy()))


@pytest.mark.parametrize("unit", ["10min", "D"])
def test_a_date_shows_that_a_label_came_early_while_only_copies_serve(unit):
    (X, y), model, said = claims(14_000), lanol.NetForestClassifier(seed=1), []
    X["at"] = X["at"].dt.floor(unit)
    due = np.arange(len(y)) + np.where(y, 100, 2000)
    for start in range(0, len(y), 1000):
        said += (
            copy.deepcopy(model).predict_proba_many(X[start:][:1000]).get(True, [0] * 1000)[:],
        )
        rows = np.flatnonzero((start <= due) & (due < start + 1000))
        rows = rows[np.argsort(due[rows], kind="stable")]
        model.learn_many(X.iloc[rows], y[rows])
    assert np.mean(said[6:]) == pytest.approx(y.mean(), rel=0.3)  # unchecked, it is six times that
    health = model.health
    assert health["labels_held_back"] == pytest.approx(1900 * y.mean(), rel=0.2)
    assert health["rows_learned"] + health["labels_held_back"] == np.sum(due < len(y))


def test_early_labels_are_learned_in_the_exact_order_of_their_rows():
    (X, y), model = claims(6000), lanol.NetForestClassifier(seed=1)
    model.predict_learn_many(X, y, delay=lambda x, is_early: 20 if is_early else 500)
    store = model._engine.parts["store"]
    learned = np.array(model._engine.labels)[store.row_targets[: store.n_rows].astype(int)]
    assert y[2000:5000].tobytes() in learned.tobytes()


def test_the_first_early_class_is_learned_again_alike_in_frames_rows_and_after_saves():
    X, y = claims(2500)
    order = np.argsort(np.arange(len(y)) + np.where(y, 0, 1000), kind="stable")[:1000]
    one, many = lanol.NetForestClassifier(seed=1), lanol.NetForestClassifier(seed=1)
    many.learn_many(X.iloc[order], y[order])
    n_learned = []
    for t, (x, label) in enumerate(zip(X.iloc[order].to_dict("records"), y[order].tolist())):
        one = pickle.loads(pickle.dumps(one)) if t % 150 == 0 else one
        one.learn_one(x, label)
        n_learned.append(one.summary["n_rows"])
    assert (np.diff(n_learned) < -100).sum() == 1
    assert one.predict_proba_many(X[:50]).equals(many.predict_proba_many(X[:50]))


@pytest.mark.parametrize("order", ["by time", "shuffled", "by class", "by class, rare last"])
def test_a_table_whose_classes_differ_in_date_is_all_learned(order):
    X, y = claims(3000)
    y &= np.arange(3000) > 2300
    rows = {
        "by time": np.arange(3000),
        "shuffled": np.random.default_rng(0).permutation(3000),
        "by class": np.argsort(~y, kind="stable"),
        "by class, rare last": np.argsort(y, kind="stable"),
    }[order]
    (model := lanol.NetForestClassifier(seed=1)).learn_many(X.iloc[rows], y[rows])
    assert model.health["rows_learned"] == 3000
