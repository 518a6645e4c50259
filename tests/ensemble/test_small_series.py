import numpy as np
import pandas as pd
import pytest

import river_lanol as lanol

SIZES = {"large": 20_000, "middling": 600, "small": 20}


def relative_errors(members=None):
    """Return each series' mean absolute error over that of its true mean."""
    rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", periods=1000)
    X = pd.MultiIndex.from_product([days, SIZES], names=["day", "shop"]).to_frame(index=False)
    is_reversed = X.shop == "middling"
    mean = X.shop.map(SIZES) * np.where((X.day.dt.day_of_week > 4) ^ is_reversed, 2.0, 1.0)
    y = mean * rng.gamma(50, 1 / 50, len(X))
    said = lanol.NetForestRegressor(seed=1, members=members).predict_learn_many(X, y, delay=21)
    errors = pd.DataFrame({"said": said - y, "best": mean - y})[1500:].abs().groupby(X.shop).mean()
    return errors.said / errors.best


def test_a_series_a_thousandth_the_size_is_forecast_about_as_well_as_the_largest():
    assert relative_errors().max() < 1.3


def test_series_learns_weekly_patterns_that_differ_by_series():
    assert relative_errors([lanol.members.Series()]).tolist() == pytest.approx([1] * 3, abs=0.2)
