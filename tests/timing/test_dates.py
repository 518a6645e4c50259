"""Dates, counters and many series, from raw rows."""

import numpy as np
import pandas as pd
import pytest

from river_lanol import members
from tests.naive import calendar as naive
from tests.scores import back_test, forest, frozen_loss, live_loss, named, net


def office_load(times, rng):
    is_open = (times.day_of_week < 5) & (times.hour >= 9) & (times.hour < 17)
    return is_open + rng.normal(0, 0.1, len(times))


def test_a_date_brings_its_weekday_and_time_of_day():
    times = pd.date_range("2023-01-02", periods=4000, freq="h")
    y = office_load(times, np.random.default_rng(0))
    assert live_loss(forest(y), {"at": times}, y, delay=100) < 0.15


@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Kolkata"])
def test_the_calendar_is_that_of_the_value_s_own_wall_clock(zone):
    """It learns in a winter in Oslo, and is asked in spring, after the clocks have changed."""
    rng = np.random.default_rng(0)
    learned = pd.date_range("2021-11-01", "2023-03-01", freq="3h", tz="Europe/Oslo")
    learned += pd.to_timedelta(rng.integers(3, size=len(learned)), unit="h")
    asked = pd.date_range("2023-03-06", periods=700, freq="h", tz=zone)
    y, truth = office_load(learned, rng), office_load(asked, rng)
    assert frozen_loss(forest(y), {"at": learned}, y, {"at": asked}, truth) < 0.15


@pytest.mark.parametrize("is_date", [False, True], ids=["counter", "date"])
def test_a_trend_is_carried_across_the_wait_for_labels(is_date):
    t = np.arange(5000)
    X = {"t": pd.to_datetime(t * 3600, unit="s") if is_date else t}
    y = t / 100 + np.random.default_rng(0).normal(0, 0.2, 5000)
    assert live_loss(forest(y), X, y, delay=200) < 0.4  # the last label is 2 behind


@pytest.mark.parametrize(("make", "allowed"), [(forest, 1.1), (net, 1.25)], ids=["forest", "net"])
def test_a_counter_that_tells_nothing_does_little_harm(make, allowed):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=4000), "serial": np.arange(4000)})
    y = np.sin(2 * X.a.to_numpy()) + rng.normal(0, 0.2, 4000)
    with_it, without = (live_loss(make(y), each, y, delay=300) for each in (X, X[["a"]]))
    assert with_it < allowed * without


def test_series_share_their_calendar_though_their_sizes_differ_a_thousandfold():
    rng, days = np.random.default_rng(0), pd.date_range("2022-01-03", periods=200).repeat(25)
    shop = np.tile(np.arange(25), 200)
    weekly = np.array([1, 0.8, 0.9, 1, 1.3, 1.8, 0.5])[days.day_of_week]
    y = np.geomspace(3, 3000, 25)[shop] * weekly * rng.lognormal(0, 0.05, len(days))
    X = {"day": days, "shop": named(shop)}

    def misses(**params):
        """Return the relative error of each fifth of the shops. The noise alone gives 0.04."""
        said = back_test(forest(y, **params), X, y, delay=7 * 25)
        return abs(said / y - 1)[-1500:].groupby(shop[-1500:] // 5).mean()

    assert misses(members=[members.Series()]).max() < 0.06
    assert misses().max() < 0.06


SPECIAL_DAYS = {
    "fourth Thursday of November": lambda day: naive.movable_day(day)[:3] == (11, 4, 3),
    "last Monday of August": lambda day: (day.month, day.weekday()) == (8, 0) and day.day > 24,
    "Good Friday": lambda day: naive.movable_day(day) == ("Easter", -2),
    "4 July on a working day": lambda day: naive.working_day(day) == (7, 4),
    "last of the month": lambda day: naive.day_of_month(day) == "last",
}


def test_special_days_are_learned_from_the_years_before():
    days = pd.date_range("2005-01-01", "2020-12-31")
    marks = pd.DataFrame({name: map(rule, days.date) for name, rule in SPECIAL_DAYS.items()})
    y = np.random.default_rng(0).normal(2, 0.05, len(days)) - marks.any(axis=1).to_numpy()
    said = back_test(forest(y), {"day": days}, y, delay=14)
    drops = {name: 2 - said[mark & (days.year > 2012)].mean() for name, mark in marks.items()}
    # Effects are shrunk, so a day that comes once a year has about half of its drop after eight.
    assert all(0.45 < drop < 1.1 for drop in drops.values())
    assert drops["last of the month"] == pytest.approx(1, abs=0.1)
    assert abs(2 - said[~marks.any(axis=1) & (days.year > 2012)].mean()) < 0.03
