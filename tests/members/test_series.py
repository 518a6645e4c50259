"""Series finds the key and the spacing, and forecasts each series in its own units."""

import pickle

import numpy as np
import pandas as pd
import pytest

import river_lanol as lanol
from river_lanol import members
from river_lanol.members._series import smoothing
from tests.learners import state
from tests.naive.series import holt_winters
from tests.scores import back_test, forest, named, wavy


def panel(
    n_series, n_periods, freq="D", season=(1, 0.7, 0.9, 1, 1.3, 1.8, 0.4), noise=0.03, **dates
):
    """Return rows in order of time, their targets, and the targets' means."""
    days = pd.date_range("2021-01-04", periods=n_periods, freq=freq, **dates)
    X = pd.DataFrame({"day": days.repeat(n_series)})
    X["shop"] = named(np.tile(np.arange(n_series), n_periods))
    means = np.outer(np.resize(season, n_periods), np.geomspace(2, 2000, n_series)).ravel()
    return X, means * np.random.default_rng(0).normal(1, noise, len(X)), means


def learned(X, y, **params):
    model = forest(y, **params)
    model.learn_many(X, y)
    return model


def relative_error(said, means):
    return np.abs(np.asarray(said) / means - 1).mean()


@pytest.mark.parametrize("horizon", [1, 5, 30])
def test_a_smoothing_model_is_holt_winters(horizon):
    X, y, _ = panel(1, 100 + horizon)
    X, y = X[["day"]], y * np.linspace(1, 1.5, len(y))
    model = learned(X[:100], y[:100], members=[members.Series()])
    model.predict_many(X[-1:])
    rates = [smoothing.RATES[row][3] for row in (0, 3, 6, 9, 10, 12)]
    said = model._engine.parts["member Series"].bare[0, 3]
    assert said == pytest.approx(holt_winters(y[:100], horizon, 7, *rates), rel=1e-4)


def two_keys(rng, X):
    number = X.pop("shop").str[3:].astype(int)
    return X.assign(town=named(number.to_numpy() // 8), item=named(number.to_numpy() % 8))


LAYOUTS = {
    "text": (lambda rng, X: X, {"shop"}),
    "whole number": (lambda rng, X: X.assign(shop=X.shop.str[3:].astype(int)), {"shop"}),
    "two columns": (two_keys, {"town", "item"}),
    "weather": (lambda rng, X: X.assign(air=rng.choice(["dry", "wet"], len(X))), {"shop"}),
    "a count": (lambda rng, X: X.assign(guests=rng.integers(999, size=len(X))), {"shop"}),
    "a row's id": (lambda rng, X: X.assign(id=named(np.arange(len(X)))), {"shop"}),
    "another date": (
        lambda rng, X: X.assign(built=X.day[:: len(X) // 24].tolist() * 240),
        {"shop"},
    ),
    "by shop": (lambda rng, X: X.sort_values(["shop", "day"]), {"shop"}),
    "shuffled days": (lambda rng, X: X.sample(frac=1, random_state=0).sort_values("day"), {"shop"}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_key_is_found(layout):
    X, y, means = panel(24, 240)
    lay_out, key = LAYOUTS[layout]
    X = lay_out(np.random.default_rng(0), X)
    past, ahead = X[X.index < 24 * 226], X[X.index >= 24 * 226]
    model = learned(past, y[past.index])
    assert set(model.health["series_key"]) == key
    assert relative_error(model.predict_many(ahead), means[ahead.index]) < 0.03


def test_a_named_key_is_kept_and_may_be_numbers():
    X, y, means = panel(3, 100)
    X = X.assign(shop=np.tile([0.5, 1.5, 2.5], 100))
    model = learned(X[:-9], y[:-9], series=["shop"])
    assert (model.health["series_key"], model.health["n_series"]) == (["shop"], 3)
    assert relative_error(model.predict_many(X[-9:]), means[-9:]) < 0.03
    assert model.clone().series == pickle.loads(pickle.dumps(model)).series == ["shop"]


def test_a_date_that_is_sent_again_changes_no_key():
    X, y, _ = panel(40, 60)
    X["guests"] = np.random.default_rng(0).integers(999, size=len(X))
    model = learned(X, y)
    model.learn_many(X[-40:].assign(guests=-1), y[-40:])
    assert (model.health["series_key"], model.health["n_series"]) == (["shop"], 40)


@pytest.mark.parametrize(
    ("freq", "seasons"),
    {
        "15min": [96, 672],
        "h": [24, 168],
        "D": [7],
        "B": [7],
        "W": [52],
        "ME": [12],
        "QS": [4],
        "YS": [],
    }.items(),
)
def test_the_seasons_follow_from_the_spacing(freq, seasons):
    X, y, _ = panel(2, 40, freq)
    assert learned(X, y).health["series_seasons"] == seasons


def test_a_season_keeps_to_the_wall_clock():
    X, y, _ = panel(
        1, 24 * 86, "h", season=[0.5], tz="Europe/Paris"
    )  # summer time begins on day 83
    means = np.where(X.day.dt.hour.between(9, 17), 10.0, 1.0)
    model = learned(X[:-24], (means * y)[:-24])
    assert relative_error(model.predict_many(X[-24:]), means[-24:]) < 0.1


def test_series_go_on_through_gaps_a_refund_and_a_wild_label():
    X, y, means = panel(10, 200)
    y[500], y[900] = -5.0, 1e9
    is_kept = np.random.default_rng(0).random(1930) > 0.2
    model = learned(X[:1930][is_kept], y[:1930][is_kept])
    assert relative_error(model.predict_many(X[1930:]), means[1930:]) < 0.04


def test_weeks_may_come_to_begin_on_another_day():
    X, y, _ = panel(5, 200, "W", season=[1])
    X.loc[250:, "day"] += pd.Timedelta(days=3)
    assert learned(X, y).health["n_series"] == 5


def test_rows_at_uneven_times_are_no_series():
    X, y = wavy(4000)
    seconds = np.random.default_rng(0).geometric(0.05, 4000).cumsum()
    X["when"] = pd.to_datetime(seconds, unit="s")
    model, others = forest(y), [each for each in members.default() if each.name != "Series"]
    errors = [
        (back_test(m, X, y, delay=50) - y)[200:].std() for m in (model, forest(y, members=others))
    ]
    assert model.health["series_spacing"] is None
    assert errors[0] < 1.05 * errors[1]


def test_rows_without_a_date_keep_no_room_for_series():
    assert learned(*wavy(50)).health["series_room"] == 0


def test_idle_series_make_room_and_busy_ones_do_not():
    X, y, _ = panel(400, 30)
    model = learned(X[:6000], y[:6000], max_size=1)
    health = model.health
    assert health["n_series"] == health["series_room"] < 400
    assert (health["n_series_evicted"], health["n_labels_without_room"] > 0) == (0, True)
    X["shop"] = "new " + X.shop
    model.learn_many(X[6000:], y[6000:])
    assert model.health["n_series_evicted"] == health["n_series"] == model.health["n_series"]


def test_a_huge_newcomer_leaves_the_small_series_alone():
    X, y, means = panel(20, 200)
    is_giant = (X.shop == "id 19").to_numpy()
    y[is_giant] *= 1000
    kept = ~is_giant | (X.index > 3000)
    said = back_test(forest(y), X[kept], y[kept], moment="day", delay=pd.Timedelta(days=1))
    scored = (X.index > 3000) & ~is_giant
    assert relative_error(said[scored[kept]], means[scored]) < 0.02


def test_an_offer_is_learned_across_series():
    X, y, means = panel(60, 80)
    X["offer"] = 1.0 * (np.random.default_rng(1).random(len(X)) < 0.05)
    X.loc[4740:, "offer"], lift = 1.0, 1 + 0.5 * X.offer.to_numpy()
    model = learned(X[:4740], (y * lift)[:4740], members=[members.Series()])
    assert relative_error(model.predict_many(X[4740:]), 1.5 * means[4740:]) < 0.05


def test_a_short_history_of_very_many_series_is_ready_to_forecast():
    X, _, means = panel(3000, 22)
    rng = np.random.default_rng(0)
    X["offer"] = 1.0 * (rng.random(len(X)) < 0.2)
    means = means * (1 + 0.5 * X.offer.to_numpy())
    y = rng.poisson(means) * 1.0
    said = learned(X[:-3000], y[:-3000]).predict_many(X[-3000:])
    assert np.abs(said - y[-3000:]).mean() < 0.4 * np.abs(y[-24000:-21000] - y[-3000:]).mean()


@pytest.mark.parametrize("n_months", [1, 2, 3, 12, 13, 14])
def test_series_are_forecast_from_their_first_labels_on(n_months):
    X, y, means = panel(40, n_months + 3, "MS", season=[1], noise=0.002)
    said = learned(X[:-120], y[:-120]).predict_many(X[-33:])  # six labels go to finding the key
    assert np.abs(said / means[-33:] - 1).max() < 0.05


def test_history_alone_gives_a_trend_that_goes_on():
    X, y, _ = panel(1, 800, season=[1], noise=0.5)
    line = 100 + 0.5 * np.arange(800)
    said = learned(X[:700], (line + y - 2)[:700]).predict_many(X[700:])
    assert np.abs(said - line[700:]).max() < 0.1 * (line[-1] - line[700])


def walks(n_series, n_periods):
    X, _, sizes = panel(n_series, n_periods, season=[1])
    steps = np.random.default_rng(0).normal(0, 0.01, (n_periods, n_series))
    return X, sizes * np.exp(steps.cumsum(axis=0).ravel())


def test_history_alone_gives_intervals_that_widen():
    X, y = walks(100, 216)
    said = learned(X[:20_000], y[:20_000]).predict_many(X[20_000:], with_interval=True)
    widths = ((said.upper - said.lower) / said.prediction).to_numpy().reshape(16, 100).mean(axis=1)
    assert widths[[0, 3, 15]] == pytest.approx(0.04 * np.array([1, 2, 4]), rel=0.25)


def test_a_row_that_is_asked_about_each_day_is_judged_at_each_horizon():
    X, y = walks(30, 130)
    model, covered = forest(y, confidence_level=0.8), []
    for start in range(0, 3600, 30):
        said, truth = (
            model.predict_many(X[start : start + 240], with_interval=True),
            y[start:][:240],
        )
        covered.append(((said.lower <= truth) & (truth <= said.upper)).to_numpy().reshape(8, 30))
        model.learn_many(X[start : start + 30], y[start : start + 30])
    assert np.mean(covered[40:], axis=(0, 2)) == pytest.approx([0.8] * 8, abs=0.05)
    judged = model._engine.parts["member stacker"].blend.sums[..., -1].sum(axis=0)
    assert judged[3] > 2 * judged[0] > 0  # the horizons from 5 to 8, and 1


def test_frames_equal_rows_and_a_pickle_resumes_bit_for_bit():
    X, y, _ = panel(50, 60)
    X["price"] = np.random.default_rng(0).random(len(X))
    model = learned(X[:1000], y[:1000])
    twin, rows = pickle.loads(pickle.dumps(model)), X.to_dict("records")
    assert model.predict_many(X[1000:]).tolist() == [twin.predict_one(x) for x in rows[1000:]]
    model.learn_many(X[1000:], y[1000:])
    for x, target in zip(rows[1000:], y[1000:]):
        twin.learn_one(x, target)
    assert state(model) == state(twin)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: lanol.NetForestRegressor(series="shop"), "list of feature names"),
        (lambda: lanol.NetForestRegressor(series=list("abcdefghi")), "up to 8"),
        (lambda: lanol.NetForestRegressor(series=["a"], members=[members.KNN()]), "not listed"),
        (lambda: members.Series(seasons=[1]), "seasons"),
        (lambda: members.Series(seasons=[2, 4, 8]), "up to 2"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
