"""Self-scaling combiners are judged by the mix that they issued, and keep what they learned."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from river import stream

from river_lanol import combiners
from tests.combiners.cases import default, every_rule, exact

BLENDERS = pytest.mark.parametrize("name", ["FixedShare", "MLPoly", "BOA", "Ridge", "Stacker"])
NOISES = np.array([1, 1.2, 1.5, 2, 3, 4, 5, 6])


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def back_test(model, forecasts, y, **timing):
    return model.predict_learn_many(pd.DataFrame(forecasts), y, **timing).to_numpy()


def persistent(n):
    errors = pd.DataFrame(np.random.default_rng(1).normal(size=(n, 4))).ewm(alpha=0.05).mean()
    y = 20 + 5 * np.sin(np.arange(n) / 11)
    return y[:, None] + errors.to_numpy() * [5, 6, 9, 14], y


@BLENDERS
@pytest.mark.parametrize("delay", [24, 100, 300])
def test_with_late_labels_the_mix_beats_the_plain_average(name, delay):
    forecasts, y = persistent(12_000)
    said = back_test(default(name), forecasts, y, delay=delay)
    assert rms((said - y)[1000:]) < 0.95 * rms((forecasts.mean(axis=1) - y)[1000:])


def test_regrets_are_against_the_issued_mix():
    """The first label moves the mix to "low". The second still blames the even mix that it got."""
    model, x = combiners.MLPoly(), {"low": 0.0, "high": 10.0}
    assert [model.predict_one(x, id=id) for id in (1, 2)] == [5, 5]
    model.learn_one(x, 2.0, id=1)
    assert model.predict_one(x) == 0
    model.learn_one(x, 2.0, id=2)
    assert model.predict_one(x) == 0


@pytest.mark.parametrize("name", ["Hedge", "MLPoly", "Ridge"])
def test_an_exact_rule_keeps_no_notes(name):
    forecasts, y = persistent(200)
    late, prompt = exact(name), exact(name)
    back_test(late, forecasts, y, delay=30), back_test(prompt, forecasts, y)
    assert pickle.dumps(late) == pickle.dumps(prompt)


@every_rule
@pytest.mark.parametrize(
    ("delay", "moment"), [(9, None), ("wait", None), (datetime.timedelta(hours=5), "when")]
)
def test_a_back_test_equals_rivers_loop(name, delay, moment):
    forecasts, y = persistent(300)
    X = pd.DataFrame(forecasts, columns=list("abcd"))
    X.loc[:50, "d"] = np.nan
    timed = X.assign(wait=np.arange(300) * 7 % 20) if delay == "wait" else X
    timed = X.assign(when=pd.date_range("2020", periods=300, freq="h")) if moment else timed
    one, many, expected = default(name), default(name), []
    for _, x, target in stream.simulate_qa(zip(timed.to_dict("records"), y), moment, delay):
        x = {k: x[k] for k in "abcd"}
        expected.append(one.predict_one(x)) if target is None else one.learn_one(x, target)
    assert back_test(many, timed, y, delay=delay, moment=moment).tolist() == expected
    assert pickle.dumps(many) == pickle.dumps(one)


@BLENDERS
@pytest.mark.parametrize("length", [250, 2500])
def test_quiet_nights_do_not_wipe_the_weights(name, length):
    rng, n = np.random.default_rng(1), 20 * length
    is_day = np.arange(n) // length % 2 == 0
    y = np.where(is_day, 80 + 10 * np.sin(np.arange(n) / 7), 0.01 * rng.random(n))
    noises = np.where(is_day[:, None], NOISES, 0.01 * NOISES[::-1])
    forecasts = y[:, None] + rng.normal(size=(n, 8)) * noises
    with_nights = (back_test(default(name), forecasts, y) - y)[is_day]
    without = back_test(default(name), forecasts[is_day], y[is_day]) - y[is_day]
    assert rms(with_nights[n // 4 :]) < 1.12 * rms(without[n // 4 :])


@pytest.mark.parametrize("name", ["AdaNormalHedge", "FTRLHedge", "OMDHedge", "BOA"])
@pytest.mark.parametrize("seed", range(1, 4))
def test_a_calm_start_is_not_held_against_the_expert_that_allows_for_claims(name, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(10_000) < 0.05) * rng.exponential(100, 10_000)
    assert back_test(default(name), {"mean": 0 * y + 5, "median": 0 * y}, y)[3000:].mean() > 2


@every_rule
def test_a_few_bad_targets_do_not_wipe_the_weights(name):
    y = 50 + 10 * np.sin(np.arange(3300) / 9)
    forecasts = y[:, None] + np.random.default_rng(1).normal(size=(3300, 8)) * NOISES
    spoiled = y * np.where(np.arange(3300) // 20 == 149, 100, 1)
    errors = [(back_test(default(name), forecasts, given) - y)[3000:] for given in (spoiled, y)]
    assert rms(errors[0]) < 1.1 * rms(errors[1])
