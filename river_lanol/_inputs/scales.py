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
_ABRUPT_COLLAPSE = 2.0  # the same, for such a target, if its range has just fallen
_ABRUPT = 4.0  # times
_WARINESS = 2.5  # each collapse multiplies the evidence that the next one like it needs by this
_ALIKE = 3.0  # the most that the spreads before two such collapses differ by, as a factor
_MOST_COLLAPSES = 8
_PARDON = 64.0  # calm blocks in a row, after which one collapse is forgotten


def per_slot(dtype: Any = np.float64, *axes: int, below: str | None = None) -> Any:
    """Declare a table with a row for each slot. It is zeroed when the slot changes hands."""
    return table(dtype, "slots", *axes, used="n_slots", below=below)


class Scales(Tables):
    slots = size()
    n_slots = integer(at_most="slots")
    now = integer()  # rows learned
    usual_weight = real()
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
    collapse_evidence = per_slot(np.float32)  # below 0, it counts calm blocks
    n_collapses = per_slot(np.uint8)
    lost_spread = per_slot()  # before the last of them
    last_target_width = real()  # the range of the target in the last block
    centre = per_slot()  # the frame
    spread = per_slot()
    inverse = per_slot()  # 1 / spread, or 0 for a constant


@kernel
def relative_weight(s: Scales, w: float) -> float:
    """Return a row's weight over the usual one, so that the unit of weights does not matter."""
    # Fenced, or one wild weight would silence the rows after it for a long time.
    w = min(w, _HEAVIEST * s.usual_weight) if s.now else w
    s.usual_weight += (w - s.usual_weight) / min(s.now + 1.0, WINDOW)
    return max(w / s.usual_weight, _LIGHTEST)


@kernel
def believed(s: Scales, slot: int, value: float) -> float:
    """Pull a wild value in. The fence moves out each time, so a real shift soon gets through."""
    reach = _FENCE * s.peak[slot] if s.age[slot] >= _UNFENCED_ROWS and s.peak[slot] else math.inf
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
def _has_collapsed(s: Scales, slot: int, width: float, n_values: int) -> bool:
    """Say whether the spread is far wider than the recent values, and will stay so.

    That comes of wild values, a jump in level or a change of unit. A machine that stands by at
    night looks the same, but it comes back to the same spread, which is then harder to give up.
    """
    is_noisy = s.age[slot] > _BLOCK and 5 * s.n_leaps[slot] > n_values
    spread, margin = math.sqrt(s.variance[slot]), _NOISY_COLLAPSE
    if slot == TARGET:  # a slow drift is narrow in each block too, and a new start costs more
        is_noisy &= s.collapse_evidence[slot] > 0.0 or s.last_target_width > _ABRUPT * width
        margin, s.last_target_width = _ABRUPT_COLLAPSE, width
    ratio = spread / (width * (margin if is_noisy else _COLLAPSE)) if width > 1e-150 else 0.0
    if ratio <= 1.0 or 4 * s.n_moves[slot] < n_values or s.is_sorted:
        s.collapse_evidence[slot] = min(s.collapse_evidence[slot], 0.0) - 1.0
        if s.collapse_evidence[slot] <= -_PARDON:
            s.collapse_evidence[slot], s.n_collapses[slot] = 0.0, max(s.n_collapses[slot], 1) - 1
        return False
    if s.age[slot] <= _BLOCK:  # a wild value came before there was a fence
        return True
    if s.collapse_evidence[slot] <= 0.0:
        is_alike = spread / _ALIKE < s.lost_spread[slot] < spread * _ALIKE
        s.collapse_evidence[slot], s.lost_spread[slot] = 0.0, spread
        s.n_collapses[slot] *= is_alike
    s.collapse_evidence[slot] += math.log(ratio) + is_noisy
    if s.collapse_evidence[slot] < _WARINESS ** (s.n_collapses[slot] + 1.0):
        return False
    s.collapse_evidence[slot] = 0.0
    s.n_collapses[slot] = min(s.n_collapses[slot] + 1, _MOST_COLLAPSES)
    return True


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
    s.mass[slot] = min(s.mass[slot], s.window) + w
    rate, deviation = w / s.mass[slot], value - s.mean[slot]
    s.mean[slot] += rate * deviation
    variance = s.variance[slot] = (1.0 - rate) * (s.variance[slot] + rate * deviation * deviation)
    s.peak[slot] = max(s.peak[slot] * (1.0 - has_moved / s.window), abs(deviation))
    if variance < 1e-300:
        return UNCHANGED if s.centre[slot] == s.mean[slot] else REFRAMED
    age = s.age[slot] = s.age[slot] + 1
    low = s.low[slot] = min(s.low[slot], value)
    high = s.high[slot] = max(s.high[slot], value)
    s.n_moves[slot] += has_moved
    s.n_leaps[slot] += 4.0 * move > high - low
    if age & (min(age, _BLOCK) - 1) == 0:
        width = high - low
        collapsed = age >= _UNFENCED_ROWS and _has_collapsed(s, slot, width, min(age >> 1, _BLOCK))
        s.low[slot], s.high[slot], s.n_moves[slot], s.n_leaps[slot] = value, value, 0, 0
        if collapsed:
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
