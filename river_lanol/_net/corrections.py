"""The linear correction that a ball adds to its parent's fit, and what it says of the metric.

A correction is ridge regression with a diagonal covariance, around the mean of the ball's rows.
Outside the box that holds those rows it is flat, so a small ball cannot extrapolate. Column 0
is the intercept.
"""

import numpy as np

from river_lanol._inputs.columns import eights_in_use, holds_categories
from river_lanol._inputs.scales import COLLAPSED_RATIO
from river_lanol._net.balls import MASS, per_ball
from river_lanol._net.means import Means
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import scratch, scratch_real, size, table
from river_lanol._runtime.lanes import greatest, least, maximum, minimum, total

ANCHOR, LOW, HIGH, EVIDENCE = range(4)  # the rows of `boxes`
_STIFFNESS = 1.5  # rows' worth of evidence that the correction is 0
_LEAST_SCATTER = 0.03  # or a tiny ball would take noise for a steep slope
_REACH = 4.0  # of a slope, in widths of the box that it was fitted over
_ANCHOR_MEMORY = 50.0  # rows
_SHORT_MEMORY, _LONG_MEMORY = 200.0, 2000.0  # rows, with prompt labels and at most
_GAIN_MEMORY = 700.0  # rows
_LARGEST_GAIN = 0.05  # in one row, so that the metric follows what holds often
_GAINS_SHARE = 0.9  # of a column's importance; the rest is its relevance
_HOPE = 0.5  # of the best column's gain
_GAINS_PRIOR_ROWS = 300.0  # rows, before they have half of that share


class Corrections(Means):
    linear_fours = size()
    fitted_outputs = size()
    boxes = per_ball(np.float32, 4, "linear_eights", 8)
    slopes = per_ball(np.float32, "fitted_outputs", "linear_eights", 8)
    slope_gains = table(np.float32, "linear_eights", 8)  # the loss that each column's have saved
    freedom = scratch_real()  # scales every prior variance
    point = scratch(np.float32, "linear_eights", 8)
    slope_priors = scratch(np.float32, "linear_eights", 8)
    offset = scratch(np.float32, "linear_eights", 8)
    stride = scratch(np.float32, "linear_eights", 8)
    sums = scratch(np.float64, "fitted_outputs")
    errors = scratch(np.float64, "fitted_outputs")
    moved = scratch(np.float64, "fitted_outputs")  # by the steps above a ball, on this row

    @property
    def linear_eights(self) -> int:
        return int(self.linear_fours) // 2


@kernel
def _eights_in_use(s: Corrections) -> int:
    return min(len(s.point), eights_in_use(s.inputs))


@kernel
def add_correction(s: Corrections, ball: int) -> None:
    """Add the ball's correction at `point` to `sums`."""
    eights = _eights_in_use(s)
    for eight in range(eights):
        inside = maximum(s.point[eight], s.boxes[ball, LOW, eight])
        s.offset[eight] = minimum(inside, s.boxes[ball, HIGH, eight]) - s.boxes[ball, ANCHOR, eight]
    for output in range(s.inputs.n_outputs):
        terms = s.offset[0] * s.slopes[ball, output, 0]
        for eight in range(1, eights):
            terms += s.offset[eight] * s.slopes[ball, output, eight]
        s.sums[output] += total(terms)


@kernel
def clear_correction(s: Corrections, ball: int) -> None:
    for eight in range(len(s.point)):
        for row in range(EVIDENCE):
            s.boxes[ball, row, eight] = s.point[eight]
        s.boxes[ball, EVIDENCE, eight] = 0.0
        for output in range(s.fitted_outputs):
            s.slopes[ball, output, eight] = 0.0
    s.boxes[ball, ANCHOR, 0, 0] = 0.0


@kernel
def widen_box(s: Corrections, ball: int) -> None:
    """Take `point` into the box. A slope that was fitted over a far narrower one is shrunk."""
    for eight in range(_eights_in_use(s)):
        low, high = s.boxes[ball, LOW, eight], s.boxes[ball, HIGH, eight]
        new_low = s.boxes[ball, LOW, eight] = minimum(s.point[eight], low)
        new_high = s.boxes[ball, HIGH, eight] = maximum(s.point[eight], high)
        kept = minimum(((high - low) * _REACH + 1e-20) / (new_high - new_low + 1e-20), 1.0)
        for output in range(s.inputs.n_outputs if least(kept) < 1.0 else 0):
            s.slopes[ball, output, eight] *= kept


@kernel
def prepare_steps(s: Corrections) -> None:
    """Begin a row. The more important a column is, the more freely its slopes move."""
    for column in range(1, min(s.inputs.n_columns, 4 * s.linear_fours)):
        s.slope_priors[column >> 3, column & 7] = s.inputs.importance[column]
    for eight in range(len(s.point)):
        s.slope_gains[eight] = s.slope_gains[eight] * (1.0 - 1.0 / _GAIN_MEMORY) + 1e-20


@kernel
def _take_in_point(s: Corrections, ball: int, precision: float, w: float) -> float:
    """Fill `offset` and `stride`, count the row, and return the variance of the correction."""
    eights, scatter, variance = _eights_in_use(s), 0.0, 0.0
    memory = min(_SHORT_MEMORY * (1.0 + s.timing.usual_delay), _LONG_MEMORY)
    kept = 1.0 - min(w / memory, 0.5)
    for eight in range(eights):
        offset = s.offset[eight] = s.point[eight] - s.boxes[ball, ANCHOR, eight]
        before = s.stride[eight] = s.boxes[ball, EVIDENCE, eight] * kept + 1e-20
        s.boxes[ball, EVIDENCE, eight] = before + offset * offset * precision
        scatter += total(s.boxes[ball, EVIDENCE, eight] * s.slope_priors[eight])
    ridge = _STIFFNESS / s.freedom
    stiffness = ridge * (scatter / s.boxes[ball, EVIDENCE, 0, 0] + _LEAST_SCATTER)
    intercept_stride = 1.0 / (s.stride[0, 0] + ridge)
    for eight in range(eights):
        offset, prior = s.offset[eight], s.slope_priors[eight]
        s.stride[eight] = offset * prior / (s.stride[eight] * prior + stiffness)
        variance += total(s.stride[eight] * offset)
    s.stride[0, 0], s.offset[0, 0] = intercept_stride, 0.0
    return variance + intercept_stride  # type: ignore[no-any-return]


@kernel
def step_correction(s: Corrections, ball: int, curvature: float, w: float) -> None:
    """Learn from `errors` at `point`, and credit each column with the loss that it has saved."""
    eights, variance = _eights_in_use(s), _take_in_point(s, ball, curvature * w, w)
    damping = w / (1.0 + curvature * w * variance)
    for output in range(s.inputs.n_outputs):
        error = s.errors[output]
        bend = abs(error) * (1.0 - abs(error)) if s.inputs.is_classifier else 1.0
        s.moved[output] += error * damping * variance
        for eight in range(eights if error else 0):
            slope = s.slopes[ball, output, eight]
            term = slope * s.offset[eight]
            gain = maximum(term * (term * bend + 2.0 * error), -_LARGEST_GAIN)
            s.slope_gains[eight] += minimum(gain, _LARGEST_GAIN) * w
            s.slopes[ball, output, eight] = slope + s.stride[eight] * (error * damping)
    rate = w / (min(s.tally[ball, MASS], _ANCHOR_MEMORY) + w)
    for eight in range(eights):
        s.boxes[ball, ANCHOR, eight] += s.offset[eight] * rate


@kernel
def rate_slopes(s: Corrections) -> None:
    """Move the metric towards the columns along which the fit bends, interactions included."""
    inputs, best = s.inputs, 1e-10
    n = min(inputs.n_columns, 4 * s.linear_fours)
    for column in range(1, n):
        best = max(best, s.slope_gains[column >> 3, column & 7])
    trust = _GAINS_SHARE * s.age / (s.age + _GAINS_PRIOR_ROWS)
    for column in range(1, n):
        if not holds_categories(inputs, column):
            share = max(s.slope_gains[column >> 3, column & 7], 0.0) / best
            inputs.importance[column] += trust * (share - inputs.importance[column])


@kernel
def reframe_corrections(s: Corrections, column: int, ratio: float, shift: float) -> None:
    """Follow a change of scale. A slope that was fitted over a far other range is dropped."""
    eight, lane = column >> 3, column & 7
    stretch = 1.0 / ratio if 0.25 < ratio < 16.0 else 0.0
    # A column of no importance gets no slopes, so one that is sound again must be given a try.
    if 0 < column < 4 * s.linear_fours and ratio > COLLAPSED_RATIO:
        for each in range(len(s.point)):
            hope = _HOPE * greatest(s.slope_gains[each])
            s.slope_gains[eight, lane] = max(s.slope_gains[eight, lane], hope)
    for ball in range(s.n_balls if eight < len(s.point) else 0):
        if column == 0:
            for each in range(len(s.point)):
                s.slopes[ball, 0, each] *= ratio
            continue
        for row in range(EVIDENCE):
            moved = s.boxes[ball, row, eight, lane] * ratio + shift
            s.boxes[ball, row, eight, lane] = moved if stretch else 0.0
        before = s.boxes[ball, EVIDENCE, eight, lane]
        after = s.boxes[ball, EVIDENCE, eight, lane] = before * ratio * ratio if stretch else 0.0
        # As ridge would have it, or the noise in a slope would grow with its feature's spread.
        kept = min(stretch, ratio * (before + _STIFFNESS) / (after + _STIFFNESS))
        for output in range(s.inputs.n_outputs):
            s.slopes[ball, output, eight, lane] *= kept
