"""What each kind of value gives: the first half of the input table in docs/production.md."""

import collections
import dataclasses
import datetime
import decimal
import fractions
import math
import random
import time
import types
import zoneinfo

import numpy as np
import pandas as pd
import pytest
from river import feature_extraction

from river_lanol._inputs.values import Clock
from tests.learners import (
    CLASSIFIERS,
    DEFAULTS,
    REGRESSORS,
    answer,
    answers,
    each,
    error,
    is_classifier,
    messy,
    smooth,
    state,
    target,
    teach,
)

MISSING = [None, math.nan, np.float32("nan"), pd.NA, pd.NaT, "", " ", np.timedelta64("NaT")]
NOON = datetime.datetime(2024, 3, 31, 12)
NOON_SECONDS = 1711886400


def assert_read_alike(make, spell, plain):
    """Feed one model `spell(i)` and another `plain(i)` as a feature, for small numbers i."""
    rows = smooth(make(), 60)
    first, second = (
        answers(make(), [(x | {"v": write(int(3 * x["a"] + 3))}, y) for x, y in rows])
        for write in (spell, plain)
    )
    assert first == second


@each(DEFAULTS)
@pytest.mark.parametrize("gap", MISSING, ids=repr)
def test_every_kind_of_missing_value_is_as_an_absent_feature(make, gap):
    rows = messy(make(), 100)
    blank = dict.fromkeys({name for x, _ in rows for name in x}, gap)
    assert answers(make(), [(blank | x, y) for x, y in rows]) == answers(make(), rows)


@each(REGRESSORS)
def test_a_regressor_gives_a_float_when_cold_and_for_an_empty_row(make):
    model = make()
    assert [repr(model.predict_one(x)) for x in ({}, {"a": 1, "b": "c"})] == ["0.0", "0.0"]
    teach(model, [({}, 7.0)] * 30)
    assert model.predict_one({}) == pytest.approx(7.0)


@each(CLASSIFIERS)
def test_a_cold_classifier_invents_no_label(make):
    assert make().predict_proba_one({"a": 1}) == {}
    assert make().predict_one({}) is None


@each(CLASSIFIERS)
def test_the_presence_of_words_is_informative(make):
    rng, rows = random.Random(0), []
    for _ in range(1500):
        y = rng.choice(["spam", "ham"])
        words = [f"{y}{rng.randrange(4)}", *(f"filler{rng.randrange(2000)}" for _ in range(8))]
        rows.append((" ".join(words), y))
    assert error(feature_extraction.BagOfWords() | make(), rows, last=500) < 0.1


@each(DEFAULTS)
@pytest.mark.parametrize("spell", [float, lambda value: f"level {value}"], ids=["number", "text"])
def test_a_late_feature_is_used_from_then_on(make, spell):
    model, rng = make(), random.Random(0)
    values = [rng.choice([-1, 0, 1]) for _ in range(2500)]
    rows = [({"noise": rng.random()}, target(model, value)) for value in values]
    for (x, _), value in zip(rows[1000:], values[1000:]):
        x["late"] = spell(value)
    assert error(model, rows, last=300) < 0.1


@dataclasses.dataclass(frozen=True)
class Sensor:
    tags: frozenset


@each(DEFAULTS)
def test_any_hashable_key_in_any_order_and_any_mapping(make):
    names = [0, "0", (1, "a"), None, 2.5, b"x", frozenset("ab"), Sensor(frozenset("ab")), NOON]
    rng = random.Random(0)
    rows = [(x | {name: rng.random() for name in names}, y) for x, y in smooth(make(), 80)]
    kinds = [dict, dict, collections.OrderedDict, lambda x: types.MappingProxyType(dict(x))]
    shuffled = [(rng.choice(kinds)(rng.sample(list(x.items()), len(x))), y) for x, y in rows]
    assert answers(make(), shuffled) == answers(make(), rows)


@each(DEFAULTS)
def test_a_default_dict_gains_no_keys(make):
    model = teach(make(), smooth(make(), 20))
    x = collections.defaultdict(float, a=0.5, b=0.1, d=1.0)
    assert answer(model, x) == answer(model, dict(x))
    assert list(x) == ["a", "b", "d"]


@each(DEFAULTS)
@pytest.mark.parametrize(
    "kind", [int, np.int8, np.uint64, np.float16, np.float32, decimal.Decimal, fractions.Fraction]
)
def test_every_kind_of_number_is_its_value(make, kind):
    assert_read_alike(make, kind, float)


@each(DEFAULTS)
@pytest.mark.parametrize("kind", [bool, np.bool_])
def test_a_bool_is_0_or_1(make, kind):
    assert_read_alike(make, lambda i: kind(i % 2), lambda i: float(i % 2))


@each(DEFAULTS)
@pytest.mark.parametrize(
    ("spell", "hours_to_instant", "hours_to_clock"),
    [
        (lambda moment: moment, 0, 0),
        (lambda moment: pd.Timestamp(moment, tz="UTC").tz_convert("Asia/Kolkata"), 0, 5.5),
        (lambda moment: moment.replace(tzinfo=zoneinfo.ZoneInfo("America/Lima")), 5, 0),
        (lambda moment: np.datetime64(moment, "ns"), 0, 0),
        (lambda moment: moment.date(), -12, -12),
    ],
)
def test_a_date_is_its_instant_and_its_own_clock_in_any_time_zone(
    make, spell, hours_to_instant, hours_to_clock, monkeypatch
):
    dated, plain = [], []
    for x, y in smooth(make(), 60):
        days = int(3 * x["a"] + 3)
        dated.append((x | {"v": spell(NOON + datetime.timedelta(days))}, y))
        seconds = NOON_SECONDS + 86400 * days
        times = {
            "v": seconds + 3600 * hours_to_instant,
            Clock("v"): seconds + 3600 * hours_to_clock,
        }
        plain.append((x | times, y))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT")
        time.tzset()
        assert state(teach(make(), dated)) == state(teach(make(), plain))
    time.tzset()


@each(DEFAULTS)
@pytest.mark.parametrize("word", ["NA", "n/a", "Null", "NONE", "nan", "?", " - "])
def test_a_placeholder_is_a_gap_unless_the_feature_holds_other_words(make, word):
    def rows(gap, later_gap):
        made = smooth(make(), 40)
        for t, (x, _) in enumerate(made):
            if t % 4 == 0:
                x |= {"a": gap, "land": later_gap if t else gap}
            else:
                x["land"] = "NO"
        return made

    assert answers(make(), rows(word, word)) == answers(make(), rows(None, word))
    assert state(teach(make(), rows(None, word))) != state(teach(make(), rows(None, None)))
    with pytest.raises(ValueError, match="looks like a number"):
        teach(make(), [({"a": word}, 1), ({"a": "54.5"}, 1)])


@each(DEFAULTS)
@pytest.mark.parametrize("spell", [lambda i: f"shop {i}", int, str, lambda i: (i, i)])
def test_categories_are_learned_by_equality_alone(make, spell):
    model, rng = make(nominal_attributes=["shop"]), random.Random(0)
    shops = [rng.randrange(12) for _ in range(2000)]
    rows = [({"shop": spell(shop)}, target(model, shop % 3 - 1.0)) for shop in shops]
    assert error(model, rows, last=300) < 0.1


@each(DEFAULTS)
def test_equal_numbers_are_one_category(make):
    kinds = [int, float, np.int64, decimal.Decimal]
    assert_read_alike(
        lambda: make(nominal_attributes=["v"]), lambda i: random.choice(kinds)(i), int
    )


@each(DEFAULTS)
def test_text_that_looks_like_a_number_is_a_category_once_the_feature_holds_words(make):
    model = make()
    rows = [({"room": room}, target(model, y)) for room, y in [("attic", -1.0), ("3.2", 1.0)] * 150]
    assert error(model, rows, last=50) < 0.1


LOOKS_NUMERIC = ["3.2", "3,2", " 7 ", "-1e-3", "1,234.5", "1 000", "12%", "$5", "inf"]
BAD_ROWS = [
    *(({"new": text}, "'new'.*converters.*nominal_attributes") for text in LOOKS_NUMERIC),
    ({"a": "3.2"}, r"'a'.*'3\.2'.*converters"),
    ({"a": "unknown"}, "'a'.*'unknown'.*None"),
    ({"city": 3}, "'city'.*3.*nominal_attributes"),
    *(({"a": big}, "'a'.*infinite.*None") for big in (math.inf, np.float32("-inf"), 10**400)),
    ({"a": math.inf, "b": -math.inf}, "infinite"),
    ({"a": math.nan, "b": math.inf}, "'b'.*infinite"),
    *(({"a": odd}, "'a'.*feature of its own") for odd in ([1], {"k": 1}, np.ones(2), 1j, b"x")),
    ({"city": ["Oslo"]}, "'city'.*Oslo"),
]


@each(DEFAULTS)
def test_a_bad_value_is_refused_by_name_and_changes_nothing(make):
    model, twin = make(), make()
    rows = [(x | {"city": "Oslo"}, y) for x, y in smooth(model, 10 + 3 * len(BAD_ROWS))]
    teach(model, rows[:10])
    for i, (bad, message) in enumerate(BAD_ROWS):
        for x, y in rows[10 + 3 * i : 13 + 3 * i]:
            for extra in ({}, {"unseen": 1.0}):
                model.predict_one(x)
                with pytest.raises((TypeError, ValueError), match=message):
                    model.learn_one(x | extra | bad, "unseen" if is_classifier(model) else y)
                with pytest.raises((TypeError, ValueError), match=message):
                    model.predict_one(x | extra | bad)
            model.learn_one(x, y)
    answers(teach(twin, rows[:10]), rows[10:])
    assert state(model) == state(twin)


@each(DEFAULTS)
def test_a_bad_row_target_or_weight_is_refused_and_changes_nothing(make):
    model = teach(make(), smooth(make(), 30))
    before, x, y = state(model), {"a": 0.1, "unseen": 1.0}, target(model, 0.0)
    bad_targets = [None, math.nan, math.inf, -math.inf, pd.NA, np.float32("nan"), [1.0]]
    for bad in bad_targets + ([] if is_classifier(model) else ["1.5", 10**400]):
        with pytest.raises((TypeError, ValueError), match="target y"):
            model.learn_one(x, bad)
    for bad in (-1, -1e-300, math.nan, math.inf, None, "2"):
        with pytest.raises((TypeError, ValueError), match="weight w"):
            model.learn_one(x, y, bad)
    for bad in (None, [0.1], "a", np.ones(3)):
        with pytest.raises(TypeError, match="dict of features"):
            model.learn_one(bad, y)
    assert state(model) == before


@each(CLASSIFIERS)
def test_labels_of_any_type_come_back_as_given(make):
    labels = [True, 7, "7", 2.5, ("a", 1), np.int64(-3), False]
    model = make()
    for t in range(700):
        proba = model.predict_proba_one({"x": t % 7})
        assert list(proba) == labels[:t]
        assert not proba or sum(proba.values()) == pytest.approx(1, abs=1e-12)
        model.learn_one({"x": t % 7}, labels[t % 7])
    assert all(model.predict_one({"x": i}) is label for i, label in enumerate(labels))
