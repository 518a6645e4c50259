"""A row's *curve*: the quantiles of its error over its scale, at sixteen levels.

Each level is a linear quantile regression on the row's terms, and all are learned at once, as the
lanes of one vector. A category's own lanes rise after a row above them and fall after one below,
by steps that balance at their level, so coverage holds for each series.
"""

import math

import numpy as np

from river_lanol._ensemble.board import HORIZON, PREDICTION
from river_lanol._ensemble.quantiles.scale import (
    FIRST_HASHED,
    OLD_AGE,
    TINY,
    Scale,
    category_weight,
    wait,
)
from river_lanol._inputs.scales import TARGET
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import scratch, scratch_real, size, table
from river_lanol._runtime.lanes import maximum, minimum

_HALF = (0.005, 0.025, 0.05, 0.1, 0.175, 0.25, 0.375)
LEVELS = (*_HALF, 0.5, *(1.0 - level for level in reversed(_HALF)), 0.999)
LOGITS = tuple(math.log(level / (1.0 - level)) for level in LEVELS)
N_LEVELS = len(LEVELS)
MEDIAN = LEVELS.index(0.5)
PLAIN = tuple(0.7 * logit for logit in LOGITS)  # a logistic law whose scale is about 1
# Far levels are passed seldom, so they take longer steps.
PACES = tuple((level * (1.0 - level) + 0.005) ** -0.5 for level in LEVELS)

_TO_MEAN, _TO_USUAL = range(2)
_FARTHEST_PULL = 3.0  # scales
_LEAST_REACH = 0.2  # scales
_BASE_RATE, _SKEW_RATE, _COLUMN_RATE, _CATEGORY_RATE = 0.12, 0.2, 0.05, 0.5
_SLOWEST_STEP = 0.003
_BASE_PRIOR, _COLUMN_PRIOR, _CATEGORY_PRIOR = 9.0, 100.0, 30.0  # rows' worth of belief in the start
_SHARED_ROWS = 300.0  # over a longer wait, steps shrink, since its errors have much in common


class Curve(Scale):
    shapes = size()  # a power of two; where it is below `terms`, they share
    ratios = table(np.float32, 1, N_LEVELS)
    # A skewed target's quantiles follow neither its mean nor its scale one for one.
    skew_slopes = table(np.float32, 2, N_LEVELS)
    term_ratios = table(np.float32, "shapes", N_LEVELS, used="n_shapes")
    levels = scratch(np.float32, 1, N_LEVELS)
    plain = scratch(np.float32, 1, N_LEVELS)
    paces = scratch(np.float32, 1, N_LEVELS)
    curve = scratch(np.float32, 1, N_LEVELS)
    to_mean = scratch_real()  # from the prediction, in scales
    to_usual = scratch_real()  # from the scale to the usual error

    @property
    def n_shapes(self) -> int:
        return int(self.shapes if self.n_terms > FIRST_HASHED else min(self.shapes, FIRST_HASHED))

    def verify(self) -> None:
        if self.terms <= FIRST_HASHED or self.shapes.bit_count() != 1:
            raise ValueError("the quantiles' tables have no room for their terms")


@kernel
def begin_curve(s: Curve) -> None:
    s.ratios[0] = s.plain[0]
    s.skew_slopes[_TO_MEAN] = s.skew_slopes[_TO_USUAL] = 0.0
    for place in range(min(s.shapes, s.n_terms)):
        s.term_ratios[place] = 0.0


@kernel
def draw_curve(s: Curve, scale: float) -> None:
    """Fill `curve`, once the row's terms are read."""
    board, inverse = s.board, 1.0 / (scale + TINY)
    to_mean = (s.inputs.mean[TARGET] - board.forecast[0, PREDICTION]) * inverse
    s.to_mean = clamp(to_mean, _FARTHEST_PULL)
    s.to_usual = min(board.usual_error * inverse - 1.0, _FARTHEST_PULL)
    if board.outlook[0, HORIZON]:  # a series' skew goes with how near to 0 it is
        nearness = 1.0 - abs(board.forecast[0, PREDICTION]) * inverse / _FARTHEST_PULL
        s.to_mean, s.to_usual = max(nearness, 0.0), 0.0
    curve = (
        s.ratios[0] + s.skew_slopes[_TO_MEAN] * s.to_mean + s.skew_slopes[_TO_USUAL] * s.to_usual
    )
    for column in range(1, s.n_row_terms):
        curve += s.term_ratios[s.places[column] & (s.shapes - 1)] * s.values[column]
    s.curve[0] = curve


@kernel
def learn_curve(s: Curve, start: float, end: float, w: float) -> None:
    """Step down each level's pinball loss, for an error that spans `start` to `end` scales."""
    under = minimum(maximum((s.curve[0] - start) * (1.0 / (end - start + 1e-6)), 0.0), 1.0)
    median = s.ratios[0, MEDIAN]
    reach = abs(s.ratios[0] - median) + (abs(median) + _LEAST_REACH)  # a far level moves faster
    move, age = (s.levels[0] - under) * s.paces[0] * reach, s.n_errors + _BASE_PRIOR
    if wait(s) >= 1.0 and age > _SHARED_ROWS:
        w *= math.sqrt(_SHARED_ROWS / min(age, _SHARED_ROWS + wait(s)))
    step = w * max(_SLOWEST_STEP, _BASE_RATE / math.sqrt(age))
    s.ratios[0] = maximum(minimum(s.ratios[0] + move * step, 1e3), -1e3)

    step = w / math.sqrt(min(age + _COLUMN_PRIOR, OLD_AGE))
    pulls = s.to_mean * s.to_mean + s.to_usual * s.to_usual
    rate = step * _SKEW_RATE / (1.0 + pulls / _FARTHEST_PULL)
    s.skew_slopes[_TO_MEAN] += move * (rate * s.to_mean)
    s.skew_slopes[_TO_USUAL] += move * (rate * s.to_usual)

    step *= _COLUMN_RATE / math.sqrt(s.n_row_terms)
    category_step = w * _CATEGORY_RATE / max(s.n_categories, 1)
    for column in range(1, s.n_row_terms):
        place, rate = s.places[column], step * s.values[column]
        if place >= FIRST_HASHED:
            rate = category_step * category_weight(s, place)
            rate /= math.sqrt(s.term_masses[place] + _CATEGORY_PRIOR)
        s.term_ratios[place & (s.shapes - 1)] += move * rate
