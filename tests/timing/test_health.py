"""What `health` reports, against figures worked out here, and when a model warns."""

import json

import numpy as np
import pandas as pd
import pytest
from river import linear_model

import river_lanol as lanol

REGRESSORS = {
    "forest": lambda: lanol.NetForestRegressor(seed=1),
    "net": lanol.LocallyAdaptiveRegressor,
    "aggregated": lambda: lanol.AggregatedRegressor([linear_model.LinearRegression()]),
    "combiner": lanol.combiners.BOA,
}
CLASSIFIERS = {
    "forest": lambda: lanol.NetForestClassifier(seed=1),
    "net": lanol.LocallyAdaptiveClassifier,
    "aggregated": lambda: lanol.AggregatedClassifier([linear_model.LogisticRegression()]),
}
every_regressor = pytest.mark.parametrize("make", REGRESSORS.values(), ids=REGRESSORS)
engines = pytest.mark.parametrize("make", list(REGRESSORS.values())[:2], ids=["forest", "net"])


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["main", "minor", "junk"])
    return X, (3 * X.main + X.minor).to_numpy() + rng.normal(size=n)


@every_regressor
def test_a_regressor_reports_its_answers_as_they_were_issued(make):
    (X, y), model = table(2000), make()
    assert model.health["loss"] is None
    said = model.predict_learn_many(X, y, delay=31).to_numpy()[1000:]
    health = json.loads(json.dumps(model.health, allow_nan=False))
    assert (health["rows_learned"], health["matched_share"]) == (2000, 1)
    assert (health["usual_delay"], health["notes_dropped"]) == (30, 0)
    assert health["loss"] == pytest.approx(np.sqrt(np.mean((said - y[1000:]) ** 2)))
    assert health["constant_loss"] == pytest.approx(y[1000:].std(), rel=0.01)
    assert health["mean_prediction"] == pytest.approx(said.mean())
    assert health["mean_target"] == pytest.approx(y[1000:].mean())


@pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_a_classifier_reports_its_log_loss_and_the_rate_of_one_class(make):
    (X, y), model = table(2000), make()
    said = model.predict_proba_learn_many(X, y > 3, delay=31)[True].to_numpy()[1000:]
    health, y = json.loads(json.dumps(model.health, allow_nan=False)), y[1000:] > 3
    assert (health["metric"], health["watched_class"]) == ("log loss", "True")
    assert health["loss"] == pytest.approx(-np.log(np.where(y, said, 1 - said)).mean())
    assert health["loss"] < health["constant_loss"] - 0.1
    assert health["mean_prediction"] == pytest.approx(said.mean())
    assert health["mean_target"] == pytest.approx(y.mean())


@pytest.mark.parametrize("name", ["forest", "net", "aggregated"])
def test_coverage_is_that_of_the_intervals_given_out(name):
    (X, y), model = table(2000), REGRESSORS[name]()
    model.mutate({"confidence_level": 0.6})
    said = model.predict_learn_many(X, y, delay=31, with_interval=True)
    covered = ((said.lower <= y) & (y <= said.upper))[1000:].mean()
    assert model.health["coverage"] == pytest.approx(covered, abs=0.003)


@engines
def test_it_reports_history_memory_dropped_notes_and_absent_features(make):
    (X, y), model = table(3000), make().clone({"max_size": 1})
    model.learn_many(X, y)
    health = model.health
    assert (health["is_history"], health["matched_share"]) == (True, 0)
    assert 0.1 < health["memory_used"] <= health["max_size"] == 1
    assert health["absent_features"] == []
    model.predict_many(X.drop(columns="junk"))
    health = model.health
    assert health["predictions_waiting"] + health["notes_dropped"] == 3000 > health["notes_dropped"]
    assert health["absent_features"] == ["junk"]


@engines
def test_features_that_were_asked_about_before_they_were_known_are_not_absent(make):
    (X, y), model = table(200), make()
    model.predict_many(X)
    model.learn_many(X, y)
    assert model.health["absent_features"] == []


def test_it_reports_a_rival_and_keeps_its_record_when_that_takes_over():
    (X, y), model = table(6000), REGRESSORS["forest"]()
    y[1000:] *= 1e-6
    model.predict_learn_many(X[:1200], y[:1200])
    assert model.health["follows_rival"] and model.health["last_takeover"] is None
    said = model.predict_learn_many(X[1200:], y[1200:]).to_numpy()
    health = model.health
    assert 1200 < health["last_takeover"] < health["rows_learned"] == 6000
    assert health["mean_prediction"] == pytest.approx(said[-1000:].mean())


@every_regressor
@pytest.mark.parametrize("batch", [1, 100])
def test_labels_that_stop_matching_log_one_warning(make, batch, caplog):
    (X, y), model = table(1500), make()
    rows, other = X.to_dict("records"), table(1500, seed=1)[0].to_dict("records")
    for start in range(0, 1500, batch):
        for x in rows[start : start + batch]:
            model.predict_one(x)
        for i in range(start, start + batch):
            model.learn_one(rows[i] if i < 300 else other[i], y[i])
    [record] = caplog.records
    assert record.name == "river_lanol" and "id=" in record.getMessage()


@engines
@pytest.mark.parametrize("as_frame", [False, True])
def test_renamed_columns_log_one_warning_even_if_the_model_is_frozen(make, as_frame, caplog):
    (X, y), model = table(600), make()
    model.learn_many(X, y)
    renamed = X.rename(columns={"main": "Main"})
    model.predict_many(renamed) if as_frame else list(
        map(model.predict_one, renamed.to_dict("records"))
    )
    [record] = caplog.records
    assert "'main'" in record.getMessage() and "renamed" in record.getMessage()


@every_regressor
def test_healthy_streams_history_and_frozen_models_log_nothing(make, caplog):
    (X, y), model = table(6000), make()
    for start in 0, 1500:  # history, with a test set after each part
        model.learn_many(X[start : start + 1500], y[start : start + 1500])
        model.predict_many(table(1500, seed=1)[0])
    model.predict_learn_many(X[3000:], y[3000:], delay=700)
    model.predict_many(X.drop(columns=["minor", "junk"]))
    assert not caplog.records
