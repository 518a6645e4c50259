"""An id decides which prediction a label belongs to."""

import pickle

import numpy as np
import pandas as pd
import pytest
from river import ensemble, evaluate, metrics, naive_bayes, preprocessing

import river_lanol as lanol
from tests.aggregation.members import Reads, Repeats

N, DELAY = 600, 40
MODELS = {
    "forest": lambda: lanol.NetForestRegressor(seed=1),
    "net": lanol.LocallyAdaptiveRegressor,
    "hosting": lambda: lanol.NetForestRegressor(
        members=[lanol.members.Linear(), Repeats()], seed=1
    ),
    "aggregated": lambda: lanol.AggregatedRegressor([Repeats(), Reads("a")]),
    "combiner": lanol.combiners.MLPoly,
    "stacker": lanol.combiners.Stacker,
    "forest classifier": lambda: lanol.NetForestClassifier(seed=1),
    "net classifier": lanol.LocallyAdaptiveClassifier,
    "aggregated classifier": lambda: lanol.AggregatedClassifier([lanol.experts.Frequency()]),
}
every_model = pytest.mark.parametrize("name", MODELS)


def stream(name):
    rng = np.random.default_rng(0)
    y = np.convolve(rng.normal(size=N), 0.9 ** np.arange(60))[:N]
    X = pd.DataFrame({"a": y + rng.normal(0, 1, N), "b": y + rng.normal(0, 2, N)})
    return X, y > 0 if "classifier" in name else y


def serve(model, X, y, back=dict, id_of=str):
    rows, answers = X.to_dict("records"), []
    for i, x in enumerate(rows):
        answers.append(model.predict_one(x, id=id_of(i)))
        if (late := i - DELAY) >= 0:
            model.learn_one(back(rows[late]), y[late].item(), id=id_of(late))
    return answers


@every_model
@pytest.mark.parametrize("id_of", [str, np.int64, lambda i: -(10**30) * i], ids=range(3))
def test_ids_give_the_answers_that_identical_rows_give(name, id_of):
    X, y = stream(name)
    by_features = serve(MODELS[name](), X, y, id_of=lambda i: None)
    assert serve(MODELS[name](), X, y, id_of=id_of) == by_features


@every_model
def test_an_id_finds_a_row_that_has_changed_past_recognition(name):
    serve(model := MODELS[name](), *stream(name), back=lambda x: {"a": float(round(x["a"]))})
    assert model.health["matched_share"] == 1
    assert model.health["predictions_waiting"] == DELAY
    assert model.health["usual_delay"] == pytest.approx(DELAY, abs=2)


@pytest.mark.parametrize("name", ["combiner", "stacker"])
def test_a_combiner_learns_from_the_forecasts_that_were_given_under_the_id(name):
    X, y = stream(name)
    assert serve(MODELS[name](), X, y, back=lambda x: {}) == serve(MODELS[name](), X, y)


@every_model
def test_frames_equal_the_row_loop_across_a_save(name):
    X, y = stream(name)
    one, many, ids = MODELS[name](), MODELS[name](), pd.Series([f"row {i}" for i in range(N)])
    for day in np.split(np.arange(N), 6):
        rows, back = X.iloc[day].to_dict("records"), day[::-1]
        expected = [one.predict_one(x, id=id) for x, id in zip(rows, ids[day])]
        assert many.predict_many(X.iloc[day], ids=ids[day]).tolist() == expected
        for i in back:
            one.learn_one(X.iloc[i].round().to_dict(), y[i].item(), id=ids[i])
        many = pickle.loads(pickle.dumps(many))
        many.learn_many(X.iloc[back].round(), y[back], ids=ids[back])
    assert (many.health["matched_share"], many.health["predictions_waiting"]) == (1, 0)


@every_model
def test_ids_pass_through_rivers_rows_and_a_pipeline(name):
    X, y = stream(name)
    rows = [(x, t, {"id": i}) for i, (x, t) in enumerate(zip(X.to_dict("records"), y.tolist()))]
    pipeline = preprocessing.StandardScaler() | (model := MODELS[name]())
    metric = metrics.Accuracy() if "classifier" in name else metrics.MAE()
    evaluate.progressive_val_score(rows, pipeline, metric, delay=200)
    assert model.health["matched_share"] == 1


@every_model
def test_an_id_that_is_used_again_harms_nothing(name):
    X, y = stream(name)
    assert serve(MODELS[name](), X, y, id_of=lambda i: i % 7) == serve(MODELS[name](), X, y)


@every_model
def test_a_retry_leaves_no_note_and_an_unknown_id_takes_none(name):
    model, y = MODELS[name](), stream(name)[1][0].item()
    for id in "first", "second", "first":
        model.predict_one({"a": 1.0}, id=id)
    model.learn_one({"a": 1.0}, y, id="first")
    for id in "first", "unknown":
        model.learn_one({"a": 1.0}, y, id=id)
    assert (model.health["rows_learned"], model.health["predictions_waiting"]) == (3, 1)


@every_model
def test_a_bad_id_is_refused_and_nothing_is_learned(name):
    model, (X, y) = MODELS[name](), stream(name)
    with pytest.raises(TypeError, match="text or a whole number"):
        model.learn_one({"a": 1.0}, y[0].item(), id=1.5)
    with pytest.raises(TypeError, match="Row 1"):
        model.learn_many(X[:2], y[:2], ids=[1, (2,)])
    with pytest.raises(ValueError, match="ids has 1"):
        model.predict_many(X[:2], ids=[1])
    assert model.health["rows_learned"] == 0


def test_an_ensemble_passes_an_id_only_to_members_that_name_it():
    bagging = ensemble.BaggingClassifier(naive_bayes.GaussianNB(), 2, seed=1)
    forest = MODELS["forest classifier"]()
    model = lanol.AggregatedClassifier([bagging, preprocessing.StandardScaler() | forest])
    serve(model, *stream("classifier"), back=lambda x: {"a": float(round(x["a"]))})
    assert forest.health["matched_share"] == 1


def test_a_combiner_s_ids_survive_a_file(tmp_path):
    (model := MODELS["combiner"]()).predict_one({"low": 1.0, "high": 5.0}, id="a")
    lanol.save(model, tmp_path / "mix")
    (model := lanol.load(tmp_path / "mix")).learn_one({}, 1.0, id="a")
    assert model.weights == {"low": 1, "high": 0}


def test_quantiles_are_noted_under_their_ids():
    model, (X, y) = MODELS["forest"](), stream("forest")
    model.predict_quantiles_one({"a": 1.0}, [0.1], id=0)
    model.predict_quantiles_many(X[1:5], [0.1], ids=range(1, 5))
    model.learn_many(X[5:10], y[:5], ids=range(5))
    assert model.health["matched_share"] == 1
