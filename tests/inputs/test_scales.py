"""Awkward scales, wild values and weights: the second half of the input table."""

import random

import numpy as np
import pandas as pd
import pytest

from tests.learners import (
    DEFAULTS,
    REGRESSORS,
    each,
    error,
    is_classifier,
    smooth,
    state,
    target,
    teach,
)

UNITS = [(1e-12, 0.0), (1e12, 0.0), (1.0, 1.7e9), (-1e3, 1e12)]


@each(DEFAULTS)
@pytest.mark.parametrize(("scale", "offset"), UNITS)
def test_the_unit_of_the_features_does_not_matter(make, scale, offset):
    rows = smooth(make(), 1500)
    moved = [({name: value * scale + offset for name, value in x.items()}, y) for x, y in rows]
    assert error(make(), moved, 1000) == pytest.approx(error(make(), rows, 1000), rel=0.15)


@each(REGRESSORS)
@pytest.mark.parametrize(("scale", "offset"), UNITS)
def test_the_unit_of_the_target_does_not_matter(make, scale, offset):
    rows = smooth(make(), 1500)
    moved = error(make(), [(x, y * scale + offset) for x, y in rows], 1000)
    assert moved / abs(scale) == pytest.approx(error(make(), rows, 1000), rel=0.1)


@each(DEFAULTS)
def test_constant_features_do_no_harm(make):
    rows = smooth(make(), 1500)
    padded = [(x | {"zero": 0, "big": 1.7e9, "tenth": 0.1, "word": "same"}, y) for x, y in rows]
    assert error(make(), padded, 1000) < 1.15 * error(make(), rows, 1000)


@each(REGRESSORS)
def test_a_constant_target_is_predicted(make):
    assert error(make(), [(x, 1.7e9) for x, _ in smooth(make(), 300)], 290) < 1e-3


@each(DEFAULTS)
def test_sorted_rows_do_no_harm(make):
    rows = smooth(make(), 2000)
    assert error(make(), sorted(rows, key=lambda row: row[0]["a"])) < 1.15 * error(make(), rows)


@each(DEFAULTS)
def test_one_row_over_and_over(make):
    model = make()
    assert error(model, [({"a": 1.0}, target(model, 1.0))] * 3000, 2900) < 1e-9
    rows = smooth(model, 2000)
    assert error(model, rows, 500) < 2 * error(make(), rows, 500)


@each(DEFAULTS)
@pytest.mark.parametrize("at", [0, 1, 5, 40, 700])
@pytest.mark.parametrize("wild", [1e300, -1.7e308, 1e6])
def test_accuracy_is_back_soon_after_one_wild_feature(make, at, wild):
    rows = smooth(make(), at + 1000)
    spoiled = [*rows[:at], (rows[at][0] | {"a": wild}, rows[at][1]), *rows[at + 1 :]]
    assert error(make(), spoiled, 600) < 1.3 * error(make(), rows, 600)


@each(REGRESSORS)
@pytest.mark.parametrize("at", [0, 1, 5, 40, 700])
@pytest.mark.parametrize("wild", [1e300, -1.7e308, 1e6])
def test_accuracy_is_back_soon_after_one_wild_target(make, at, wild):
    rows = smooth(make(), at + 1000)
    spoiled = [*rows[:at], (rows[at][0], wild), *rows[at + 1 :]]
    assert error(make(), spoiled, 600) < 1.3 * error(make(), rows, 600)


@each(REGRESSORS)
def test_a_real_shift_in_level_is_followed(make):
    rows = smooth(make(), 3000)
    shifted = rows[:1000] + [(x, y + 1e4) for x, y in rows[1000:]]
    assert error(make(), shifted, 500) < 1e4 / 500


@each(DEFAULTS)
def test_experts_that_have_lost_for_long_come_back_when_the_law_changes(make):
    model, a = make(max_size=1), np.random.default_rng(0).uniform(-1, 1, 50_000)
    model.learn_many(pd.DataFrame({"a": a}), [target(model, value) for value in np.sign(a)])
    reversed_law = [({"a": value}, target(model, -np.sign(value))) for value in a[:1500]]
    assert error(model, reversed_law, 500) < 0.1


@each(DEFAULTS)
def test_answers_stay_finite_whatever_the_magnitudes(make):
    model, rng = make(), random.Random(0)

    def any_size():
        return rng.choice([-1, 0, 1]) * 10 ** rng.uniform(-320, 308)

    for _ in range(1500):
        x = {name: any_size() for name in "abc"}
        model.learn_one(x, target(model, any_size()), abs(any_size()))
        error(model, [(x, target(model, any_size()))])


@each(DEFAULTS)
def test_a_weight_of_zero_changes_nothing(make):
    model = teach(make(), smooth(make(), 50))
    before = state(model)
    model.learn_one({"a": 0.5, "unseen": "word"}, "unseen" if is_classifier(model) else 9.0, w=0)
    assert state(model) == before


@each(DEFAULTS)
@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("heavy", [-1.0, 1.0])
def test_heavier_rows_count_for_more_in_any_unit(make, unit, heavy):
    model, rng, leanings = make(), random.Random(0), []
    for _ in range(1500):
        x, value = {"a": rng.random()}, rng.choice([-1.0, 1.0])
        if is_classifier(model):
            leanings.append(2 * model.predict_proba_one(x).get("high", 0.5) - 1)
        else:
            leanings.append(model.predict_one(x))
        model.learn_one(x, target(model, value), unit * (4 if value == heavy else 1))
    assert sum(leanings[500:]) / 1000 == pytest.approx(0.6 * heavy, abs=0.2)


@each(DEFAULTS)
def test_one_wild_weight_does_not_silence_later_rows(make):
    model = teach(make(), smooth(make(), 20))
    x, y = smooth(model, 1)[0]
    model.learn_one(x, y, w=1e300)
    rows = smooth(model, 3000)
    assert error(model, rows, 500) < 2 * error(make(), rows, 500)
