"""The names of a day, from Python's own dates."""

import datetime

DAY = datetime.timedelta(days=1)
FROM_EASTER = {-48, -47, -46, -3, -2, -1, 0, 1, 39, 40, 49, 50, 60}


def easter(year):
    """Meeus's rule, which is not the one in the package."""
    a, (b, c) = year % 19, divmod(year, 100)
    h = (19 * a + b - b // 4 - (b - (b + 8) // 25 + 1) // 3 + 15) % 30
    weekday = (32 + 2 * (b % 4) + 2 * (c // 4) - h - c % 4) % 7
    month, day = divmod(h + weekday - 7 * ((a + 11 * h + 22 * weekday) // 451) + 114, 31)
    return datetime.date(year, month, day + 1)


def movable_day(date):
    if (since := (date - easter(date.year)).days) in FROM_EASTER:
        return "Easter", since
    nth = (date.day + 6) // 7
    return date.month, nth, date.weekday(), nth == 4 and (date + 7 * DAY).day < 8


def working_day(date):
    return (date.month, date.day) if date.weekday() < 5 else "weekend"


def day_of_month(date):
    return "last" if (date + DAY).day == 1 else date.day


def day_of_year(date):
    return date.month, date.day
