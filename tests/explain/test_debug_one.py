import datetime
import math
import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from river import base, linear_model, naive_bayes, preprocessing

import river_lanol as lanol

REGRESSORS = {
    "default": lanol.LocallyAdaptiveRegressor,
    "linear": lambda: lanol.LocallyAdaptiveRegressor(expert=lanol.experts.Linear()),
    "river": lambda: lanol.LocallyAdaptiveRegressor(
        lanol.HierarchicalNet(depth=3), linear_model.LinearRegression(), lanol.combiners.MLPoly()
    ),
    "preset": lambda: lanol.presets.local_lipschitz((1, 4, 16), dim=2),
    "forest": lambda: lanol.NetForestRegressor(seed=1),
}
CLASSIFIERS = {
    "default classifier": lanol.LocallyAdaptiveClassifier,
    "river classifier": lambda: lanol.LocallyAdaptiveClassifier(
        lanol.HierarchicalNet(depth=3), naive_bayes.GaussianNB()
    ),
    "local loss": lambda: lanol.presets.local_loss((0.2, 1), 4, dim=2),
}
ALL = REGRESSORS | CLASSIFIERS
ALL |= {"forest classifier": lambda: lanol.NetForestClassifier(seed=1)}
ALL |= {"net": lanol.HierarchicalNet}


def rows(n, seed=0):
    rng = random.Random(seed)
    for _ in range(n):
        x = {"a": rng.random(), "b": rng.random()}
        yield x, 0.7 * x["a"] ** 2 + 0.3 * rng.random()


def trained(model, n=300):
    for x, y in rows(n):
        model.learn_one(x, y > 0.4 if isinstance(model, base.Classifier) else y)
    return model


def column(report, header):
    """Return the cells of a right-aligned column, in the report's last table."""
    lines = report.rpartition("\n\n")[2].splitlines()
    top = next(i for i, line in enumerate(lines) if header in line)
    end = lines[top].index(header) + len(header)
    body = [line for line in lines[top + 1 :] if not line.startswith(("Prediction", "Log odds"))]
    return [line[:end].split()[-1] for line in body if line[end - 1 : end].strip()]


def total(report, header):
    return sum(float(cell.rstrip("%")) for cell in column(report, header))


def test_the_worked_case_is_explained_ball_by_ball():
    model = lanol.presets.local_lipschitz((1, 4), dim=1)
    for x, y in [(0, 1), (0.1, 0), (0.45, 1), (0.9, 0)]:
        model.learn_one({"x": x}, y)
    assert model.debug_one({"x": 0.12}).splitlines() == [
        "Feature       Value  Contribution",
        "(base)                   0.583333",
        "x             0.12              0",
        "(prediction)             0.583333",
        "",
        "Level  Ball  Rows  Radius    Advice  Weight  Contribution  Centre",
        "    1     0     3   0.447  0.666667  50.00%      0.333333  x = 0 ± 0.45",
        "    2     1     2   0.224       0.5  50.00%          0.25  x = 0 ± 0.22",
        "Prediction: 0.583333",
    ]
    assert column(model.debug_one({"x": -0.4}), "Ball") == ["0", "new"]


@pytest.mark.parametrize("name", REGRESSORS)
def test_contributions_add_up_to_the_prediction(name):
    model = trained(REGRESSORS[name]())
    for x, _ in rows(20, seed=1):
        report = model.debug_one(x)
        assert total(report, "Contribution") == pytest.approx(model.predict_one(x), abs=2e-5)
        assert total(report, "Weight") == pytest.approx(100, abs=0.1)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_contributions_add_up_to_the_probability_of_the_predicted_class(name):
    model = trained(CLASSIFIERS[name]())
    for x, _ in rows(20, seed=1):
        report, label = model.debug_one(x), model.predict_one(x)
        assert f"Prediction: {label}." in report
        expected = model.predict_proba_one(x)[label]
        assert total(report, "Contribution") == pytest.approx(expected, abs=2e-5)


def test_a_forests_contributions_add_up_to_the_log_odds_of_its_two_likeliest_classes():
    model = lanol.NetForestClassifier(seed=1)
    for x, y in rows(300):
        model.learn_one(x, "low" if y < 0.3 else "mid" if y < 0.6 else "high")
    for x, _ in rows(20, seed=1):
        proba, report = model.predict_proba_one(x), model.debug_one(x)
        first, second, _ = sorted(proba, key=proba.get, reverse=True)
        assert f"Log odds of {first!r} against {second!r}" in report
        log_odds = math.log(proba[first] / proba[second])
        assert total(report, "Contribution") == pytest.approx(log_odds, abs=1e-3)


def test_every_member_of_a_forest_has_a_line_and_a_weight():
    model = trained(lanol.NetForestRegressor(seed=1))
    names = [member.name for member in lanol.members.default()]
    assert list(model.weights) == [name for name in names if name != "NaiveBayes"]  # for classes
    assert sum(model.weights.values()) == pytest.approx(1)
    assert all(f"\n{name} " in model.debug_one({"a": 0.5}) for name in model.weights)


@pytest.mark.parametrize("name", ALL)
def test_explaining_works_from_cold_and_changes_nothing(name):
    asked, left_alone = ALL[name](), ALL[name]()
    for x, y in rows(40):
        y = y > 0.4 if isinstance(asked, base.Classifier) else y
        for other in (x, {}, {"a": 9.0, "b": 0.0, "unseen": 1.0}):
            assert "nan" not in asked.debug_one(other)
        asked.learn_one(x, y)
        left_alone.learn_one(x, y)
    assert asked.debug_one(x) == left_alone.debug_one(x)
    if "river" not in name:
        assert pickle.dumps(asked) == pickle.dumps(left_alone)


@pytest.mark.parametrize("name", ["default", "forest"])
def test_threads_do_not_mix_their_explanations(name):
    model, queries = trained(ALL[name]()), [x for x, _ in rows(60, seed=1)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.debug_one, queries)) == list(map(model.debug_one, queries))


def test_centres_are_in_the_users_names_and_units():
    model = lanol.LocallyAdaptiveRegressor(lanol.HierarchicalNet(depth=1))
    for day, price in [(1, 1_700_000_010), (3, 1_700_000_030)]:
        model.learn_one({"day": datetime.date(2024, 5, day), "price": price, "city": "Oslo"}, day)
    x = {"day": datetime.date(2024, 6, 1), "price": 3, "city": "Oslo"}
    report = model.debug_one(x)
    assert "city = 'Oslo'" in report
    assert re.search(r"day = 2024-05-02 ± [\d.]+ days", report)
    assert re.search(r"price = 17000000[123]\d ± ", report)
    assert "city ≠ 'Rome'" in model.debug_one(x | {"city": "Rome"})
    assert "city = ?" in model.debug_one({})


def test_an_expert_without_advice_is_shown_asleep():
    class SilentWhenSmall(base.Regressor):
        n_rows = 0

        def learn_one(self, x, y):
            self.n_rows += 1

        def predict_one(self, x):
            return 0.25 if self.n_rows > 60 else None

    net = lanol.HierarchicalNet(lanol.radii.LocalLipschitz((1e-6, 1e3), dim=2))
    model = lanol.LocallyAdaptiveRegressor(net, SilentWhenSmall())
    assert "No ball gives advice" in trained(model, 5).debug_one({"a": 0.5})
    assert column(trained(model, 80).debug_one({"a": 0.5}), "Advice") == ["0.25", "asleep"]


def test_a_net_lists_the_balls_that_it_transforms_to():
    net, x = trained(lanol.HierarchicalNet()), {"a": 0.3, "b": 0.6}
    ids = [key.rpartition("_")[2] for key in net.transform_one(x)]
    assert column(net.debug_one(x), "Ball") == ids


def test_a_pipeline_shows_the_explanation_of_its_last_step():
    model = trained(preprocessing.StandardScaler() | lanol.LocallyAdaptiveRegressor())
    assert "Contribution" in model.debug_one({"a": 0.3, "b": 0.6})


@pytest.mark.parametrize("name", ["default", "forest"])
def test_the_report_leads_with_the_features(name):
    model, x = trained(ALL[name]()), {"a": 0.9, "b": 0.2}
    found, table = model.explain_one(x), model.debug_one(x).partition("\n\n")[0]
    assert [line.split()[0] for line in table.splitlines()[1:]] == [
        "(base)",
        "a",
        "b",
        "(prediction)",
    ]
    expected = [found.base, *found.contributions.values(), model.predict_one(x)]
    assert list(map(float, column(table, "Contribution"))) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["default", "forest"])
@pytest.mark.parametrize("counts", [(1,), (1, 1, 2, 5)])
def test_an_absent_word_is_shown_as_absent(name, counts):
    rng, model = random.Random(0), ALL[name]()
    if name == "forest":  # so that some net has drawn the word
        model = model.clone({"n_nets": 4})
    xs = [{w: rng.choice(counts) for w in rng.sample("abcdefgh", 2)} for _ in range(600)]
    for x in xs:
        model.learn_one(x, ("a" in x) + 2 * ("b" in x))
    reports = "\n".join(map(model.debug_one, xs[:10]))
    assert "b absent" in reports
    assert not re.search(r"\b[a-h] = -", reports)


def test_a_bad_row_is_refused_as_in_a_prediction():
    with pytest.raises(ValueError, match=r"'a'.*infinite"):
        trained(lanol.NetForestRegressor(), 10).debug_one({"a": math.inf})
