import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import river_lanol as lanol
from tests.naive import prunings as naive

CONSTANTS = (0.3, 2.1, 17.0)
UNIT = st.floats(0, 1, width=16)


@given(st.lists(st.tuples(UNIT, UNIT), min_size=1, max_size=14))
def test_no_pruning_has_less_loss_and_the_bound_holds(points):
    preset = lanol.presets.local_lipschitz(CONSTANTS, dim=1)
    best = lanol.analysis.best_pruning(preset, (({"x": x}, y) for x, y in points))

    top = naive.grow([((x,), y) for x, y in points], lambda k, t: (CONSTANTS[k - 1] * t) ** -0.5, 3)
    losses = [
        (sum(naive.loss_of_the_mean(ball["targets"]) for ball in pruning), len(pruning))
        for pruning in naive.prunings(top)
    ]
    assert best.loss == pytest.approx(min(losses)[0], abs=1e-9)
    size = len(best.levels)
    assert (pytest.approx(best.loss, abs=1e-9), size) in losses
    assert best.bound == pytest.approx(2 * size * math.log(best.n_balls / size))
    assert best.regret <= best.bound + 1e-9


def test_the_pruning_goes_deep_only_where_the_target_is_steep():
    rng, preset = random.Random(0), lanol.presets.local_lipschitz((0.1, 30), dim=1)
    xs = [rng.random() for _ in range(3000)]
    rows = [
        ({"x": x}, 0.5 + (x > 0.8) * 0.4 * math.sin(150 * x) + rng.uniform(-0.1, 0.1)) for x in xs
    ]
    best = lanol.analysis.best_pruning(preset, rows)
    assert preset.n_balls == 0

    loss = 0.0
    for x, y in rows:
        loss += (preset.predict_one(x) - y) ** 2 / 2
        preset.learn_one(x, y)
    assert (best.learner_loss, best.n_balls) == (pytest.approx(loss), preset.n_balls)
    balls = preset.to_dataframe().loc[list(best.levels)]
    assert balls.n_rows.sum() == len(rows)
    assert (balls.depth + 1).tolist() == list(best.levels.values())
    where = balls.centre.map(lambda centre: centre["x"])
    assert set(balls.depth[(where < 0.6) & (balls.n_rows > 20)]) == {0}
    assert balls.depth[where > 0.85].mean() > 0.9


def test_local_loss_is_judged_by_the_absolute_loss_and_has_no_bound():
    best = lanol.analysis.best_pruning(lanol.presets.local_loss((0.5, 1), 1, 1), [({}, True)] * 2)
    assert best.loss == best.learner_loss == pytest.approx(1 / 2 + 3 / 7)
    assert (best.levels, best.bound) == ({0: 1}, None)


def test_no_rows_give_an_empty_pruning():
    best = lanol.analysis.best_pruning(lanol.presets.local_dimension((2, 1), 1), [])
    assert (best.levels, best.regret, best.bound) == ({}, 0, 0)


def test_other_models_and_full_nets_are_refused():
    for model in (lanol.LocallyAdaptiveRegressor(), lanol.NetForestRegressor(), None):
        with pytest.raises(TypeError, match="presets"):
            lanol.analysis.best_pruning(model, [])
    small = lanol.presets.local_lipschitz((1e9, 1e10), dim=1, max_size=0.1)
    with pytest.raises(ValueError, match="max_size at row"):
        lanol.analysis.best_pruning(small, (({"x": i / 5000}, 0) for i in range(5000)))
