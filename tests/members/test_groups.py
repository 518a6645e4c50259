"""Groups finds what names a series, and answers with that series' last labels."""

import numpy as np
import pandas as pd
import pytest

from river_lanol import members
from tests.scores import back_test, forest, live_loss, named


def alone(y, **params):
    return forest(y, members=[members.Groups(**params)])


def panel(n_series, n_periods, seed=0):
    """Return each row's series and its target, a random walk with steps of 0.05."""
    rng = np.random.default_rng(seed)
    walks = rng.normal(size=n_series) + rng.normal(0, 0.05, (n_periods, n_series)).cumsum(axis=0)
    return np.tile(rng.permutation(n_series), n_periods), walks.ravel()


@pytest.mark.parametrize("horizon", [1, 4])
def test_its_advice_is_the_group_s_running_mean_leaning_on_the_base(horizon):
    shop, y = panel(20, 60)
    model, means, counts = alone(y, horizons=[horizon]), np.zeros(20), np.zeros(20)
    for t, (i, target) in enumerate(zip(shop, y)):
        model.predict_one({"shop": f"shop {i}"})
        s = model._engine.parts["member Groups"]
        if t > 600:
            product, square, _ = s.sums[0, s.best[0], :, s.best_lanes[0]]
            share = min(product / square, 1) * counts[i] / (counts[i] + (horizon - 1) / 15)
            gap = (means[i] - s.inputs.centre[0]) / s.inputs.spread[0]
            assert s.board.advice[0, s.first] == pytest.approx(share * gap, abs=1e-3)
        model.learn_one({"shop": f"shop {i}"}, target)
        counts[i] += 1
        means[i] += (target - means[i]) / min(counts[i], horizon)


@pytest.mark.parametrize("spelt", [named, np.asarray], ids=["text", "whole numbers"])
@pytest.mark.parametrize("n_waits", [0, 3])
def test_a_forest_is_nearly_as_good_as_the_last_label_of_each_series(spelt, n_waits):
    shop, y = panel(300, 40)
    junk = np.random.default_rng(1).integers(50, size=(len(y), 3))
    X = pd.DataFrame(spelt(np.c_[junk, shop]))
    error = live_loss(forest(y), X, y, last=3000, delay=300 * n_waits + 1)
    assert error < 1.15 * 0.05 * np.sqrt(n_waits + 1)


def test_two_categories_name_a_series_together_though_their_rows_come_in_bursts():
    _, y = panel(200, 30)
    shop, item = np.divmod(np.arange(len(y)) % 200, 5)
    X = {"shop": named(shop), "item": named(item)}
    assert live_loss(alone(y), X, y, delay=150) < 0.08


def test_a_series_has_its_own_labels_for_each_hour_of_the_week():
    _, y = panel(3 * 7, 100)
    day, shop = np.divmod(np.arange(len(y)), 3)
    X = {"day": pd.Timestamp("2024") + pd.to_timedelta(day, unit="D"), "shop": named(shop)}
    assert live_loss(alone(y), X, y, delay=6) < 0.08


def test_a_group_that_is_over_before_its_labels_come_earns_no_trust():
    """Each batch has its own level, which only prompt labels can tell."""
    rng, t = np.random.default_rng(0), np.arange(6000)
    shop, slow = panel(30, 200)
    y = rng.normal(size=300)[t // 20] + slow / 2
    X = {"batch": named(t // 20), "shop": named(shop)}
    for delay, best in ((1, "batch"), (50, "shop")):
        back_test(model := alone(y), X, y, delay=delay)
        s = model._engine.parts["member Groups"]
        assert s.inputs.slot_of[s.best[0] - 3] == model._engine.vocabulary.slots[best]


@pytest.mark.parametrize("horizons", [[], [0.5], [1, 2, 3], [1e9], "1"])
def test_bad_horizons_are_refused(horizons):
    with pytest.raises((TypeError, ValueError), match="horizons"):
        members.Groups(horizons)
