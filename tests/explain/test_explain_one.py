import datetime
import itertools
import math
import pickle
import random
from statistics import fmean

import pytest
from river import base

import river_lanol as lanol
from river_lanol._explain import examples, shapley
from tests.explain.test_debug_one import ALL, rows, trained
from tests.learners import teach

LEARNERS = [name for name in ALL if name != "net"]
ZONE = datetime.timezone(datetime.timedelta(hours=13))


def total(found):
    return found.base + sum(found.contributions.values())


def log_odds(model, x, label):
    proba = model.predict_proba_one(x)
    return math.log(proba[label] / sum(p for other, p in proba.items() if other != label))


def by_every_order(score, x, others):
    """Return the base and the Shapley values, by their definition."""
    names, gains = list(dict.fromkeys(itertools.chain(x, *others))), {}
    for other, order in itertools.product(others, itertools.permutations(names)):
        row = dict(other)
        for name in order:
            before = score(row)
            row[name] = x.get(name)
            gains.setdefault(name, []).append(score(row) - before)
    return fmean(map(score, others)), {name: fmean(gains[name]) for name in names}


def flats(n):
    rng = random.Random(0)
    for _ in range(n):
        when = datetime.datetime.fromtimestamp(1_700_000_000 + rng.randrange(10**7), ZONE)
        x = {"area": rng.random(), "city": rng.choice(["Oslo", "Rome"]), "when": when}
        x |= {"lift": 1} if rng.random() < 0.5 else {}
        yield x, x["area"] * (1 + (x["city"] == "Oslo") * (when.hour < 12)) + x.get("lift", 0)


@pytest.mark.parametrize(
    "kind", [lanol.NetForestRegressor, lanol.NetForestClassifier, lanol.LocallyAdaptiveRegressor]
)
def test_few_features_get_their_exact_shapley_values(kind):
    model, learned = kind(), list(flats(300))
    label = 1 if isinstance(model, base.Classifier) else None
    teach(model, [(x, y if label is None else round(y)) for x, y in learned])
    by_area = {x["area"]: x for x, _ in learned}
    area = model._engine.vocabulary.slots["area"]
    areas = [row[area] for row in shapley.background(model._engine)]  # stored to six digits
    others = [by_area[min(by_area, key=lambda a: abs(a - v))] | {"area": v} for v in areas]
    x = {"area": 0.9, "city": "Oslo", "when": datetime.datetime(2024, 1, 1, 9, tzinfo=ZONE)}
    found = model.explain_one(x, label)
    score = model.predict_one if label is None else lambda row: log_odds(model, row, label)
    start, values = by_every_order(score, x, others)
    assert len(others) == 16
    assert found.base == pytest.approx(start, abs=1e-3)
    assert found.contributions == pytest.approx(values, abs=1e-3)


class Formula(base.Regressor):
    def __init__(self, function):
        self.function = function

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return self.function(x)


def in_pairs(x):
    return x["a"] * x["b"] + math.sin(3 * x["c"]) + x["d"] * x["e"] - x["a"] * x["f"]


def sampled_and_exact(model, target, n_rows, monkeypatch):
    rng = random.Random(0)
    for _ in range(n_rows):
        x = {name: rng.uniform(-1, 1) for name in "abcdefgh"}
        model.learn_one(x, target(x))
    found = model.explain_one(x)
    assert found == model.explain_one(x)
    assert total(found) == pytest.approx(model.predict_one(x))
    monkeypatch.setattr(shapley, "MOST_EXACT", len(x))
    return found.contributions, model.explain_one(x).contributions


def test_sampled_values_are_exact_if_features_interact_only_in_pairs(monkeypatch):
    model = lanol.NetForestRegressor(seed=1, members=[Formula(in_pairs)])
    sampled, exact = sampled_and_exact(model, in_pairs, 100, monkeypatch)
    assert sampled == pytest.approx(exact, abs=1e-5)


def test_sampled_values_are_near_the_exact_ones_in_a_forest(monkeypatch):
    sampled, exact = sampled_and_exact(
        lanol.NetForestRegressor(seed=1), in_pairs, 2000, monkeypatch
    )
    assert sampled == pytest.approx(exact, abs=0.04)


def test_a_sum_of_terms_is_explained_by_their_distances_from_their_means():
    rng, model = random.Random(0), lanol.NetForestRegressor(seed=1)
    for _ in range(2000):
        x = {name: rng.gauss(0, 1) for name in "abc"}
        model.learn_one(x, 10 + 3 * x["a"] - x["b"])
    found = model.explain_one({"c": 1, "b": 1, "a": 1})
    assert found["base"] == found.base == pytest.approx(10, abs=0.3)
    assert found["contributions"] == pytest.approx({"a": 3, "b": -1, "c": 0}, abs=0.3)
    assert list(found.contributions) == ["a", "b", "c"]


@pytest.mark.parametrize("name", LEARNERS)
def test_the_parts_add_up_for_any_row(name):
    model = trained(ALL[name](), 100)
    gap = {} if "river" in name else {"a": None}  # River's own models refuse None
    for x in ({"a": 0.6, "b": 0.1}, {}, gap | {"b": 0.3, "unseen": 0.2}):
        found = model.explain_one(x)
        assert found.contributions.keys() >= x.keys()
        if isinstance(model, base.Classifier):
            assert found.label == model.predict_one(x)
            chance = 1 / (1 + math.exp(-total(found)))
            assert chance == pytest.approx(model.predict_proba_one(x)[found.label])
        else:
            assert total(found) == pytest.approx(model.predict_one(x))


@pytest.mark.parametrize("name", LEARNERS)
def test_a_cold_model_credits_no_feature(name):
    found = ALL[name]().explain_one({"a": 0.5})
    assert math.isfinite(found.base) and found.contributions == {"a": 0.0}


@pytest.mark.parametrize("name", ["forest", "default", "river"])
def test_explaining_between_a_prediction_and_its_label_changes_nothing(name):
    asked, left_alone = ALL[name](), ALL[name]()
    for x, y in rows(30):
        assert asked.predict_one(x) == left_alone.predict_one(x)
        asked.explain_one({"a": 0.1})
        asked.learn_one(x, y)
        left_alone.learn_one(x, y)
    assert pickle.dumps(asked) == pickle.dumps(left_alone)


def test_words_count_by_being_there_and_by_being_absent():
    rng, model = random.Random(0), lanol.NetForestRegressor(seed=1)
    for _ in range(1500):
        x = {f"word{rng.randrange(500)}": 1 for _ in range(8)}
        x |= {word: 1 for word in ("great", "stale") if rng.random() < 0.5}
        model.learn_one(x, 4 * ("great" in x) - 2 * ("stale" in x))
    x = {"stale": 1, "word7": 1, "unheard": 1}
    found = model.explain_one(x)
    assert dict(list(found.contributions.items())[:2]) == pytest.approx(
        {"great": -2, "stale": -1}, abs=0.4
    )
    assert found.contributions["unheard"] == 0
    assert total(found) == pytest.approx(model.predict_one(x))


def rent(x):
    return x["area"] * {"Oslo": 2, "Rome": 1}[x["city"]] + (x["when"].hour < 12)


def test_a_river_member_is_asked_about_the_users_own_values():
    model = teach(lanol.NetForestRegressor(seed=1, members=[Formula(rent)]), flats(14))
    others = [x for x, _ in flats(14)]
    assert len(examples.typical(model._engine, 16)) == len(others)
    x = others[0] | {"area": 0.95}
    start, values = by_every_order(model.predict_one, x, others)
    for each in (model, pickle.loads(pickle.dumps(model))):
        found = each.explain_one(x)
        assert found.base == pytest.approx(start, abs=1e-5)
        assert found.contributions == pytest.approx(values, abs=1e-5)
    assert model.clone().explain_one(x).contributions == dict.fromkeys(x, 0.0)


def test_a_member_that_notes_its_predictions_is_left_as_it_was(tmp_path):
    inner = lanol.NetForestRegressor(seed=1, max_size=1)
    model = teach(lanol.NetForestRegressor(seed=1, members=[inner]), flats(100))
    before, x = pickle.dumps(model), {"area": 0.5, "city": "Oslo"}
    found = model.explain_one(x)
    assert found.contributions["city"] > 0 and model.feature_importances["city"] > 0
    assert "Member" in model.debug_one(x)
    assert pickle.dumps(model) == before
    lanol.save(model, tmp_path / "model")
    assert lanol.load(tmp_path / "model").explain_one(x) == found


def test_bad_arguments_are_refused_by_name():
    with pytest.raises(ValueError, match=r"'maybe', but the classes met so far"):
        trained(lanol.NetForestClassifier(), 10).explain_one({}, label="maybe")
    with pytest.raises(TypeError, match="a regressor has no classes"):
        lanol.NetForestRegressor().explain_one({}, label=1)
    with pytest.raises(TypeError, match="must be a dict"):
        lanol.NetForestRegressor().explain_one([1.0])
