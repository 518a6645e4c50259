import numpy as np
import pandas as pd
import polars as pl
import pytest
from river.optim import losses

from river_lanol import analysis
from tests.naive.combiners import LOSSES

RNG = np.random.default_rng(0)
Y = 1.0 * (RNG.random(200) < 0.5)
FORECASTS = np.clip(
    0.3 + 0.4 * Y[:, None] + RNG.normal(size=(200, 3)) * [0.2, 0.3, 0.4], 0.01, 0.99
)
MEAN = FORECASTS.mean(axis=1)
GRID = np.array([(i, j, 20 - i - j) for i in range(21) for j in range(21 - i)]) / 20
CASES = {"default": None, "absolute": losses.Absolute(), "quantile": losses.Quantile(0.8)}


@pytest.mark.parametrize("name, loss", [*CASES.items(), ("log", losses.Log())])
def test_comparators_agree_with_a_search(name, loss):
    def total(forecasts):
        return sum(map(LOSSES[name][0], forecasts, Y))

    single = analysis.regret_to_best_expert(FORECASTS, Y, MEAN, loss)
    assert single.total == pytest.approx(total(MEAN) - min(map(total, FORECASTS.T)))
    assert single.curve[-1] == pytest.approx(single.total)
    mix = analysis.regret_to_best_mix(FORECASTS, Y, MEAN, loss)
    weights = np.array(list(mix.weights.values()))
    assert (weights >= 0).all() and weights.sum() == pytest.approx(1)
    assert mix.comparator_loss == pytest.approx(total(FORECASTS @ weights))
    assert mix.comparator_loss <= min(total(FORECASTS @ point) for point in GRID) + 1e-9


@pytest.mark.parametrize("loss", CASES.values())
@pytest.mark.parametrize("unit, origin", [(1e-12, 0), (1e12, 0), (1, 1.7e9)])
def test_the_best_mix_ignores_units_and_a_useless_expert(loss, unit, origin):
    expected = analysis.regret_to_best_mix(FORECASTS, Y, MEAN, loss).weights | {3: 0}
    more = np.column_stack([FORECASTS, 1e6 * (1 - 2 * Y)])
    moved = (values * unit + origin for values in (more, Y, MEAN))
    assert analysis.regret_to_best_mix(*moved, loss).weights == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("shape", [list, pd.DataFrame, pl.DataFrame])
def test_only_an_experts_waking_rounds_count(shape):
    rows = [{"day": 1.0, "night": None}, {"day": None, "night": 0.0}, {"day": 4.0, "night": None}]
    regret = analysis.regret_to_best_expert(shape(rows), [0, 0, 0], [2, 2, 2])
    assert (regret.weights, regret.curve.tolist()) == ({"day": 0, "night": 1}, [0, 2, 2])


def test_a_perfect_expert_is_the_best_mix():
    regret = analysis.regret_to_best_mix(np.column_stack([MEAN, Y]), Y, MEAN)
    assert (regret.weights, regret.comparator_loss) == ({0: 0, 1: 1}, 0)


@pytest.mark.parametrize(
    "forecasts, y, predictions",
    [([], [], []), ([{"a": 1}], [1, 2], [1, 2]), ([{"a": 1}], [1], [None]), ([1], [1], [1])],
)
def test_runs_that_do_not_fit_together_are_refused(forecasts, y, predictions):
    with pytest.raises((TypeError, ValueError)):
        analysis.regret_to_best_mix(forecasts, y, predictions)
