"""The calendar of a date, by its own wall clock.

A date's `Clock` has a chain of slots, one for each part below. A slot's `role` says which.
"""

import math

from river_lanol._runtime.compiling import kernel

PLAIN, INSTANT, HALF_HOUR, HOUR_OF_WEEK, MONTH, DAY_OF_YEAR = range(6)
DAY_SINE, DAY_COSINE, WEEKDAY, YEAR_SINE, YEAR_COSINE, N_ROLES = range(6, 12)
# These are categories that never hold a column. The Clock's own slot is the first.
SLOTS_OF_TIME = range(HALF_HOUR, DAY_SINE)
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


@kernel
def _month_and_day(days: int) -> tuple[int, int]:
    """Return the month from March and the day, both from 0, as Hinnant's civil_from_days does."""
    day = (days + _DAYS_TO_MARCH_0000) % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    return month, day - (153 * month + 2) // 5


@kernel
def calendar_value(role: int, wall_seconds: float) -> float:
    days = math.floor(wall_seconds / _DAY)
    time, weekday = wall_seconds / _DAY - days, (days + 3) % 7
    if role == HALF_HOUR:
        return math.floor(time * 48.0 + 1e-6)
    if role == HOUR_OF_WEEK:
        return weekday * 24.0 + math.floor(time * 24.0 + 1e-6)
    if role == WEEKDAY:
        return weekday
    if role <= DAY_OF_YEAR:
        month, day = _month_and_day(days)
        return month if role == MONTH else 31 * month + day
    turn = time if role <= DAY_COSINE else days / 365.2425 % 1.0
    return math.sin(math.tau * (turn + 0.25 * (role == DAY_COSINE or role == YEAR_COSINE)))


@kernel
def tells_the_date(role: int) -> bool:
    return MONTH <= role <= DAY_OF_YEAR or role >= YEAR_SINE
