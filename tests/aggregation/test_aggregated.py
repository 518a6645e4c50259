import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import base, checks, datasets, linear_model, naive_bayes, preprocessing, tree

from river_lanol import AggregatedClassifier, AggregatedRegressor, combiners
from tests.combiners.cases import noisy, run


class Reads(base.Regressor):
    """Predicts one of the features, and notes the weights that it is given."""

    def __init__(self, key):
        self.key, self.seen = key, []

    def learn_one(self, x, y, w=1.0):
        self.seen.append(w)

    def predict_one(self, x):
        return x.get(self.key)


class Says(base.Classifier):
    """Gives one of the features as its probabilities, and takes no weights."""

    _multiclass = True

    def __init__(self, key):
        self.key = key

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        return x.get(self.key, {})


def example(kind):
    params = next(kind._unit_test_params())
    data = datasets.TrumpApproval() if kind is AggregatedRegressor else datasets.Phishing()
    return kind(**params), list(data.take(120))


both = pytest.mark.parametrize("kind", [AggregatedRegressor, AggregatedClassifier])


@both
def test_river_conventions(kind):
    for params in kind._unit_test_params():
        checks.check_estimator(kind(**params))


@pytest.mark.parametrize("combiner", [None, combiners.Hedge(eta=0.1), combiners.Ridge()])
def test_the_regressor_is_its_combiner_over_the_members(combiner):
    rows = noisy(100, asleep=0.3)
    alone = (combiner or combiners.MLPoly()).clone()
    model = AggregatedRegressor([Reads(key) for key in "abc"], combiner)
    assert np.array_equal(run(model, rows), run(alone, rows))
    assert model.weights == {i: alone.weights[key] for i, key in enumerate("abc")}
    assert combiner is None or combiner.weights == {}


def test_a_member_that_diverges_sleeps():
    model = AggregatedRegressor([Reads("a"), Reads("b")])
    model.learn_one({"a": np.inf, "b": 2.0}, 5.0)
    assert model.predict_one({"a": -np.inf, "b": 3.0}) == 3.0
    assert model.predict_one({"a": np.nan}) == 5.0


def test_a_timid_member_that_is_right_outvotes_a_confident_one():
    rng, right = np.random.default_rng(0), []
    model = AggregatedClassifier([Says("timid"), Says("bold")])
    for y in rng.integers(2, size=400).tolist():
        guess = y if rng.random() < 0.75 else 1 - y
        x = {"timid": {y: 0.6, 1 - y: 0.4}, "bold": {guess: 0.8, 1 - guess: 0.2}}
        right.append(model.predict_one(x) == y)
        model.learn_one(x, y)
    assert np.mean(right[100:]) > 0.98


def test_probabilities_name_every_class_and_fall_back_on_frequencies():
    model = AggregatedClassifier([Says("a"), Says("b")], combiners.BOA(priors={0: 3}), (1,))
    assert (model.predict_proba_one({}), model.predict_one({})) == ({}, None)
    for y in "x", 2, "x", "x":
        model.learn_one({}, y)
    assert model.predict_proba_one({"a": {"x": np.nan}, "b": {2: 0.0}}) == {"x": 0.75, 2: 0.25}
    mixed = model.predict_proba_one({"a": {"x": 0.2}, "b": {"new": 1.0}})
    assert mixed == {"x": 0.75, 2: 0.0, "new": 0.25}


def test_a_binary_ensemble_always_names_both_classes():
    model = AggregatedClassifier([linear_model.ALMAClassifier(), naive_bayes.GaussianNB()])
    assert set(model.predict_proba_one({"a": 1.0})) == {False, True}


def test_weights_reach_members_inside_pipelines_or_are_refused():
    member = Reads("a")
    model = AggregatedRegressor([preprocessing.StandardScaler() | member])
    for w in 2, 0, 1:
        model.learn_one({"a": 1.0}, 1.0, w=w)
    assert member.seen == [2, 1]
    model = AggregatedClassifier([tree.HoeffdingTreeClassifier(), Says("b")])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"models\[1\]"):
        model.learn_one({"a": 1.0}, True, w=2)
    with pytest.raises(ValueError, match=r"models\[1\]"):
        model.learn_many(pd.DataFrame({"a": [1.0, 2.0]}), [True, False], [1, 2])
    assert pickle.dumps(model) == before


@both
def test_a_bad_target_changes_nothing(kind):
    model, [(x, y), *_] = example(kind)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="target"):
        model.learn_one(x, None)
    with pytest.raises(ValueError, match="Row 1"):
        model.learn_many(pd.DataFrame([x, x]), [y, None])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "build",
    [
        lambda: AggregatedRegressor([]),
        lambda: AggregatedRegressor(Reads("a")),
        lambda: AggregatedRegressor([Says("a")]),
        lambda: AggregatedRegressor([Reads("a")] * 2),
        lambda: AggregatedRegressor([Reads("a")], "BOA"),
        lambda: AggregatedRegressor([Reads("a")], combiners.BOA(priors={"a": 2})),
        lambda: AggregatedClassifier([Says("a")], combiners.Ridge()),
        lambda: AggregatedClassifier([Says("a")], powers=(0,)),
    ],
)
def test_bad_arguments_are_refused_at_construction(build):
    with pytest.raises((TypeError, ValueError)):
        build()


@both
def test_a_clone_starts_anew_and_a_copy_resumes(kind):
    model, rows = example(kind)
    first = run(model, rows[:60])
    assert np.array_equal(run(model.clone(), rows[:60]), first)
    twins = pickle.loads(pickle.dumps(model)), copy.deepcopy(model), model.clone({}, True)
    expected = run(model, rows[60:])
    for twin in twins:
        assert np.array_equal(run(twin, rows[60:]), expected)
        assert twin.weights == model.weights


@both
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_batches_equal_the_row_loop(kind, library):
    one, rows = example(kind)
    many, X = one.clone(), library([x for x, _ in rows])
    assert np.array_equal(many.predict_learn_many(X, [y for _, y in rows]), run(one, rows))
    assert many.weights == one.weights
    assert list(many.predict_many(X)) == [one.predict_one(x) for x, _ in rows]


def test_a_back_test_gives_a_column_for_each_class():
    model = AggregatedClassifier([naive_bayes.GaussianNB()])
    X = pd.DataFrame({"a": [1.0, None, 3.0]}, index=[4, 5, 6])
    table = model.predict_proba_learn_many(X, ["x", "y", "z"])
    assert (list(table.columns), list(table.index)) == (["x", "y", "z"], [4, 5, 6])
    assert table.sum(axis=1).tolist() == [0, 1, 1]


@both
def test_threads_may_predict_and_save_while_one_learns(kind):
    model, rows = example(kind)
    expected = run(model.clone(), rows)
    with ThreadPoolExecutor(2) as pool:
        copies = pool.map(lambda row: (model.predict_one(row[0]), pickle.dumps(model)), rows)
        assert np.array_equal(run(model, rows), expected)
        assert len(list(copies)) == len(rows)


def test_debug_one_names_the_members():
    model = AggregatedClassifier([Says("a"), Says("b")], powers=(1,))
    lines = model.debug_one({"a": {"x": 0.75, "y": 0.25}}, decimals=2).splitlines()
    assert lines[0] == "Probability of 'x'"
    assert lines[2].split() == ["0:", "Says", "^1", "0.75", "1.00", "0.75"]
    assert lines[3].split() == ["1:", "Says", "^1", "asleep"]
