"""What `members=` takes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from river import linear_model, naive_bayes, preprocessing, tree

import river_lanol as lanol
from river_lanol import experts, members
from tests.processes import run_python
from tests.scores import back_test, both_tasks, constant_loss, forest, live_loss, named, net, wavy


def drifting_shops(is_classifier):
    """Return rows of which every member can explain a part."""
    rng, n = np.random.default_rng(0), 1200
    a, shop, wave = rng.normal(size=n), rng.integers(4, size=n), np.sin(np.arange(n) / 40)
    y = np.exp(0.1 * (a + shop + 1.5 * wave))
    return {
        "a": a,
        "shop": named(shop),
        "day": pd.date_range("2024-01-01", periods=n),
    }, y > np.median(y) if is_classifier else y


@both_tasks
@pytest.mark.parametrize("member", [m for m in members.default() if m.name != "Dense"], ids=repr)
def test_each_member_learns_alone_or_is_refused_for_the_other_task(member, is_classifier):
    X, y = drifting_shops(is_classifier)
    if member.name in (("Series", "Groups") if is_classifier else ("NaiveBayes",)):
        with pytest.raises(ValueError, match=f"None of the members .*{member.name}"):
            forest(y, members=[member])
    else:
        model = forest(y, members=[member])
        assert live_loss(model, X, y, last=600) < 0.9 * constant_loss(y)
        assert list(model.weights) == [member.name]


@both_tasks
@pytest.mark.parametrize("left_out", members.default(), ids=repr)
def test_any_member_can_be_left_out_also_through_a_drift(left_out, is_classifier):
    X, y = wavy(3000, is_classifier)
    X.loc[1500:, "a"] *= -1
    rest = [each for each in members.default() if each.name != left_out.name]
    model = forest(y, members=rest)
    assert live_loss(model, X, y, 700) < 1.7 * live_loss(forest(y), X, y, 700)
    assert 1500 < model.health["last_drift"] < 3000


def test_the_default_list_is_the_default():
    X, y = wavy(300)
    listed = forest(y, members=members.default())
    assert back_test(listed, X, y).equals(back_test(forest(y), X, y))
    assert sum(listed.weights.values()) == pytest.approx(1, abs=1e-5)


@both_tasks
def test_a_single_net_is_a_compiled_member(is_classifier):
    X, y = wavy(1500, is_classifier)
    # With no KNN before it there is no vote to take, so the control has only the fits too.
    model, fits = (
        forest(y, members=[members.Linear(), net(y)]),
        experts.Logistic if is_classifier else experts.Linear,
    )
    assert live_loss(model, X, y) < 1.15 * live_loss(net(y).clone({"expert": fits()}), X, y)
    assert not model._engine.externals
    assert max(model.weights, key=model.weights.get) == type(net(y)).__name__


def test_a_trained_net_brings_what_it_has_learned_and_is_left_as_it_was():
    X, y = wavy(1300)
    trained = net(y)
    back_test(trained, X[:1000], y[:1000])
    before = pickle.dumps(trained)
    warm, cold = (
        live_loss(forest(y, members=[each]), X[1000:], y[1000:], last=280)
        for each in (trained, net(y))
    )
    assert warm < 0.8 * cold and pickle.dumps(trained) == before


@pytest.mark.parametrize(
    "external",
    [
        preprocessing.StandardScaler() | linear_model.LinearRegression(),
        tree.HoeffdingTreeRegressor(),
        naive_bayes.GaussianNB(),
    ],
    ids=str,
)
def test_a_river_model_or_pipeline_is_a_member(external):
    X, y = wavy(800, is_classifier=isinstance(external, naive_bayes.GaussianNB))
    model = forest(y, members=[members.Recent(), external])
    assert live_loss(model, X, y, last=400) < 0.8 * constant_loss(y)
    assert model.weights[str(external)] > 0.5
    restored = pickle.loads(pickle.dumps(model))
    assert back_test(restored, X[:50], y[:50]).equals(back_test(model, X[:50], y[:50]))


def test_members_of_one_kind_are_numbered_and_weighed_apart():
    X, y = wavy(1000)
    model = forest(y, members=[members.MLP(learning_rate=1e-6), members.MLP()])
    back_test(model, X, y)
    assert list(model.weights) == ["MLP", "MLP 2"] and model.weights["MLP 2"] > 0.8


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"members": []}, TypeError, "a list of 1 to 64"),
        ({"members": members.KNN()}, TypeError, "a list of 1 to 64"),
        ({"members": [members.KNN()] * 65}, TypeError, "a list of 1 to 64"),
        ({"members": [members.MLP(), "KNN"]}, TypeError, r"members\[1\] is 'KNN'"),
        ({"members": [members.KNN]}, TypeError, r"members\[0\].*such as members.KNN\(\)"),
        ({"members": [naive_bayes.GaussianNB()]}, TypeError, "a River regressor"),
        ({"members": [lanol.LocallyAdaptiveClassifier()]}, TypeError, "a River regressor"),
        ({"members": [members.Nets(expert=lanol.experts.Frequency())]}, TypeError, "needs Mean"),
        ({"members": [members.KNN()], "n_nets": 8}, ValueError, r"members.Nets\(n_nets\)"),
    ],
)
def test_a_bad_list_is_refused_with_the_reason(params, error, message):
    with pytest.raises(error, match=message):
        lanol.NetForestRegressor(**params)


@both_tasks
def test_a_chosen_list_is_cloned_pickled_and_saved(is_classifier, tmp_path):
    X, y = wavy(600, is_classifier)
    listed = [members.Linear([1e-4]), members.Nets(2), members.KNN(sharpness=2), net(y)]
    model = forest(y, members=listed)
    first = back_test(model, X[:400], y[:400])
    assert back_test(model.clone(), X[:400], y[:400]).equals(first)
    lanol.save(model, tmp_path / "model")
    copies = pickle.loads(pickle.dumps(model)), lanol.load(tmp_path / "model")
    expected = back_test(model, X[400:], y[400:])
    for copy in copies:
        assert back_test(copy, X[400:], y[400:]).equals(expected)


def test_a_river_member_is_refused_by_save_with_its_name(tmp_path):
    model = lanol.NetForestRegressor(members=[linear_model.PARegressor()])
    with pytest.raises(TypeError, match="PARegressor"):
        lanol.save(model, tmp_path / "model")


ONE_MEMBER = """
import river_lanol as lanol
from river_lanol._runtime import compiling

lanol.NetForestClassifier(members=[lanol.members.Recent()]).learn_one({"a": 1.0}, True)
print(*{code.__wrapped__.__module__ for code in compiling._kept_alive})
"""


def test_a_new_process_loads_the_code_of_no_member_that_is_not_in_use():
    loaded = {name for name in run_python(ONE_MEMBER).split() if ".members." in name}
    assert loaded == {"river_lanol.members._recent"}
