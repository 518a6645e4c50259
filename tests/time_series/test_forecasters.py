import pickle

import numpy as np
import pytest
from river import checks, compose, datasets, evaluate, metrics, time_series

import river_lanol as lanol
from river_lanol.time_series import AggregatedForecaster, NetForestForecaster

PERIOD = 6


def forest(period=PERIOD):
    return NetForestForecaster(period, lanol.NetForestRegressor(max_size=1, seed=0))


def mix(**arguments):
    seasonal = time_series.HoltWinters(0.2, 0.1, 0.3, PERIOD)
    return AggregatedForecaster([time_series.HoltWinters(0.99), seasonal], **arguments)


both = pytest.mark.parametrize("make", [forest, mix])


def seasonal(n, trend=0.0):
    t = np.arange(n)
    noise = np.random.default_rng(0).normal(0, 0.3, n)
    return (20 + trend * t + np.array([0, 5, 1, -4, 3, -5])[t % PERIOD] + noise).tolist()


def play(model, ys, horizon=3):
    forecasts = []
    for y in ys:
        forecasts.append(model.forecast(horizon))
        model.learn_one(y)
    return forecasts


class Says(time_series.base.Forecaster):
    """Forecasts fixed values, one for each step."""

    def __init__(self, values):
        self.values = values

    def learn_one(self, y, x=None):
        pass

    def forecast(self, horizon, xs=None):
        return self.values[:horizon]


@both
def test_river_conventions(make):
    checks.check_estimator(make())


@both
def test_rivers_evaluation_takes_it(make):
    flow = list(datasets.WaterFlow().take(200))
    errors = evaluate.evaluate(flow, make(), metrics.MAE(), 4).get()
    assert len(errors) == 4
    assert max(errors) < 2 * np.std([y for _, y in flow])


def test_each_step_has_weights_of_its_own():
    broken = Says([1e300, np.nan])
    model = AggregatedForecaster([Says([0.0, 3.0]), Says([3.0, 0.0]), broken], horizon=2)
    for y in np.random.default_rng(0).normal(0, 0.5, 200):
        model.learn_one(y)
    assert min(model.weights[1][0], model.weights[2][1]) > 0.9
    assert model.forecast(2) == pytest.approx([0, 0], abs=0.3)


def test_a_forecast_is_judged_on_the_value_that_it_was_for():
    ys, model = seasonal(300), mix()
    play(model, ys[:-PERIOD], PERIOD)
    assert model.forecast(PERIOD) == pytest.approx(ys[-PERIOD:], abs=1.2)
    assert len(model._issued) <= PERIOD


def test_members_that_are_not_ready_sleep():
    model = AggregatedForecaster([compose.Discard("a") | time_series.HoltWinters(0.5, 0.1, 0.1, 9)])
    assert play(model, [4, 7], 2) == [[0, 0], [4, 4]]


@pytest.mark.parametrize("trend", [0.0, 0.5])
def test_the_forest_finds_season_and_trend_from_history_alone(trend):
    ys, model = seasonal(1200, trend), forest()
    for y in ys[:-15]:
        model.learn_one(y)
    assert np.abs(np.subtract(model.forecast(15), ys[-15:])).mean() < 0.6


@pytest.mark.parametrize("period", [None, PERIOD])
def test_five_values_are_enough_for_a_sensible_forecast(period):
    model = forest(period)
    for y in 100, 103, 98, 101, 99:
        model.learn_one(y)
    assert model.forecast(20) == pytest.approx([100] * 20, abs=5)
    assert all(100 in interval for interval in model.forecast(3, with_interval=True))


def test_a_missing_value_keeps_its_place_in_the_season():
    ys, model = seasonal(306), forest()
    for t, y in enumerate(ys[:300]):
        model.learn_one({0: None, 1: np.nan}.get(t % 11, y))
    assert model.forecast(PERIOD) == pytest.approx(ys[300:], abs=1.2)


def test_quantiles_and_intervals_of_a_walk_spread_out():
    model = forest(None)
    for y in 500 + np.random.default_rng(0).normal(size=2000).cumsum():
        model.learn_one(y)
    spans = [each[0.975] - each[0.025] for each in model.forecast_quantiles(2, [0.025, 0.975])]
    assert spans == pytest.approx([3.9, 5.5], rel=0.25)
    first, *_, last = model.forecast(9, with_interval=True)
    assert (first.width, last.width) == pytest.approx((spans[0], 11.8), rel=0.3)


def test_a_forecaster_of_format_4_learns_again_from_the_values_that_it_kept():
    ys, model = seasonal(80), forest()
    saved = model.__getstate__() | {"format": 4}
    saved["learned"] = {"past": {"first": 7, "ys": ys[7:74], "xs": [{}] * 67}}
    model.__setstate__(saved)
    assert model.forecast(PERIOD) == pytest.approx(ys[74:], abs=1.2)


def test_the_forest_uses_features_that_are_known_in_advance():
    model, rng = forest(None), np.random.default_rng(0)
    for price in rng.uniform(1, 2, 600).tolist():
        model.learn_one(100 - 30 * price + rng.normal(), {"price": price, "shop": "north"})
    xs = [{"price": price, "shop": "north"} for price in (1.1, 1.9, 1.5)]
    assert model.forecast(3, xs) == pytest.approx([67, 43, 55], abs=2)


@both
def test_forecasts_are_not_negative_while_the_series_is_not(make):
    falling = [max(100.0 - 2 * t, 0.0) for t in range(70)]
    assert np.min(play(make(), falling, 8)) == 0


@both
def test_a_saved_model_resumes_and_a_clone_starts_anew(make):
    ys, model = seasonal(80), make()
    first = play(model, ys[:50])
    assert play(model.clone(), ys[:50]) == first
    assert play(pickle.loads(pickle.dumps(model)), ys[50:]) == play(model, ys[50:])


@both
def test_bad_input_is_refused_and_changes_nothing(make):
    ys, model, twin = seasonal(30), make(), make()
    for refused, message in [
        (lambda: model.learn_one(np.inf), "target"),
        (lambda: model.learn_one(1.0, [2.0]), "dict"),
        (lambda: model.forecast(-1), "horizon"),
        (lambda: model.forecast(2, [{}]), "each of the 2 steps"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            refused()
    assert play(model, ys) == play(twin, ys)


def test_a_bad_feature_never_enters_the_forests_past():
    model = forest()
    for _ in range(3):
        with pytest.raises(ValueError, match="'price'"):
            model.learn_one(1.0, {"price": np.inf})
        model.learn_one(1.0, {"price": 2.0})
    assert model.forecast(4) == pytest.approx([1] * 4)


@pytest.mark.parametrize(
    "build",
    [
        lambda: NetForestForecaster(period=0),
        lambda: NetForestForecaster(regressor=lanol.NetForestClassifier()),
        lambda: AggregatedForecaster([lanol.NetForestRegressor()]),
        lambda: mix(horizon=1.5),
    ],
)
def test_bad_arguments_are_refused_at_construction(build):
    with pytest.raises((TypeError, ValueError)):
        build()
