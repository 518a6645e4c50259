"""The running location and spread of each feature, and of the target.

Every feature has a slot; slot 0 is the target. Standardised values use a *frame*: a copy of the
mean and spread that is renewed only once they have moved, so that whatever was learned in the
old frame can be converted to the new one.
"""

import math
from typing import Any

import numpy as np

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.tables import Tables, integer, real, size, table

TARGET = 0
UNCHANGED, REFRAMED, RESTARTED = range(3)

_WINDOW = 4096.0
_LARGEST = 1e150  # its square is finite
_FENCE = 3.0  # how far a value is believed, in multiples of the largest deviation so far
_LIGHTEST, _HEAVIEST = 1e-6, 1e3  # a row's weight, over the usual one
_UNFENCED_ROWS = 16
_LAST_EARLY_CHECK = 128
_LATE_CHECK_EVERY = 2048


def per_slot(dtype: Any = np.float64, *axes: int, below: str | None = None) -> Any:
    """Declare a table with a row for each slot. It is zeroed when the slot changes hands."""
    return table(dtype, "slots", *axes, used="n_slots", below=below)


class Scales(Tables):
    slots = size()
    n_slots = integer(at_most="slots")
    now = integer()  # rows learned
    usual_weight = real()
    is_category = per_slot(np.uint8)
    last_seen = per_slot(np.int64)  # `now` after the feature's last row; 0 if it has had none
    rows_between = per_slot()  # 1 for a feature that is always there
    mass = per_slot()
    mean = per_slot()
    variance = per_slot()
    peak = per_slot()
    age = per_slot(np.int64)  # values since the first that differed
    low = per_slot()  # the range since the last check
    high = per_slot()
    centre = per_slot()  # the frame
    spread = per_slot()
    inverse = per_slot()  # 1 / spread, or 0 for a constant


@kernel
def clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel
def relative_weight(s: Scales, w: float) -> float:
    """Return a row's weight over the usual one, so that the unit of weights does not matter."""
    # Fenced, or one wild weight would silence the rows after it for a long time.
    w = min(w, _HEAVIEST * s.usual_weight) if s.now else w
    s.usual_weight += (w - s.usual_weight) / min(s.now + 1.0, _WINDOW)
    return max(w / s.usual_weight, _LIGHTEST)


@kernel
def believed(s: Scales, slot: int, value: float) -> float:
    """Pull a wild value in. The fence moves out each time, so a real shift soon gets through."""
    reach = _FENCE * s.peak[slot] if s.age[slot] >= _UNFENCED_ROWS else math.inf
    value = min(max(value, s.mean[slot] - reach), s.mean[slot] + reach)
    return clamp(value, _LARGEST)


@kernel
def standardised(s: Scales, slot: int, value: float) -> float:
    return clamp((value - s.centre[slot]) * s.inverse[slot], 1e4)


@kernel
def observe_value(s: Scales, slot: int, value: float, w: float) -> int:
    """Take in a believed value. Say whether the frame is due for renewal, and why."""
    if s.mass[slot] == 0.0:
        s.mean[slot] = s.low[slot] = s.high[slot] = value
    s.mass[slot] = min(s.mass[slot], _WINDOW) + w
    rate, deviation = w / s.mass[slot], value - s.mean[slot]
    s.mean[slot] += rate * deviation
    variance = s.variance[slot] = (1.0 - rate) * (s.variance[slot] + rate * deviation * deviation)
    s.peak[slot] = max(s.peak[slot] * (1.0 - 1.0 / _WINDOW), abs(deviation))
    if variance < 1e-300:
        return UNCHANGED if s.centre[slot] == s.mean[slot] else REFRAMED
    age = s.age[slot] = s.age[slot] + 1
    low = s.low[slot] = min(s.low[slot], value)
    high = s.high[slot] = max(s.high[slot], value)
    is_early = age <= _LAST_EARLY_CHECK
    if age & (age - 1 if is_early else _LATE_CHECK_EVERY - 1) == 0:
        # A spread far wider than all recent values comes from a wild value that arrived before
        # there was a fence, or from a jump in level that is long past.
        s.low[slot] = s.high[slot] = value
        width = high - low
        if age >= _UNFENCED_ROWS and 0.0 < width * width * (400.0 if is_early else 1e4) < variance:
            s.mass[slot], s.mean[slot] = 8.0 * w, low + width / 2.0
            s.variance[slot], s.peak[slot] = width * width / 12.0, width
            return RESTARTED if is_early else REFRAMED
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
