"""A regressor's last stage: its quantiles, two of which are its interval.

    quantile = prediction + scale * curve, widened, sorted, and moved to a value the target can take

All of it learns from the predictions as they were given.
"""

import math

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import HORIZON, PREDICTION
from river_lanol._ensemble.member import Member, Task
from river_lanol._ensemble.quantiles import curve, positive, scale, support
from river_lanol._ensemble.quantiles.curve import LEVELS, LOGITS, N_LEVELS, PACES, PLAIN
from river_lanol._ensemble.quantiles.scale import FIRST_HASHED, HASHED_BLOCK, LOWER, TINY, UPPER
from river_lanol._ensemble.quantiles.widening import Widening, hold_handed, hold_own, widened_curve
from river_lanol._inputs.rows import Rows, open_rows
from river_lanol._math.scalars import clamp
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import real, scratch, scratch_real
from river_lanol._runtime.lanes import total

_NOTED_MISS_RATE = 0.025  # at each end of the interval that is noted with a prediction
_LOWER_END, _UPPER_END = LEVELS.index(_NOTED_MISS_RATE), LEVELS.index(1.0 - _NOTED_MISS_RATE)
_HEAVIEST = 4.0  # a row's weight
_TEST_WEIGHT = 0.4  # a held row is tested more than once
_PAST_WEIGHT = 0.04  # in a series, it lies in the past and says little of forecasts
_BUDGET_PER_SHAPE = 2048  # bytes, of which it takes 64
_MOST_SHAPES = 2048


class Quantiles(Widening):
    answer_level = real()  # the quantile that the model predicts, or 0 for the mean
    row_scale = scratch_real()
    widened = scratch(np.float32, 1, N_LEVELS)
    rising = scratch(np.float64, N_LEVELS)


_open = opener(Quantiles)


@kernel
def _advise(s: Quantiles) -> None:
    board, forecast = s.board, s.board.forecast
    scale.read_terms(s, True)
    scale.post_guesses(s)
    row_scale = s.row_scale = scale.mixed_scale(s)
    board.unfloored = board.answer[0]
    if s.ceiling == math.inf:
        board.answer[0] = positive.raised(s, board.unfloored, row_scale)
    prediction = forecast[0, PREDICTION] = board.answer[0]
    curve.draw_curve(s, row_scale)
    widened = s.widened[0] = widened_curve(s, row_scale)
    forecast[0, LOWER] = prediction + widened[_LOWER_END] * row_scale
    forecast[0, UPPER] = prediction + widened[_UPPER_END] * row_scale
    if s.answer_level:
        _sort_curve(s)
        board.answer[0] = _quantile(s, s.answer_level)


@kernel
def _sort_curve(s: Quantiles) -> None:
    """Fill `rising`, so that quantiles never cross."""
    for i in range(N_LEVELS):
        ratio, at = s.widened[0, i], i
        while at and s.rising[at - 1] > ratio:
            s.rising[at], at = s.rising[at - 1], at - 1
        s.rising[at] = ratio


@kernel
def _quantile(s: Quantiles, level: float) -> float:
    """Read `rising` at any level, along straight lines in the level's logit."""
    logit, upper = math.log(level / (1.0 - level)), 1
    while upper < N_LEVELS - 1 and LOGITS[upper] < logit:
        upper += 1
    along = (logit - LOGITS[upper - 1]) / (LOGITS[upper] - LOGITS[upper - 1])
    ratio = s.rising[upper - 1] + (s.rising[upper] - s.rising[upper - 1]) * along
    return support.settled(s, s.board.forecast[0, PREDICTION] + ratio * s.row_scale)


@kernel
def _judge(s: Quantiles) -> None:
    board, forecast, w = s.board, s.board.forecast, min(s.board.w, _HEAVIEST)
    y = board.given if board.outlook[0, HORIZON] else board.y  # a series has a scale of its own
    error, row_scale = y - forecast[0, PREDICTION], scale.mixed_scale(s)
    if board.is_test:
        w *= _PAST_WEIGHT if board.has_series else _TEST_WEIGHT
    # Far forecasts overlap, so their errors are alike for long.
    w /= math.sqrt(max(board.outlook[0, HORIZON], 1.0))
    support.learn_support(s, board.y)
    positive.learn_positive(s, row_scale, w)
    # A note from before the targets left their scale says nothing of the curve's shape.
    if (
        row_scale > TINY
        and s.inputs.now - s.timing.delay * board.is_late >= s.inputs.fence_moved_at
    ):
        if board.is_late:  # a step from today's curve cannot overshoot, however late it comes
            row_scale = scale.reread(s, row_scale)
            curve.draw_curve(s, row_scale)
        ratio = clamp(error / row_scale, 1e4)
        under, over = support.span(s, board.y, row_scale)
        hold_own(s, forecast[0, LOWER], forecast[0, UPPER], _NOTED_MISS_RATE)
        scale.learn_scale(s, abs(error), row_scale, w)
        curve.learn_curve(s, ratio - under, ratio + over, w)
    scale.follow_errors(s, abs(error), w)
    learned = s.guess_weights[0, 0] + board.usual_error + s.usual_disagreement + s.recent_error
    if not abs(learned + s.stretch + s.modelled + total(s.curve[0])) < math.inf:
        _begin(s)


@kernel
def _begin(s: Quantiles) -> None:
    support.begin_support(s)
    scale.begin_scale(s)
    curve.begin_curve(s)
    s.stretch, s.low_targets, s.low_scales, s.raising_cost = 1.0, 0.0, 0.0, 0.0


@kernel
def _report(s: Quantiles, rows: Rows) -> None:
    """Write the quantiles of a row, or, with no row, take back an interval."""
    if s.board.row < 0:
        hold_handed(s, rows.targets[0], rows.issued[0], rows.issued[1], rows.issued[2])
        return
    _sort_curve(s)
    for i in range(rows.n_levels):
        rows.answers[s.board.row, 1 + i] = _quantile(s, rows.levels[i])


@stage
def run_quantiles(address: int, step: int, rows_address: int) -> None:
    s = _open(address)
    if step == steps.ADVISE:
        _advise(s)
    elif (step == steps.JUDGE or step == steps.CALIBRATE) and s.inputs.now:
        _judge(s)
    elif step == steps.RESET:
        _begin(s)
    elif step == steps.REPORT:
        _report(s, open_rows(rows_address))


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
        shapes = min(1 << max(task.budget // _BUDGET_PER_SHAPE, 1).bit_length() - 1, _MOST_SHAPES)
        return Quantiles(
            answer_level=self.level * (self.level != 0.5),  # a path's combiner finds the median
            predicts_mean=not self.level,
            floor=floor,
            ceiling=ceiling,
            shapes=shapes,
            terms=FIRST_HASHED + HASHED_BLOCK * max((shapes - FIRST_HASHED) // HASHED_BLOCK, 1),
            n_terms=FIRST_HASHED,
        )

    def wire(self, state: Quantiles) -> None:
        state.levels[0], state.paces[0], state.plain[0] = LEVELS, PACES, PLAIN
