"""Two days share a calendar's code just if they share its name."""

import datetime

import numba
import numpy as np
import pytest

from river_lanol._inputs import calendar
from river_lanol._inputs.calendar import calendar_value
from tests.naive import calendar as naive

DAYS = np.r_[np.datetime64("1890") : np.datetime64("2110-01-01")]


@numba.njit
def codes_of(role, seconds):
    return [calendar_value(role, each) for each in seconds]


def test_the_oracle_knows_some_easters():
    assert [str(naive.easter(year)) for year in (1943, 2008, 2024)] == [
        "1943-04-25",
        "2008-03-23",
        "2024-03-31",
    ]


@pytest.mark.parametrize("name", ["movable_day", "working_day", "day_of_month", "day_of_year"])
def test_codes_and_names_match_one_to_one(name):
    codes = codes_of(getattr(calendar, name.upper()), DAYS.astype(int) * 86_400.0 + 86_399)
    names = list(map(getattr(naive, name), DAYS.astype(datetime.date)))
    assert len(set(zip(codes, names))) == len(set(codes)) == len(set(names))
