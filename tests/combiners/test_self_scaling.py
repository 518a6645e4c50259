"""What the combiners do at their defaults, with no rate and no scale."""

import numpy as np
import pytest
from river.optim import losses

from tests.combiners.cases import default, every_convex_rule, every_rule, noisy, rmse, run

ROWS = noisy(1200)


@every_rule
def test_the_mix_is_about_as_good_as_the_best_expert(name):
    assert rmse(run(default(name), ROWS), ROWS) < 1.1


@every_convex_rule
def test_the_gradient_trick_beats_the_best_expert(name):
    rows = noisy(1500, noises=(1, 1, 1, 1))
    assert rmse(run(default(name, gradient=True), rows), rows) < 0.75


@every_rule
@pytest.mark.parametrize("unit, origin", [(1e-12, 0), (1e12, 0), (1, 1.7e9)])
def test_unit_and_origin_do_not_matter(name, unit, origin):
    moved = [({k: v * unit + origin for k, v in x.items()}, y * unit + origin) for x, y in ROWS]
    back = (run(default(name), moved) - origin) / unit
    np.testing.assert_allclose(back, run(default(name), ROWS), atol=1e-3)


@every_rule
@pytest.mark.parametrize("at", [0, 1, 300])
@pytest.mark.parametrize("wild", [5e7, -1e300])
@pytest.mark.parametrize("where", ["y", "a", "c"])
def test_one_wild_value_is_soon_forgotten(name, at, wild, where):
    rows = ROWS[: at + 700]
    x, y = rows[at]
    rows[at] = (x, wild) if where == "y" else (x | {where: wild}, y)
    predictions = run(default(name), rows)
    assert np.isfinite(predictions).all()
    assert rmse(predictions[-300:], rows[-300:]) < 1.15


@pytest.mark.parametrize(
    "name", ["Hedge", "AdaNormalHedge", "FTRLHedge", "MLPoly", "BOA", "Ridge", "Stacker"]
)
@pytest.mark.parametrize("noise", [1e3, 1e6])
def test_an_expert_that_is_always_far_out_does_no_lasting_harm(name, noise):
    rows = noisy(1500, noises=(1, 2, noise))
    assert rmse(run(default(name), rows), rows, last=500) < 1.2


@every_rule
def test_a_late_expert_takes_over(name):
    rows = noisy(300, noises=(5, 6)) + noisy(900, noises=(5, 6, 0.5), seed=1)
    assert rmse(run(default(name), rows), rows, last=300) < 0.8


@pytest.mark.parametrize("name", ["FixedShare", "MLPoly", "BOA", "Ridge", "Stacker"])
def test_the_mix_recovers_when_its_best_expert_goes_bad(name):
    rows = noisy(500, noises=(1, 2)) + noisy(1000, noises=(30, 2), seed=1)
    assert rmse(run(default(name), rows), rows, last=300) < 2.3


@every_rule
def test_perfect_and_identical_experts_do_no_harm(name):
    model = default(name)
    run(model, [({"a": 3.0, "b": 3.0, "c": 3.0}, 3.0)] * 100)
    run(model, noisy(300, noises=(1, 0, 1)))
    assert model.predict_one({"a": 1.0, "b": 2.0, "c": 4.0}) == pytest.approx(2, abs=0.05)
    assert rmse(run(model, ROWS), ROWS, last=300) < 2.1


@pytest.mark.parametrize("name", ["MLPoly", "BOA"])
def test_the_quantile_loss_finds_that_quantile(name):
    targets = np.random.default_rng(0).normal(size=4000)
    rows = [({"low": -3.0, "high": 3.0}, y) for y in targets]
    predictions = run(default(name, loss=losses.Quantile(0.9)), rows)
    assert np.mean(targets <= predictions) == pytest.approx(0.9, abs=0.02)


@every_rule
@pytest.mark.parametrize("wild_at", [None, 0, 200])
def test_the_running_mean_answers_when_all_sleep(name, wild_at):
    model = default(name)
    assert model.predict_one({}) == 0.0
    run(model, [(x, 1e300 if t == wild_at else y) for t, (x, y) in enumerate(ROWS)])
    expected = pytest.approx(np.mean([y for _, y in ROWS]), rel=1e-9 if wild_at is None else 0.02)
    assert model.predict_one({"a": None}) == expected


@every_rule
def test_a_spell_of_all_but_perfect_forecasts_does_not_freeze_the_weights(name):
    calm = noisy(100, noises=(2e-13, 1e-13, 3e-13))
    rows = calm + noisy(1500, noises=(1, 3, 6), seed=1)
    assert rmse(run(default(name), rows), rows, last=300) < 1.15
