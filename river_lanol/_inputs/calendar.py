"""The calendar of a date, by its own wall clock.

A date's `Clock` has a chain of slots, one for each part below. A slot's `role` says which.
"""

import math

from river_lanol._runtime.compiling import kernel

PLAIN, INSTANT, HALF_HOUR, HOUR_OF_WEEK, MONTH, DAY_OF_YEAR = range(6)
DAY_SINE, DAY_COSINE, WEEKDAY, YEAR_SINE, YEAR_COSINE = range(6, 11)
MOVABLE_DAY, WORKING_DAY, DAY_OF_MONTH, N_ROLES = range(11, 15)  # saved models hold these numbers
ROLE_NAMES = {
    DAY_SINE: "sine of the time of day",
    DAY_COSINE: "cosine of the time of day",
    WEEKDAY: "weekday",
    YEAR_SINE: "sine of the season",
    YEAR_COSINE: "cosine of the season",
}
FIXED_FRAMES = dict.fromkeys(ROLE_NAMES, (0.0, math.sqrt(0.5))) | {WEEKDAY: (3.0, 2.0)}
_DAY = 86_400.0
_DAYS_TO_MARCH_0000 = 719_468
_LAST_DAY = 31  # of any month
# Days from Easter: Carnival and Ash Wednesday, Maundy Thursday to Easter Monday, Ascension and the
# day after, Whitsun, and Corpus Christi.
_BEFORE_EASTER = sum(1 << days for days in (48, 47, 46, 3, 2, 1))
_FROM_EASTER = sum(1 << days for days in (0, 1, 39, 40, 49, 50, 60))


@kernel
def _weekday(days: int) -> int:
    """Return 0 for a Monday."""
    return (days + 3) % 7


@kernel
def _civil(days: int) -> tuple[int, int, int]:
    """Return the year, month and day, as Hinnant's civil_from_days does.

    A year begins in March, and months and days count from 0.
    """
    era, day = (days + _DAYS_TO_MARCH_0000) // 146_097, (days + _DAYS_TO_MARCH_0000) % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    return 400 * era + year, month, day - (153 * month + 2) // 5


@kernel
def _easter(year: int) -> int:
    """Return Western Easter Sunday in days since 1970, by Gauss's rule in Lichtenberg's form."""
    century, cycle = year // 100, year % 19
    moon = (19 * cycle + 15 + (3 * century + 3) // 4 - (8 * century + 13) // 25) % 30
    march = 365 * year + year // 4 - century + year // 400 - _DAYS_TO_MARCH_0000
    full_moon = march + 20 + moon - (moon + cycle // 11) // 29
    return full_moon + 7 - (full_moon + 4) % 7


@kernel
def _movable_day(days: int, year: int, month: int, day: int) -> int:
    """Name a day as holidays that move are named: by Easter, or as the 4th Thursday of November."""
    since = days - _easter(year + (month == 11))
    if abs(since) < 63 and (_FROM_EASTER >> since if since >= 0 else _BEFORE_EASTER >> -since) & 1:
        return 600 + since
    # A fourth Monday is told apart if it is also the last.
    week = 5 if day // 7 == 3 and _civil(days + 7)[1] != month else day // 7
    return (6 * month + week) * 7 + _weekday(days)


@kernel
def _day_of(role: int, days: int) -> int:
    year, month, day = _civil(days)
    if role == MOVABLE_DAY:
        return _movable_day(days, year, month, day)
    if role == DAY_OF_MONTH:
        return _LAST_DAY if day > 26 and _civil(days + 1)[2] == 0 else day
    if role == WORKING_DAY and _weekday(days) > 4:  # a holiday at the weekend changes less
        return 400
    return month if role == MONTH else 31 * month + day


@kernel
def is_slot_of_time(role: int) -> bool:
    """Say whether a part is a category, which never holds a column. The Clock's own slot is one."""
    return HALF_HOUR <= role < DAY_SINE or role >= MOVABLE_DAY


@kernel
def calendar_value(role: int, wall_seconds: float) -> float:
    days = math.floor(wall_seconds / _DAY)
    time, weekday = wall_seconds / _DAY - days, _weekday(days)
    if role == HALF_HOUR:
        return math.floor(time * 48.0 + 1e-6)
    if role == HOUR_OF_WEEK:
        return weekday * 24.0 + math.floor(time * 24.0 + 1e-6)
    if role == WEEKDAY:
        return weekday
    if is_slot_of_time(role):
        return _day_of(role, days)
    turn = time if role <= DAY_COSINE else days / 365.2425 % 1.0
    return math.sin(math.tau * (turn + 0.25 * (role == DAY_COSINE or role == YEAR_COSINE)))
