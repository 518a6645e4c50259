"""What the inputs learn from the current row: scales, relevance, and who holds the columns."""

import math

from river_lanol._inputs import scales
from river_lanol._inputs.calendar import DAY_SINE, is_slot_of_time
from river_lanol._inputs.columns import Inputs, absent_z
from river_lanol._inputs.pairs import partner_factor, try_pairs
from river_lanol._inputs.relevance import BINS, observe_bin, relevance, set_signal
from river_lanol._inputs.scales import COLLAPSED, TARGET, UNCHANGED, believed, standardised
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel

_SPARSE_GAP = 4.0  # rows between those of a sparse feature
_YOUNG = 64  # rows
_SWAP_EVERY = 8
_RATE_EVERY = 32
_SETTLED_AGE = 512  # from here on a feature is observed on one row in four


@kernel
def _note_change(s: Inputs, column: int, ratio: float, shift: float) -> None:
    at = s.n_changes
    s.changed[at], s.change_ratio[at], s.change_shift[at] = column, ratio, shift
    s.n_changes = at + 1


@kernel
def _sampled_weight(s: Inputs, slot: int, w: float) -> float:
    if s.age[slot] <= _SETTLED_AGE or s.rows_between[slot] > 1.5:
        return w
    return 4.0 * w if (s.now * 2654435761) & 0x30000 == 0 else 0.0


@kernel
def observe_relevance(s: Inputs, y: float, w: float) -> None:
    """Score each feature's guess at the believed target `y`."""
    set_signal(s, y if s.is_classifier else standardised(s, TARGET, y), s.is_classifier == 1)
    for i in range(s.n_values):
        slot, value = s.row_slots[i], s.row_values[i]
        weight = _sampled_weight(s, slot, w)
        if weight and s.is_category[slot]:
            observe_bin(s, slot, int(value) % BINS, weight)
        elif weight:
            z = standardised(s, slot, value) * partner_factor(s, slot)
            observe_bin(s, slot, int(clamp(2.0 * z, 3.9) + 4.0), weight)
    try_pairs(s)


@kernel
def _worth(s: Inputs, slot: int) -> float:
    # Among features that explain nothing, the one that is there most often wins.
    presence = 1.0 / max(s.rows_between[slot], float(s.now - s.last_seen[slot]))
    return max(relevance(s, slot), 0.0) + 0.5 * presence


@kernel
def _swap_column(s: Inputs) -> None:
    """Give the weakest column to the row's worthiest feature without one, if that is better."""
    challenger, challenge = 0, 0.0
    for i in range(s.n_values):
        slot = s.row_slots[i]
        is_eligible = s.column_of[slot] == 0 and not is_slot_of_time(s.role[slot])
        if is_eligible and _worth(s, slot) > challenge:
            challenger, challenge = slot, _worth(s, slot)
    if challenger == 0:
        return
    weakest, least = 0, challenge / 1.3
    for column in range(1, s.n_columns):
        if _worth(s, s.slot_of[column]) < least:
            weakest, least = column, _worth(s, s.slot_of[column])
    if weakest:
        s.column_of[s.slot_of[weakest]] = 0
        s.column_of[challenger], s.slot_of[weakest] = weakest, challenger
        s.is_sparse[weakest] = s.rows_between[challenger] > _SPARSE_GAP
        s.ranges[weakest, 0], s.ranges[weakest, 1] = -math.inf, math.inf
        _note_change(s, weakest, 0.0, absent_z(s, challenger))


@kernel
def _observe_scale(s: Inputs, slot: int, value: float, w: float) -> None:
    status = scales.observe_value(s, slot, value, w)
    if status == COLLAPSED:  # the bins will hold other rows
        s.bin_masses[slot], s.explained[slot] = 0.0, max(s.explained[slot], 0.0)
    if status != UNCHANGED:
        ratio, shift = scales.renew_frame(s, slot)
        if slot == TARGET or s.column_of[slot]:
            _note_change(s, s.column_of[slot], ratio, shift)


@kernel
def observe_row(s: Inputs, y: float, w: float) -> None:
    """Update the scales and columns, and count the row. `y` is believed, or NaN for none."""
    s.n_changes = 0
    for column in range(1, s.n_columns):
        if s.now < _YOUNG:
            s.is_sparse[column] = (
                s.now - s.last_seen[s.slot_of[column]] + s.rows_between[s.slot_of[column]]
                > _SPARSE_GAP
            )
        is_first = s.last_seen[s.slot_of[column]] == 0
        if s.beyond[column] or is_first or s.inverse[s.slot_of[column]] == 0.0:
            value = s.raw[column]
            s.ranges[column, 0] = value if is_first else min(s.ranges[column, 0], value)
            s.ranges[column, 1] = value if is_first else max(s.ranges[column, 1], value)
            s.z[column >> 3, column & 7] += s.beyond[column]
    if y == y:
        s.all_mass += w * s.usual_weight
        s.class_masses[int(y) if s.is_classifier else 0] += w * s.usual_weight
        if not s.is_classifier:
            _observe_scale(s, TARGET, y, w)
            scales.move_fence(s, y)
            s.negative_share += ((y < 0.0) + 1e-20 - s.negative_share) / min(s.now + 1.0, s.window)
    for i in range(s.n_values):
        slot = s.row_slots[i]
        since = s.now + 1 - s.last_seen[slot]
        s.held_zero[slot] |= s.row_values[i] == 0.0
        s.was_absent[slot] |= since > 1 and s.last_seen[slot] > 0
        if s.last_seen[slot] == 0:
            s.rows_between[slot] = min(since, 32)
        elif since > 1 or s.rows_between[slot] > 1.001:
            s.rows_between[slot] += (since - s.rows_between[slot]) * 0.05
            s.explained[slot] = relevance(s, slot)
        s.last_seen[slot] = s.now + 1
        weight = _sampled_weight(s, slot, w)
        if s.is_category[slot] or s.role[slot] >= DAY_SINE:
            s.age[slot] += 1
        elif weight:
            _observe_scale(s, slot, believed(s, slot, s.row_values[i]), weight)
    s.now += 1
    if s.now % _SWAP_EVERY == 1 and s.n_columns == s.columns:
        _swap_column(s)


@kernel
def rate_columns(s: Inputs) -> bool:
    """Set `merit` from relevance if that is due, and say whether it was."""
    if s.n_changes == 0 and s.now >= _RATE_EVERY and s.now % _RATE_EVERY:
        return False
    best, floor = 1e-30, 0.02 + 3.0 / math.sqrt(s.now)  # high while there is little data
    for column in range(1, s.n_columns):
        best = max(best, relevance(s, s.slot_of[column]))
    for column in range(1, s.n_columns):
        share = max(relevance(s, s.slot_of[column]), 0.0) / best
        s.importance[column] = s.merit[column] = (share + floor) / (1.0 + floor)
    return True
