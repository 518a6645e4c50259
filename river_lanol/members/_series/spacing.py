"""How far apart a series' dates are, and the seasons that follow from that."""

import numpy as np

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch_real
from river_lanol.members._series.panel import Panel

HOUR, DAY, WEEK, YEAR = 3600.0, 86_400.0, 604_800.0, 31_556_952.0
MONTH = YEAR / 12
_FIRST_PERIOD = 2**40  # so that none is negative
_LONGEST_SEASON = 2016  # periods: a week of five minutes
_JITTER = 0.15  # of a period
_GRID_RATE = 0.2  # for a period
_MANY = 8  # series
_MOST_VOTES = 64
_MOST_IRREGULAR, _MEMORY = 0.5, 500


class Spacing(Panel):
    has_given_seasons = integer(at_most=1)
    step = real()  # seconds, or 0 until a series has had two dates
    origin = real()
    n_votes = integer()
    voted_at = real()
    n_gaps = integer()
    irregular_share = real()  # of the labels of known series: those not of their next period
    time = scratch_real()  # the row's, by its wall clock; NaN if it has none


@kernel
def period_of(s: Spacing, time: float) -> int:
    periods = (time - s.origin) / s.step if s.step else 0.0
    return _FIRST_PERIOD + int(np.rint(min(max(periods, -1e12), 1e12)))


@kernel
def is_regular(s: Spacing) -> bool:
    return s.irregular_share < _MOST_IRREGULAR  # type: ignore[no-any-return]


@kernel
def is_sure(s: Spacing) -> bool:
    """Say whether rows are those of series: a gap has recurred, or many share their dates."""
    return is_regular(s) and (s.n_votes > 0 or s.n_series >= _MANY)


@kernel
def rounded_step(gap: float) -> float:
    """Return a whole number of the largest unit that nearly divides the gap."""
    for unit in (MONTH, DAY, HOUR, 60.0, 1.0):
        step = np.rint(gap / unit) * unit
        if step and abs(gap - step) < (0.07 if unit == MONTH else _JITTER) * unit:
            return float(step)
    return max(float(np.rint(gap * 1e3)), 1.0) * 1e-3


@kernel
def _length(s: Spacing, cycle: float) -> int:
    n = np.rint(cycle / s.step) if s.step else 0.0
    return int(n) if 2 <= n <= _LONGEST_SEASON and abs(n * s.step / cycle - 1.0) < 0.005 else 0


@kernel
def set_step(s: Spacing, step: float) -> None:
    """Records count in periods, so they begin anew."""
    s.step, s.origin, s.n_votes = step, s.time, 0
    s.n_series, s.n_heads, s.series = 0, 0, -1
    if not s.has_given_seasons:
        s.short, s.long = _length(s, DAY), _length(s, WEEK)
        if not s.short:
            s.short, s.long = s.long or _length(s, YEAR) or _length(s, HOUR), 0


@kernel
def _count_gap(s: Spacing, is_next: bool) -> None:
    s.n_gaps = min(s.n_gaps + 1, _MEMORY)
    s.irregular_share += (1.0 - is_next + 1e-20 - s.irregular_share) / (s.n_gaps + 1.0)


@kernel
def follow_gap(s: Spacing, gap: float) -> bool:
    """Take in the time since the series' last label, and say whether this one is its next.

    The commonest gap becomes the step, by Boyer and Moore's vote, in which each date votes once.
    """
    is_february = s.step == MONTH and rounded_step(gap) == 4 * WEEK
    if gap > 0.0 and s.time != s.voted_at and not is_february:
        s.voted_at = s.time
        if rounded_step(gap) == s.step:
            s.n_votes = min(s.n_votes + 1, _MOST_VOTES)
        elif s.n_votes:
            s.n_votes -= 1
        else:
            _count_gap(s, False)
            set_step(s, rounded_step(gap))
            return False
    if not s.step:
        return False
    off_grid = (s.time - s.origin) / s.step - (s.period - _FIRST_PERIOD)
    is_next = s.period == s.last + 1 and abs(off_grid) < _JITTER
    if gap > 0.0 and rounded_step(gap) == s.step:  # the grid follows, if weeks now begin on Fridays
        s.origin += off_grid * s.step * _GRID_RATE / s.n_series
    _count_gap(s, is_next)
    return bool(is_next)
