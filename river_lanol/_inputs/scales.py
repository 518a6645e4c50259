"""The running location and spread of each feature, and of the target.

Every feature has a slot; slot 0 is the target. Standardised values use a *frame*: a copy of the
mean and spread that is renewed only once they have moved, so that whatever was learned in the
old frame can be converted to the new one.
"""

import math
from typing import Any

import numpy as np

from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, size, table
from river_lanol._runtime.tables import Tables

TARGET = 0
UNCHANGED, REFRAMED, COLLAPSED = range(3)
WINDOW = 4096.0  # rows
COLLAPSED_RATIO = 2.0  # only a collapse renews a frame by a greater ratio

_LARGEST = 1e150  # its square is finite
_FENCE = 3.0  # how far a value is believed, in multiples of the largest deviation so far
_LIGHTEST, _HEAVIEST = 1e-6, 1e3  # a row's weight, over the usual one
_UNFENCED_ROWS = 16
_BLOCK = 128  # values between two checks of the spread
_COLLAPSE = 20.0  # the spread over the range of a block
_NOISY_COLLAPSE = 1.0  # the same, for a feature whose values leap about in that range
_TARGET_COLLAPSE = 2.0  # the same, for such a target
ENOUGH = 2.5  # evidence of a collapse
_FENCE_PERIODS, _LONGEST_PERIOD = 64, 4096  # in a target's life, and the most rows in one


def per_slot(dtype: Any = np.float64, *axes: int, below: str | None = None) -> Any:
    """Declare a table with a row for each slot. It is zeroed when the slot changes hands."""
    return table(dtype, "slots", *axes, used="n_slots", below=below)


class Scales(Tables):
    slots = size()
    n_slots = integer(at_most="slots")
    now = integer()  # rows learned
    weight_unit = real()  # the first row's weight; all others are kept in it
    usual_weight = real()
    holds_target = integer(at_most=1)  # whether its scale stays, and a rival follows a new one
    fence_moved_at = integer()
    target_reach = real()  # how far from its mean a target is believed
    window = real()  # how many rows the means and variances cover
    is_sorted = integer(at_most=1)  # then a narrow range of values says nothing of the spread
    is_category = per_slot(np.uint8)
    last_seen = per_slot(np.int64)  # `now` after the feature's last row; 0 if it has had none
    rows_between = per_slot()  # 1 for a feature that is always there
    mass = per_slot()
    mean = per_slot()
    variance = per_slot()
    peak = per_slot()
    age = per_slot(np.int64)  # values since the first that differed
    previous = per_slot()
    idle = per_slot(np.float32)  # rows since the value last changed
    n_moves = per_slot(np.uint8)  # changes of value since the last check
    n_leaps = per_slot(np.uint8)  # those by more than a quarter of
    low = per_slot()  # the range of the values
    high = per_slot()
    collapse_evidence = per_slot(np.float32)
    centre = per_slot()  # the frame
    spread = per_slot()
    inverse = per_slot()  # 1 / spread, or 0 for a constant


@kernel
def take_weight(s: Scales, w: float) -> float:
    """Return a row's weight in the model's own unit. The usual weight is the mean of all."""
    if s.weight_unit == 0.0:
        s.weight_unit, s.usual_weight = w, 1.0
    # Fenced, or one wild weight would silence all other rows.
    w = min(max(w / s.weight_unit, _LIGHTEST * s.usual_weight), _HEAVIEST * s.usual_weight)
    s.usual_weight += (w - s.usual_weight) / (s.now + 1.0)
    return float(w)


@kernel
def believed(s: Scales, slot: int, value: float) -> float:
    """Pull a wild value in. The fence then moves out, so a real shift gets through."""
    reach = s.target_reach if slot == TARGET else _FENCE * s.peak[slot]
    reach = reach if s.age[slot] >= _UNFENCED_ROWS and reach else math.inf
    value = min(max(value, s.mean[slot] - reach), s.mean[slot] + reach)
    return clamp(value, _LARGEST)


@kernel
def standardised(s: Scales, slot: int, value: float) -> float:
    return clamp((value - s.centre[slot]) * s.inverse[slot], 1e4)


@kernel
def widest_error(s: Scales) -> float:
    """Return the largest standardised error that the target can cause. More is the model's own."""
    return max(2.0 * s.peak[TARGET] * s.inverse[TARGET], 2.0)


@kernel
def move_fence(s: Scales, y: float) -> None:
    """Take in a believed target. The more rows a model has had, the slower its fence moves."""
    s.peak[TARGET] = max(s.peak[TARGET], abs(y - s.mean[TARGET]))
    period = min(1 + s.now // _FENCE_PERIODS, _LONGEST_PERIOD) if s.holds_target else 1
    if s.now - s.fence_moved_at >= period or s.age[TARGET] <= _UNFENCED_ROWS:
        reach = _FENCE * s.peak[TARGET]
        if reach > 2.0 * s.target_reach:
            s.fence_moved_at = s.now
        s.target_reach = reach


@kernel
def _weigh_collapse(s: Scales, slot: int, width: float, n_values: int) -> None:
    """Add to the evidence that the spread is far wider than the recent values, or clear it.

    That comes of wild values, a jump in level, a change of unit or a standby.
    """
    is_noisy = s.age[slot] > _BLOCK and 5 * s.n_leaps[slot] > n_values
    margin = (_TARGET_COLLAPSE if slot == TARGET else _NOISY_COLLAPSE) if is_noisy else _COLLAPSE
    ratio = math.sqrt(s.variance[slot]) / (width * margin) if width > 1e-150 else 0.0
    if ratio <= 1.0 or 4 * s.n_moves[slot] < n_values or s.is_sorted:
        s.collapse_evidence[slot] = 0.0
    elif s.age[slot] <= _BLOCK:  # a wild value came before there was a fence
        s.collapse_evidence[slot] += ENOUGH
    else:
        s.collapse_evidence[slot] += math.log(ratio) + is_noisy


@kernel
def _follow_moments(s: Scales, slot: int, value: float, w: float, has_moved: bool) -> None:
    s.mass[slot] = min(s.mass[slot], s.window) + w
    rate, deviation = w / s.mass[slot], value - s.mean[slot]
    s.mean[slot] += rate * deviation
    s.variance[slot] = (1.0 - rate) * (s.variance[slot] + rate * deviation * deviation)
    s.peak[slot] = max(s.peak[slot] * (1.0 - has_moved / s.window), abs(deviation))


@kernel
def observe_value(s: Scales, slot: int, value: float, w: float) -> int:
    """Take in a believed value. Say whether the frame is due for renewal, and why."""
    if s.mass[slot] == 0.0:
        s.mean[slot] = s.low[slot] = s.high[slot] = value
    move, s.previous[slot] = abs(value - s.previous[slot]), value
    has_moved = move != 0.0
    s.idle[slot] = 0.0 if has_moved else min(s.idle[slot] + w, WINDOW)
    if s.idle[slot] == WINDOW:  # a stuck value says nothing of the scale that it will come back at
        return UNCHANGED
    is_held = slot == TARGET and s.holds_target
    if not (is_held and s.collapse_evidence[slot]):  # nor do quiet nights
        _follow_moments(s, slot, value, w, has_moved)
    variance = s.variance[slot]
    if variance < 1e-300:
        return UNCHANGED if s.centre[slot] == s.mean[slot] else REFRAMED
    age = s.age[slot] = s.age[slot] + 1
    low = s.low[slot] = min(s.low[slot], value)
    high = s.high[slot] = max(s.high[slot], value)
    s.n_moves[slot] += has_moved
    s.n_leaps[slot] += 4.0 * move > high - low
    if age & (min(age, _BLOCK) - 1) == 0:
        width = high - low
        if age >= _UNFENCED_ROWS:
            _weigh_collapse(s, slot, width, min(age >> 1, _BLOCK))
        s.low[slot], s.high[slot], s.n_moves[slot], s.n_leaps[slot] = value, value, 0, 0
        if s.collapse_evidence[slot] >= ENOUGH and not is_held:
            s.collapse_evidence[slot] = 0.0
            s.mass[slot], s.mean[slot] = 8.0 * w, low + width / 2.0
            s.variance[slot], s.peak[slot] = width * width / 12.0, width
            return COLLAPSED
    inverse = s.inverse[slot]
    moved = abs(s.mean[slot] - s.centre[slot]) * inverse > 0.25
    return REFRAMED if moved or not 0.64 < variance * inverse * inverse < 1.56 else UNCHANGED


@kernel
def renew_frame(s: Scales, slot: int) -> tuple[float, float]:
    """Return (ratio, shift): a value standardised in the old frame is now z * ratio + shift."""
    spread = math.sqrt(s.variance[slot])
    inverse = 1.0 / spread if spread >= 1e-150 else 0.0
    ratio = min(s.spread[slot] * inverse, 1e4)
    shift = clamp((s.centre[slot] - s.mean[slot]) * inverse, 1e4)
    s.centre[slot], s.spread[slot], s.inverse[slot] = s.mean[slot], spread, inverse
    return ratio, shift
