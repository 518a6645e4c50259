"""A regressor's quantiles and intervals: running quantiles of the error over a local scale.

The scale mixes four guesses at the absolute error: that of the awake balls, that of the last few
rows, a log-linear model on the columns, and how far the members disagree. Each level's quantile
goes up after a row above it and down after one below, by steps that balance at that level on any
stream. All of it learns from the predictions as they were given.
"""

import math

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import PREDICTION, MemberState
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs.columns import CATEGORY_STEP, Inputs, holds_categories
from river_lanol._inputs.rows import Rows, open_rows
from river_lanol._math.scalars import clamp
from river_lanol._runtime.access import four, opener
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import integer, real, scratch, table
from river_lanol._runtime.lanes import above, maximum, minimum, sqrt, total

_HALF = (0.005, 0.025, 0.05, 0.1, 0.175, 0.25, 0.375)
LEVELS = (*_HALF, 0.5, *(1.0 - level for level in reversed(_HALF)), 0.999)
N_LEVELS = len(LEVELS)
_BALLS, _RECENT, _MODELLED, _HINT, _, _SCALE, _DISAGREEMENT = range(7)  # the lanes of `doubt`
_RECENT_RATE = 0.25
_USUAL_MEMORY = 200.0
_MIX_RATE = 0.03
_SLOPE_RATE = 0.02
_MOST_COLUMNS = 64
_HASHED = 192
_AMPLE = 2.0
_LATE_STEP = 0.015  # feedback that comes late overshoots at a greater one
_SLOWEST_STEP = 0.04


class Quantiles(MemberState):
    answer_level = real()  # the quantile that the model predicts, or 0 for the mean
    floor = real()  # the range that targets are held to
    ceiling = real()
    n_errors = integer()
    recent_error = real()
    usual_disagreement = real()
    stretch_below = real()
    stretch_above = real()
    levels = table(np.float64, 1, N_LEVELS)
    ratios = table(np.float64, 1, N_LEVELS)  # of the error to its scale
    guess_weights = table(np.float64, 1, 4)
    error_slopes = table(np.float32, _MOST_COLUMNS + _HASHED)
    rising = scratch(np.float64, N_LEVELS)


_open = opener(Quantiles)


@kernel
def _begin(s: Quantiles) -> None:
    s.n_errors, s.stretch_below, s.stretch_above = 0, 1.0, 1.0
    s.recent_error = s.board.usual_error = s.usual_disagreement = 0.0
    s.guess_weights[0] = 0.25
    for i in range(N_LEVELS):
        s.ratios[0, i] = 0.7 * _logit(s.levels[0, i])
    for place in range(len(s.error_slopes)):
        s.error_slopes[place] = 0.0


@kernel
def _logit(level: float) -> float:
    return math.log(level / (1.0 - level))


@kernel
def _error_term(inputs: Inputs, column: int) -> tuple[int, float]:
    """Return a column's place in `error_slopes`, and its value. Categories are hashed."""
    z = inputs.z[column >> 3, column & 7]
    if holds_categories(inputs, column):
        return _MOST_COLUMNS + (int(z / CATEGORY_STEP) + 31 * column) % _HASHED, 1.0
    return column, clamp(float(z), 2.0)


@kernel
def _advise(s: Quantiles) -> None:
    board, inputs, log_ratio = s.board, s.inputs, 0.0
    if inputs.lowest >= 0.0 and s.ceiling == math.inf:
        board.answer[0] = max(board.answer[0], 0.0)
    for column in range(min(inputs.n_columns, _MOST_COLUMNS)):
        place, value = _error_term(inputs, column)
        log_ratio += s.error_slopes[place] * value
    doubt, usual = board.doubt, board.usual_error
    local = board.local_error / board.n_local_errors if board.n_local_errors else usual
    modelled = usual * math.exp(clamp(log_ratio, 6.0))
    hint = usual * (board.disagreement / s.usual_disagreement if s.usual_disagreement else 1.0)
    doubt[0, _BALLS], doubt[0, _RECENT] = local, usual if board.is_history else s.recent_error
    doubt[0, _MODELLED], doubt[0, _HINT] = modelled, hint
    doubt[0, PREDICTION], doubt[0, _DISAGREEMENT] = board.answer[0], board.disagreement
    doubt[0, _SCALE] = total(four(doubt, (0, 0)) * s.guess_weights[0])
    if s.answer_level:
        _sort_ratios(s)
        board.answer[0] = _quantile(s, s.answer_level)


@kernel
def _sort_ratios(s: Quantiles) -> None:
    """Fill `rising`, so that quantiles never cross."""
    for i in range(N_LEVELS):
        ratio, at = (
            s.ratios[0, i] * (s.stretch_above if s.ratios[0, i] > 0.0 else s.stretch_below),
            i,
        )
        while at and s.rising[at - 1] > ratio:
            s.rising[at], at = s.rising[at - 1], at - 1
        s.rising[at] = ratio


@kernel
def _quantile(s: Quantiles, level: float) -> float:
    upper = 1
    while upper < N_LEVELS - 1 and s.levels[0, upper] < level:
        upper += 1
    start, end = _logit(s.levels[0, upper - 1]), _logit(s.levels[0, upper])
    along = (_logit(level) - start) / (end - start)
    ratio = s.rising[upper - 1] + (s.rising[upper] - s.rising[upper - 1]) * along
    value = s.board.doubt[0, PREDICTION] + ratio * s.board.doubt[0, _SCALE]
    return min(max(value, max(s.floor, 0.0) if s.inputs.lowest >= 0.0 else s.floor), s.ceiling)  # type: ignore[no-any-return]


@kernel
def _take_back(s: Quantiles, rows: Rows) -> None:
    """Hold the coverage of the intervals that another process gave out."""
    lower, upper, miss_rate, y = rows.issued[0], rows.issued[1], rows.issued[2], rows.targets[0]
    width = (
        s.ratios[0, N_LEVELS - 3] * s.stretch_above - s.ratios[0, 1] * s.stretch_below
    ) * s.board.usual_error
    # Late misses come in runs. Those that are long since made up for must not count again.
    is_made_up = (y < lower or y > upper) and width > _AMPLE * (max(y, upper) - min(y, lower))
    if lower < upper and not is_made_up:
        s.stretch_below *= math.exp(_LATE_STEP * (1.0 * (y < lower) - miss_rate))
        s.stretch_above *= math.exp(_LATE_STEP * (1.0 * (y > upper) - miss_rate))
        s.stretch_below = min(max(s.stretch_below, 0.01), 1e3)
        s.stretch_above = min(max(s.stretch_above, 0.01), 1e3)


@kernel
def _learn_scale(s: Quantiles, error: float, w: float) -> None:
    """Step up the Laplace likelihood of the error."""
    inputs, guesses, weights = s.inputs, four(s.board.doubt, (0, 0)), s.guess_weights[0]
    scale = total(guesses * weights)
    pull = _MIX_RATE * w * min(error / scale - 1.0, 6.0)
    weights = weights * (1.0 + (guesses * weights / scale - weights) * pull) + 1e-4
    s.guess_weights[0] = weights / total(weights)
    n_columns, log_ratio = min(inputs.n_columns, _MOST_COLUMNS), 0.0
    modelled = guesses[_MODELLED]
    if s.board.is_late:  # the slopes have moved since
        for column in range(n_columns):
            place, value = _error_term(inputs, column)
            log_ratio += s.error_slopes[place] * value
        modelled = s.board.usual_error * math.exp(clamp(log_ratio, 6.0))
    pull = min(error / (modelled + 1e-200) - 1.0, 4.0) * w
    pull *= _SLOPE_RATE / math.sqrt(n_columns * (1.0 + min(s.n_errors, 20_000) / 1000.0))
    for column in range(n_columns):
        place, value = _error_term(inputs, column)
        s.error_slopes[place] = clamp(s.error_slopes[place] + pull * value, 4.0)


@kernel
def _judge(s: Quantiles) -> None:
    board, w = s.board, min(s.board.w, 4.0)
    error, scale = board.y - board.doubt[0, PREDICTION], board.doubt[0, _SCALE]
    if s.inputs.now == 0:
        return
    if scale > 1e-200:
        ratios, levels = s.ratios[0], s.levels[0]
        step = w * max(_SLOWEST_STEP, 1.5 / math.sqrt(s.n_errors + 9.0))
        pace = minimum(0.156 / sqrt(levels * (1.0 - levels)) * step, 0.5) * (abs(ratios) + 0.1)
        moved = ratios + pace * (levels - above(ratios, error / scale))
        s.ratios[0] = maximum(minimum(moved, 1e3), -1e3)
        _learn_scale(s, abs(error), w)
    s.n_errors += 1
    rate = min(w / min(s.n_errors, _USUAL_MEMORY), 1.0) if s.n_errors > 1 else 1.0
    board.usual_error += (abs(error) + 1e-290 - board.usual_error) * rate
    s.usual_disagreement += (board.doubt[0, _DISAGREEMENT] - s.usual_disagreement) * rate
    s.recent_error += (abs(error) + 1e-290 - s.recent_error) * max(rate, _RECENT_RATE * w)
    s.is_broken = not s.guess_weights[0, 0] + board.usual_error + s.usual_disagreement < math.inf


@stage
def run_quantiles(address: int, step: int, rows_address: int) -> None:
    s = _open(address)
    if step == steps.ADVISE:
        _advise(s)
    elif step == steps.JUDGE:
        _judge(s)
        s.age, s.is_broken = 0 if s.is_broken else s.age, 0
    elif step == steps.RESET:
        _begin(s)
    elif step == steps.REPORT:
        rows = open_rows(rows_address)
        if s.board.row >= 0:
            _sort_ratios(s)
            for i in range(rows.n_levels):
                rows.answers[s.board.row, 1 + i] = _quantile(s, rows.levels[i])
        else:
            _take_back(s, rows)


class QuantileStage(Member):
    """A regressor's last stage."""

    code = run_quantiles
    name = kind = "quantiles"

    def __init__(self, target_range: tuple[float, float] | None = None, level: float = 0.0) -> None:
        self.target_range, self.level = target_range, level

    def advice(self, task: Task) -> dict[str, float]:
        return {}

    def new_state(self, task: Task) -> Quantiles:
        floor, ceiling = self.target_range or (-math.inf, math.inf)
        s = Quantiles(answer_level=self.level, floor=floor, ceiling=ceiling)
        s.levels[0] = LEVELS
        return s
