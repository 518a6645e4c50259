"""The bounded set of features that nets and other dense parts work on.

While features are few, each has a column. Past that, the most relevant ones hold the columns.
Column 0 is the constant 1, and stands for the target in the list of changes.
"""

import math

import numpy as np

from river_lanol._inputs import scales
from river_lanol._inputs.relevance import BINS, Relevance, observe_bin, relevance, set_signal
from river_lanol._inputs.rows import Rows
from river_lanol._inputs.scales import RESTARTED, TARGET, believed, clamp, per_slot, standardised
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.tables import integer, scratch, size, table

CATEGORY_STEP = 4.0  # between standardised categories: past every limit on a distance
_SWAP_EVERY = 8
_RATE_EVERY = 32
_SETTLED_AGE = 512  # from here on a feature is observed on one row in four


class Columns(Relevance):
    columns = size()  # a multiple of 8
    n_columns = integer(at_most="columns")
    outputs = size()
    n_outputs = integer(at_most="outputs")  # 1 for regression, or the classes met
    is_classifier = integer(at_most=1)
    is_euclidean = integer(at_most=1)  # the paper's space: unscaled, and 0 where absent
    column_of = per_slot(np.int32, below="n_columns")  # 0 for none
    held_zero = per_slot(np.bool_)
    was_absent = per_slot(np.bool_)
    slot_of = table(np.int32, "columns", below="n_slots")
    importance = table(np.float64, "columns")  # 1 for the best column
    raw = scratch(np.float64, "columns")
    z = scratch(np.float32, "columns_in_eights", 8)
    stray = scratch(np.float64, 1)  # the squared length of the unlearned features
    # What `observe_row` changed: z becomes z * ratio + shift. A ratio of 0 means a new feature.
    n_changes = scratch(np.int64, 1)
    changed = scratch(np.int64, "changes")
    change_ratio = scratch(np.float64, "changes")
    change_shift = scratch(np.float64, "changes")

    @property
    def columns_in_eights(self) -> int:
        return int(self.columns) // 8

    @property
    def columns_in_fours(self) -> int:
        return int(self.columns) // 4

    @property
    def changes(self) -> int:
        return int(self.columns) + 2

    def verify(self) -> None:
        super().verify()
        links = (self.column_of, self.slot_of)
        if self.columns % 8 or min(self.n_columns, self.outputs) < 1 or min(map(np.min, links)) < 0:
            raise ValueError("the columns do not fit the features")


@kernel
def _absent_z(s: Columns, slot: int) -> float:
    """Place a missing value: at the mean if that is rare, and far off if it is the rule."""
    if s.is_category[slot]:
        return 0.0
    if s.inverse[slot] == 0.0:
        return -2.0
    absence = 1.0 - 1.0 / max(s.rows_between[slot], 1.0)
    return -3.0 * absence * absence * absence


@kernel
def read_columns(s: Columns, rows: Rows, row: int) -> None:
    """Fill `raw` and `z` from a row."""
    s.stray[0] = 0.0
    for column in range(1, s.n_columns):
        s.raw[column] = math.nan
    for i in range(rows.starts[row], rows.starts[row + 1]):
        slot, value = rows.slots[i], rows.values[i]
        if slot >= 0 and s.column_of[slot]:
            s.raw[s.column_of[slot]] = value
        elif s.is_euclidean and value == value:
            s.stray[0] += value * value
    s.z[0, 0] = 1.0
    for column in range(1, s.n_columns):
        slot, value = s.slot_of[column], s.raw[column]
        if value != value:
            z = _absent_z(s, slot)
            value = s.centre[slot] + z * (s.spread[slot] if s.inverse[slot] else 1.0)
            s.raw[column] = 0.0 if s.is_euclidean else value
        elif s.is_category[slot]:
            z = (1 + (int(value) & 0xFFFFF)) * CATEGORY_STEP
        else:
            value = believed(s, slot, value)
            z = standardised(s, slot, value)
            if not s.is_euclidean:
                s.raw[column] = value
        s.z[column >> 3, column & 7] = z


@kernel
def _note_change(s: Columns, column: int, ratio: float, shift: float) -> None:
    at = s.n_changes[0]
    s.changed[at], s.change_ratio[at], s.change_shift[at] = column, ratio, shift
    s.n_changes[0] = at + 1


@kernel
def _worth(s: Columns, slot: int) -> float:
    # Among features that explain nothing, the one that is there most often wins.
    presence = 1.0 / max(s.rows_between[slot], float(s.now - s.last_seen[slot]))
    return max(relevance(s, slot), 0.0) + 0.5 * presence


@kernel
def observe_row(s: Columns, rows: Rows, row: int, y: float, w: float) -> bool:
    """Update scales, relevance and columns, and count the row. `y` is believed, or NaN for none.

    Return whether the first targets turned out to be wild, which spoils what they have taught.
    """
    s.n_changes[0] = 0
    status = scales.UNCHANGED
    if y == y:
        if not s.is_classifier:
            status = scales.observe_value(s, TARGET, y, w)
            if status != scales.UNCHANGED:
                ratio, shift = scales.renew_frame(s, TARGET)
                _note_change(s, 0, ratio, shift)
        set_signal(s, y if s.is_classifier else standardised(s, TARGET, y), s.is_classifier == 1)
    is_sampled = (s.now * 2654435761) & 0x30000 == 0
    challenger, challenge = 0, 0.0
    for i in range(rows.starts[row], rows.starts[row + 1]):
        slot, value = rows.slots[i], rows.values[i]
        if value != value:
            continue
        since, column = s.now + 1 - s.last_seen[slot], s.column_of[slot]
        s.held_zero[slot] |= value == 0.0
        s.was_absent[slot] |= since > 1 and s.last_seen[slot] > 0
        if s.last_seen[slot] == 0:
            s.rows_between[slot] = min(since, 32)
        elif since > 1 or s.rows_between[slot] > 1.001:
            s.rows_between[slot] += (since - s.rows_between[slot]) * 0.05
        is_settled = s.age[slot] > _SETTLED_AGE and since == 1
        if is_sampled or not is_settled:
            weight = 4.0 * w if is_settled else w
            if s.is_category[slot]:
                which = int(value) % BINS
            else:
                value = believed(s, slot, value)
                if scales.observe_value(s, slot, value, weight) != scales.UNCHANGED:
                    ratio, shift = scales.renew_frame(s, slot)
                    if column:
                        _note_change(s, column, ratio, shift)
                which = int(clamp(2.0 * standardised(s, slot, value), 3.9) + 4.0)
            if y == y:
                observe_bin(s, slot, which, weight)
        s.last_seen[slot] = s.now + 1
        if column == 0 and s.now % _SWAP_EVERY == 0 and _worth(s, slot) > challenge:
            challenger, challenge = slot, _worth(s, slot)
    s.now += 1
    if challenger:
        weakest, least = 0, challenge / 1.3
        for column in range(1, s.n_columns):
            if _worth(s, s.slot_of[column]) < least:
                weakest, least = column, _worth(s, s.slot_of[column])
        if weakest:
            s.column_of[s.slot_of[weakest]] = 0
            s.column_of[challenger], s.slot_of[weakest] = weakest, challenger
            _note_change(s, weakest, 0.0, _absent_z(s, challenger))
    return status == RESTARTED


@kernel
def is_due_rating(s: Columns) -> bool:
    return bool(s.n_changes[0] > 0 or s.now < _RATE_EVERY or s.now % _RATE_EVERY == 0)


@kernel
def rate_columns(s: Columns) -> None:
    """Set `importance` from relevance, with a floor that is high while there is little data."""
    best, floor = 1e-30, 0.02 + 3.0 / math.sqrt(s.now)
    for column in range(1, s.n_columns):
        best = max(best, relevance(s, s.slot_of[column]))
    for column in range(1, s.n_columns):
        share = max(relevance(s, s.slot_of[column]), 0.0) / best
        s.importance[column] = (share + floor) / (1.0 + floor)
