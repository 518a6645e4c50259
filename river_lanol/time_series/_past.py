"""The recent past of a series, and the features that a forecast draws from it."""

import math

from river_lanol._runtime import checks
from river_lanol.time_series._requests import LONGEST_HORIZON, Row

_LEAST_MEMORY = 2 * LONGEST_HORIZON  # values
_RECENT = 3  # values before the last
_SEASONS = 7
_PROFILE_MEMORY = 6  # seasons
_ECHOES = (1, _SEASONS)  # the seasons back whose whole situation is compared with today's


class Past:
    """Values and their features. The series counts from 0, and `first` is the oldest kept."""

    def __init__(self, period: int) -> None:
        self.period = period
        self.first = 0
        self.ys: list[float] = []
        self.xs: list[Row] = []
        # For each of `_ECHOES`: a smoothed level, and the usual distance from it at each place.
        self.levels: list[list[float]] = [[] for _ in _ECHOES]
        self.profiles: list[list[float]] = [[] for _ in _ECHOES]

    @property
    def end(self) -> int:
        return self.first + len(self.ys)

    def append(self, y: float, x: Row) -> None:
        """Take in the next value. Old ones go in bulk, which is quicker."""
        for seasons, levels, profile in zip(_ECHOES, self.levels, self.profiles):
            length = seasons * self.period
            usual = profile[-length] if self.end >= length else 0.0
            level = levels[-1] if levels else y
            level += (y - usual - level) / min(self.end + 1, max(self.period, 4))
            levels.append(level)
            profile.append(
                usual + (y - level - usual) / min(self.end // length + 1, _PROFILE_MEMORY)
            )
        self.xs.append(x)
        self.ys.append(y)
        memory = max(_LEAST_MEMORY, 2 * _SEASONS * self.period)
        if (surplus := len(self.ys) - memory) > memory // 8:
            self.first += surplus
            del self.xs[:surplus]
            for values in self.ys, *self.levels, *self.profiles:
                del values[:surplus]

    def describe(self, origin: int, step: int, x: Row) -> tuple[Row, float]:
        """Return the features for the value `step` after `origin`, and the level it starts from.

        Values are relative to that level, so that a trend never leaves the range learned.
        """
        period, ys, now = self.period, self.ys, origin - self.first
        level, row = ys[now], dict(x)
        row["series", "step"], row["series", "level"] = step, level
        for lag in range(1, min(_RECENT, now) + 1):
            row["series", "recent", lag] = ys[now - lag] - level
        if period > 1:
            angle = math.tau * ((origin + step) % period) / period
            row["series", "sine"], row["series", "cosine"] = math.sin(angle), math.cos(angle)
        for seasons, levels, profile in zip(_ECHOES, self.levels, self.profiles):
            row["series", "smooth", seasons] = levels[now] - level
            if (then := now - -step % (seasons * period)) >= 0:
                row["series", "usual", seasons] = levels[now] + profile[then] - level
                row["series", "usual rise", seasons] = profile[then] - profile[now]
        unseen = (step - 1) // period  # seasons back that still lie in the future
        for season in range(1, _SEASONS + 1):
            if (then := now + step - (unseen + season) * period) < 0:
                break
            row["series", "season", season] = ys[then] - level
            if season in _ECHOES and then >= step:
                row["series", "rise", season] = ys[then] - ys[then - step]
                _add_changes(row, season, x, self.xs[then])
        _add_changes(row, 0, x, self.xs[now])
        return row, level


def _add_changes(row: Row, season: int, x: Row, earlier: Row) -> None:
    for name, value in x.items():
        before = earlier.get(name)
        if isinstance(value, checks.NUMBER_TYPES) and isinstance(before, checks.NUMBER_TYPES):
            row["change", season, name] = checks.as_float(value) - checks.as_float(before)
