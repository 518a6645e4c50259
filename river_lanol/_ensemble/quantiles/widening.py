"""Wider quantiles for answers that wait long for their labels.

The curve fits the errors that have come, which may be unlike those a delay ahead. So it is widened
about its median: by feedback from the misses of the intervals as they were given, and, in ordered
rows, by how far ahead the answer looks beside all that has been seen.
"""

import math

from river_lanol._ensemble.board import HORIZON
from river_lanol._ensemble.quantiles.curve import MEDIAN, Curve
from river_lanol._ensemble.quantiles.scale import TINY, wait
from river_lanol._ensemble.quantiles.support import bounds
from river_lanol._inputs.scales import TARGET
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import real, scratch_integer
from river_lanol._runtime.lanes import Vector

_LEAST_STRETCH, _MOST_STRETCH = 0.85, 4.0
_OWN_STEP = 0.004
_STEP_PER_WAIT = 4.0  # feedback that comes late overshoots at a greater one
_HANDED_STEP = 0.015
# Over as many rows again as have been seen, errors are taken to gain
_UNSEEN_DRIFT = 0.5  # of the target's spread, or, once labels come for its own answers,
_LATER_VARIANCE = 0.5  # of their own variance
_TRULY_LATE = 0.5  # rows


class Widening(Curve):
    stretch = real()
    handed_until = scratch_integer()  # `now`, after the last row that came with an interval


@kernel
def widened_curve(s: Widening, scale: float) -> Vector:
    timing, median = s.timing, s.curve[0, MEDIAN]
    stretched = (s.curve[0] - median) * s.stretch + median
    if timing.usual_delay < 1.0 or not timing.order.is_ordered or s.board.outlook[0, HORIZON]:
        return stretched
    ahead = min(timing.usual_delay / s.inputs.now, 1.0)
    added_variance = _LATER_VARIANCE * ahead
    if timing.is_history:  # its errors are from within the rows seen, and tell nothing of drift
        drift = min(ahead * _UNSEEN_DRIFT * s.inputs.spread[TARGET] / (scale + TINY), 1e3)
        added_variance = drift * drift
    # Drift may go either way, whatever the skew of the errors so far.
    return stretched + s.plain[0] * (math.sqrt(1.0 + added_variance) - 1.0)


@kernel
def _miss(s: Widening, overshoot: float) -> float:
    """Return the share of a target's step that lies past an end."""
    return min(max(overshoot / s.grain + 0.5, 0.0), 1.0) if s.grain else 1.0 * (overshoot > 0.0)


@kernel
def _hold(s: Widening, y: float, lower: float, upper: float, miss_rate: float, step: float) -> None:
    """Move `stretch` so that each end is passed at `miss_rate`. No bound is passed."""
    if lower < upper:
        low, high = bounds(s)
        excess = (_miss(s, lower - y) * (y < high) - miss_rate) * (lower > low)
        excess += (_miss(s, y - upper) * (y > low) - miss_rate) * (upper < high)
        s.stretch = min(max(s.stretch * (1.0 + step * excess), _LEAST_STRETCH), _MOST_STRETCH)


@kernel
def hold_own(s: Widening, lower: float, upper: float, miss_rate: float) -> None:
    """Learn from the interval that the model noted for the current row."""
    if not s.timing.is_history and s.handed_until != s.inputs.now + 1:
        step = min(_OWN_STEP, _STEP_PER_WAIT / (wait(s) + 1.0))
        _hold(s, s.board.given, lower, upper, miss_rate, step)


@kernel
def hold_handed(s: Widening, y: float, lower: float, upper: float, miss_rate: float) -> None:
    """Learn from another process's interval, unless the model's own notes show the delay."""
    if wait(s) < _TRULY_LATE:
        s.handed_until = s.inputs.now + 1
        _hold(s, y, lower, upper, miss_rate, _HANDED_STEP)
