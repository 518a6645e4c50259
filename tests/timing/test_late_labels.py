"""Advice is judged as it was given, however late and by whatever way its label comes."""

import datetime as dt
import pickle
import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from river import evaluate, metrics, preprocessing, stream

import river_lanol as lanol
from river_lanol._ensemble.capacity import MIB
from tests.scores import back_test, both_tasks, forest, forest_and_net, live_loss, loss, net, wavy

N, DELAY = 4000, 100


def spells(n_rows=N):
    """Return a law under noise that lasts about 10 rows, and the error of knowing only the law.

    The last label tells much of the next, and nothing of one 100 rows on.
    """
    rng = np.random.default_rng(0)
    noise = np.convolve(rng.normal(size=n_rows), 0.9 ** np.arange(60))[:n_rows] * 0.44
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    return X, X.a.to_numpy() + noise, noise[n_rows // 2 :].std()


def rows_of(X, y):
    return list(zip(X.to_dict("records"), y.tolist()))


@forest_and_net
def test_the_last_labels_are_used_when_they_are_prompt(make):
    X, y, floor = spells()
    assert live_loss(make(y), X, y, N // 2) < 0.9 * floor


@forest_and_net
@pytest.mark.parametrize("is_scaled", [False, True], ids=["bare", "behind a scaler"])
@pytest.mark.parametrize("is_random", [False, True], ids=["fixed", "random"])
def test_they_are_not_trusted_when_they_are_late(make, is_scaled, is_random):
    X, y, floor = spells()
    model, rng = make(y), random.Random(0)
    steps = evaluate.iter_progressive_val_score(
        rows_of(X, y),
        preprocessing.StandardScaler() | model if is_scaled else model,
        metrics.MSE(),
        delay=(lambda x, y: rng.randint(DELAY - 10, DELAY + 10)) if is_random else DELAY,
        step=N // 2,
    )
    halfway, whole = (step["MSE"].get() for step in steps)
    assert np.sqrt(2 * whole - halfway) < 1.1 * floor


@forest_and_net
@pytest.mark.parametrize("is_pickled", [False, True], ids=["running", "pickled each night"])
def test_a_day_s_predictions_are_judged_by_the_nightly_batch(make, is_pickled):
    X, y, floor = spells()
    model, answers = make(y), []
    for day in np.split(np.arange(N), 20):
        answers.append(model.predict_many(X.iloc[day]))
        model = pickle.loads(pickle.dumps(model)) if is_pickled else model
        model.learn_many(X.iloc[day], y[day])
    assert loss(pd.concat(answers), y, N // 2) < 1.1 * floor
    assert not model._engine.board.timing.is_history and model._engine.board.timing.usual_delay > 50


@pytest.mark.parametrize(("make", "allowed"), [(forest, 1.03), (net, 1.12)], ids=["forest", "net"])
@pytest.mark.parametrize("delay", [10, 100, 1000])
def test_with_nothing_to_learn_it_keeps_up_with_the_running_mean(make, allowed, delay):
    X, y, _ = spells(8000)
    y = y - X.a.to_numpy()
    means = pd.Series(y).expanding().mean().shift(delay, fill_value=0.0)
    assert live_loss(make(y), X, y, 5000, delay=delay) < allowed * loss(means, y, 5000)


@forest_and_net
@both_tasks
@pytest.mark.parametrize(
    "timing",
    [
        {"delay": 30},
        {"delay": "wait", "moment": "second"},
        {"delay": dt.timedelta(minutes=5), "moment": "at"},
        {"delay": lambda x, y: 5 if y > 0.5 else 50},
    ],
    ids=["rows", "columns", "dates", "by label"],
)
def test_a_back_test_equals_rivers_loop(make, is_classifier, timing):
    X, y = wavy(400, is_classifier)
    rng = np.random.default_rng(0)
    X["second"], X["wait"] = rng.integers(0, 20, 400).cumsum(), rng.integers(1, 600, 400)
    X["at"] = pd.to_datetime(X.second, unit="s")
    looped, batched, expected = make(y), make(y), {}
    ask = looped.predict_proba_one if is_classifier else looped.predict_one
    for row, x, label in stream.simulate_qa(rows_of(X, y), timing.get("moment"), timing["delay"]):
        if label is None:
            expected[row] = ask(x)
        else:
            looped.learn_one(x, label)
    answers = back_test(batched, X, y, **timing)
    table = pd.DataFrame(list(expected.values())).fillna(0.0)
    assert np.array_equal(answers.to_numpy().reshape(table.shape), table.to_numpy())
    assert batched.predict_many(X).equals(looped.predict_many(X))


@forest_and_net
@both_tasks
def test_serving_changes_no_answer_and_keeps_memory_flat(make, is_classifier):
    X, y = wavy(1000, is_classifier)
    model, unlabelled = make(y).clone({"max_size": 1}), wavy(20_000, seed=1)[0]
    back_test(model, X, y)
    ask = model.predict_proba_many if is_classifier else model.predict_many
    before, ledger = ask(X), model._engine.parts["ledger"]
    ask(unlabelled)
    size = len(pickle.dumps(model))
    tracemalloc.start()
    for shift in (0.1, 0.2):
        ask(unlabelled + shift)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert ledger.n_opened > 10 * ledger.n_notes
    assert len(pickle.dumps(model)) < min(size + 100, MIB) and kept < 100_000
    assert ask(X).equals(before)


def test_a_class_whose_labels_come_early_is_not_taken_for_the_rule():
    rng, n = np.random.default_rng(0), 12_000
    X = pd.DataFrame({"risk": rng.random(n), "serial": np.arange(n)})
    y = rng.random(n) < 0.1 * X.risk.to_numpy()
    shares = back_test(forest(y), X, y, delay=lambda x, is_fraud: 50 if is_fraud else 1000)
    assert shares[True][-5000:].mean() == pytest.approx(y.mean(), rel=0.1)


def test_when_new_features_take_the_ledger_s_room_it_keeps_the_newest_notes():
    model = lanol.NetForestRegressor(max_size=1, seed=1)
    model.learn_one({"a": 0.0}, 0.0)
    for i in range(2000):
        model.predict_one({"a": i + 1.0})
    ledger = model._engine.parts["ledger"]
    serials = sorted(ledger.serials[: ledger.n_notes])
    model.learn_one({f"new {i}": 1.0 for i in range(30)}, 1.0)
    assert ledger.n_notes < len(serials)
    assert sorted(ledger.serials[: ledger.n_notes]) == serials[-ledger.n_notes :]
    model = pickle.loads(pickle.dumps(model))
    model.learn_one({"a": 2000.0}, 1.0)
    assert model._engine.parts["ledger"].n_vacant == 1
