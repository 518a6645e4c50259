"""Prediction intervals: adaptive conformal multipliers on a local scale of the error.

The scale mixes four guesses at the absolute error: that of the awake balls, that of the last few
rows, a log-linear model on the columns, and the caller's own. Each side's multiplier goes up
after a miss and down after a hit, by steps that balance at the nominal rate on any stream.
"""

import math

import numpy as np

from river_lanol._inputs.columns import CATEGORY_STEP
from river_lanol._inputs.rows import ISSUED, LOWER, POINT, UPPER, Rows
from river_lanol._inputs.scales import clamp
from river_lanol._net.balls import MASS, Balls, per_ball
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import total
from river_lanol._runtime.tables import integer, real, scratch, table

_BALLS, _RECENT, _MODELLED, _HINT = range(4)
_BALL_MEMORY = 60.0
_BALL_LEAN = 8.0
_RECENT_RATE = 0.25
_USUAL_MEMORY = 200.0
_MIX_RATE = 0.03
_SLOPE_RATE = 0.02
_MOST_COLUMNS = 64
_HASHED = 192
_AMPLE = 2.0
_LATE_STEP = 0.015  # feedback that comes late overshoots at a greater one
_SLOWEST_STEP = 0.04


class Intervals(Balls):
    miss_rate = real()  # on each side
    n_errors = integer()
    recent_error = real()
    usual_error = real()
    usual_hint = real()
    below_factor = real()
    above_factor = real()
    guess_weights = table(np.float64, 1, 4)
    error_slopes = table(np.float32, _MOST_COLUMNS + _HASHED)
    ball_errors = per_ball(np.float64)
    error_guesses = scratch(np.float64, 1, 4)


@kernel
def begin_intervals(s: Intervals) -> None:
    s.n_errors = 0
    s.recent_error = s.usual_error = s.usual_hint = 0.0
    s.below_factor = s.above_factor = 0.8 * math.log(0.5 / s.miss_rate) + 0.1
    s.guess_weights[0] = 0.25


@kernel
def _error_term(s: Intervals, column: int) -> tuple[int, float]:
    """Return a column's place in `error_slopes`, and its value. Categories are hashed."""
    z = s.z[column >> 3, column & 7]
    if s.is_category[s.slot_of[column]]:
        return _MOST_COLUMNS + (int(z / CATEGORY_STEP) + 31 * column) % _HASHED, 1.0
    return column, clamp(float(z), 2.0)


@kernel
def write_interval(s: Intervals, rows: Rows, row: int, hint: float) -> None:
    """Put the ends around the row's POINT. `hint` is any number that rises with the error."""
    local, log_ratio = 0.0, 0.0
    for column in range(min(s.n_columns, _MOST_COLUMNS)):
        place, value = _error_term(s, column)
        log_ratio += s.error_slopes[place] * value
    for net in range(s.nets):
        error = s.usual_error
        for level in range(s.path_length[net]):
            ball = s.path[net, level]
            mass = min(s.tally[ball, MASS], _BALL_MEMORY)
            error += (s.ball_errors[ball] - error) * (mass / (mass + _BALL_LEAN))
        local += error
    s.error_guesses[0, _BALLS], s.error_guesses[0, _RECENT] = local / s.nets, s.recent_error
    s.error_guesses[0, _MODELLED] = s.usual_error * math.exp(clamp(log_ratio, 6.0))
    s.error_guesses[0, _HINT] = s.usual_error * (hint / s.usual_hint if s.usual_hint else 1.0)
    scale = total(s.error_guesses[0] * s.guess_weights[0])
    rows.answers[row, LOWER] = rows.answers[row, POINT] - s.below_factor * scale
    rows.answers[row, UPPER] = rows.answers[row, POINT] + s.above_factor * scale


@kernel
def _learn_factors(s: Intervals, rows: Rows, row: int, y: float, w: float, mode: int) -> None:
    lower, upper = rows.answers[row, LOWER], rows.answers[row, UPPER]
    step = w * max(_SLOWEST_STEP, 1.5 / math.sqrt(s.n_errors + 9.0))
    if mode & ISSUED:
        # Late misses come in runs. Those that are long since made up for must not count again.
        width, lower, upper = upper - lower, rows.issued[0], rows.issued[1]
        is_made_up = (y < lower or y > upper) and width > _AMPLE * (max(y, upper) - min(y, lower))
        step = 0.0 if is_made_up or not lower < upper else w * _LATE_STEP
    s.below_factor *= math.exp(step * (1.0 * (y < lower) - s.miss_rate))
    s.above_factor *= math.exp(step * (1.0 * (y > upper) - s.miss_rate))
    s.below_factor = min(max(s.below_factor, 0.01), 1e3)
    s.above_factor = min(max(s.above_factor, 0.01), 1e3)


@kernel
def learn_interval(
    s: Intervals, rows: Rows, row: int, y: float, hint: float, w: float, mode: int
) -> None:
    """Learn from the row's answers, once its paths have grown."""
    error = abs(y - rows.answers[row, POINT]) if s.now else 0.0
    for net in range(s.nets):
        for level in range(s.path_length[net]):
            ball = s.path[net, level]
            rate = w / min(s.tally[ball, MASS], _BALL_MEMORY + w)
            s.ball_errors[ball] = s.ball_errors[ball] * (1.0 - rate) + error * rate
    if s.now == 0:
        return
    w = min(w, 4.0)
    guesses, weights = s.error_guesses[0], s.guess_weights[0]
    scale = total(guesses * weights)
    if scale > 1e-200:
        _learn_factors(s, rows, row, y, w, mode)
        # Up the Laplace likelihood of the error.
        pull = _MIX_RATE * w * min(error / scale - 1.0, 6.0)
        weights = weights * (1.0 + (guesses * weights / scale - weights) * pull) + 1e-4
        s.guess_weights[0] = weights / total(weights)
        n_columns = min(s.n_columns, _MOST_COLUMNS)
        pull = min(error / (guesses[_MODELLED] + 1e-200) - 1.0, 4.0) * w
        pull *= _SLOPE_RATE / math.sqrt(n_columns * (1.0 + min(s.n_errors, 20_000) / 1000.0))
        for column in range(n_columns):
            place, value = _error_term(s, column)
            s.error_slopes[place] = clamp(s.error_slopes[place] + pull * value, 4.0)
    s.n_errors += 1
    rate = min(w / min(s.n_errors, _USUAL_MEMORY), 1.0)
    s.usual_error += (error - s.usual_error) * rate
    s.usual_hint += (hint - s.usual_hint) * rate
    s.recent_error += (error - s.recent_error) * max(rate, _RECENT_RATE * w)
