"""No one expert, and no stretch of the stream, may spoil a self-scaling combiner."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river.optim import losses

from tests.combiners.cases import FAULTS, default, every_rule, exact, noisy, rmse, run

ROWS = noisy(900, noises=(1, 2, 0.7))
SOUND = pd.DataFrame([x for x, _ in ROWS])
TARGETS = np.array([y for _, y in ROWS])


def error_of(model, forecasts, since):
    predictions = model.predict_learn_many(forecasts, TARGETS).to_numpy()
    assert np.isfinite(predictions).all()
    return rmse(predictions[since:], ROWS[since:])


@every_rule
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("others", [["a"], ["a", "b"]])
@pytest.mark.parametrize("start, stop", [(0, 900), (300, 900), (0, 300), (300, 500)])
def test_a_broken_expert_does_next_to_no_harm(name, fault, others, start, stop):
    broken = SOUND["c"].to_numpy(copy=True)
    broken[start:stop] = FAULTS[fault](broken[start:stop], np.random.default_rng(0))
    without = error_of(default(name), SOUND[others], since=20)
    assert error_of(default(name), SOUND[others].assign(c=broken), since=20) < 1.25 * without


@pytest.mark.parametrize("name", ["FixedShare", "MLPoly", "BOA", "Ridge", "Stacker"])
def test_an_expert_that_has_healed_leads_again(name):
    healed = SOUND[["b", "c"]].copy()
    healed.loc[100:300, "c"] = 1e300
    assert error_of(default(name), healed, since=600) < 0.9


def test_an_exact_rule_listens_to_everyone():
    run(model := exact("FixedShare"), ROWS[:100])
    assert model.predict_one({"a": 50.0, "c": 1e12}) > 1e6


@pytest.mark.parametrize("name", ["FixedShare", "MLPoly", "BOA", "Ridge", "Stacker"])
def test_an_expert_that_foresees_rare_spikes_is_heard(name):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(20_000) < 0.005, rng.uniform(500, 1000, 20_000), 0.0)
    forecasts = pd.DataFrame({"zero": 0 * y, "seer": y + rng.normal(size=len(y))})
    predictions = default(name).predict_learn_many(forecasts, y).to_numpy()
    heard = default(name).predict_learn_many(forecasts[["seer"]], y).to_numpy()
    assert predictions[5000:].sum() > 0.4 * heard[5000:].sum()


def test_a_far_upper_bound_is_heard_under_the_quantile_loss():
    y = np.random.default_rng(0).lognormal(sigma=0.5, size=6000)
    forecasts = pd.DataFrame({"median": 1.0, "far": 12.0}, index=range(len(y)))
    predictions = default("MLPoly", loss=losses.Quantile(0.99)).predict_learn_many(forecasts, y)
    assert np.mean(y <= predictions) == pytest.approx(0.99, abs=0.01)


def segment(kind, length, unit, rng):
    """Return targets, and the errors of three experts."""
    y, errors = 50 + 10 * np.sin(np.arange(length) / 9), rng.normal(size=(length, 3)) * [1, 2, 6]
    if kind == "constant":
        y[:], errors[:] = 50.0, errors[0]
    elif kind == "idle":
        y, errors = np.zeros(100 * length), np.zeros((100 * length, 3))
    elif kind == "fading":
        y, errors = 0 * y, errors * 0.7 ** np.arange(length)[:, None]
    elif kind == "bursts":
        y, errors = y * (rng.random(length) < 0.02), errors * (rng.random((length, 1)) < 0.02)
    elif kind == "gaps":
        errors[rng.random(errors.shape) < 0.8] = np.nan
    return y * unit, errors * unit


kinds = st.sampled_from(["plain", "constant", "idle", "fading", "bursts", "gaps"])
units = st.integers(-12, 12).map(lambda power: 10.0**power)


@every_rule
@given(st.lists(st.tuples(kinds, st.integers(1, 2000), units), min_size=1, max_size=4))
def test_after_any_segments_a_combiner_is_about_as_good_as_new(name, segments):
    def late_error(model, y, errors):
        predictions = model.predict_learn_many(pd.DataFrame(y[:, None] + errors), y).to_numpy()
        assert np.isfinite(predictions).all()
        return np.sqrt(np.mean((predictions - y)[-1000:] ** 2))

    model, rng = default(name), np.random.default_rng(0)
    for each in segments:
        late_error(model, *segment(*each, rng))
    clean = segment("plain", 3000, 1.0, rng)
    assert late_error(model, *clean) < 1.3 * late_error(default(name), *clean)
