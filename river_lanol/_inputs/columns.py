"""The current row, and the bounded set of features that nets and other dense parts work on.

While features are few, each has a column. Past that, the most relevant ones hold the columns.
Column 0 is the constant 1, and stands for the target in the list of changes.
"""

import math

import numpy as np

from river_lanol._inputs.calendar import HALF_HOUR, INSTANT, N_ROLES, calendar_value
from river_lanol._inputs.relevance import Relevance, missed_share
from river_lanol._inputs.rows import Rows
from river_lanol._inputs.scales import believed, per_slot, standardised
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import (
    integer,
    real,
    scratch,
    scratch_integer,
    scratch_real,
    size,
    table,
)
from river_lanol._runtime.lanes import lowest_bit

_FARTHEST_TREND = 3.5  # standard deviations: as far ahead as the dates learned go back
RARELY = 0.005  # a share of the targets, such as refunds among sales
CATEGORY_STEP = 4.0  # between standardised categories: past every limit on a distance


class Inputs(Relevance):
    """What a model knows of its features and its target, whichever members it has."""

    columns = size()  # a multiple of 8
    n_columns = integer(at_most="columns")
    outputs = size()
    n_outputs = integer(at_most="outputs")  # 1 for regression, or the classes met
    is_classifier = integer(at_most=1)
    is_euclidean = integer(at_most=1)  # the paper's space: unscaled, and 0 where absent
    lowest = real()  # of all targets
    highest = real()
    negative_share = real()  # of late
    all_mass = real()
    class_masses = table(np.float64, "outputs")
    name_code = per_slot(np.uint32)
    held_zero = per_slot(np.bool_)
    was_absent = per_slot(np.bool_)  # from a row after its first
    role = per_slot(np.uint8)  # in a date's calendar
    next_part = per_slot(np.int32, below="n_slots")
    column_of = per_slot(np.int32, below="n_columns")  # 0 for none
    slot_of = table(np.int32, "columns", below="n_slots")
    importance = table(np.float64, "columns")  # the nets' metric; 1 for the best column
    ranges = table(np.float64, "columns", 2)  # of the values learned
    is_sparse = table(np.bool_, "columns")  # then a straight line counts from its absence
    # The search for pairs; see `pairs`.
    first_anchor = integer()
    turn_rows = integer()
    n_passes = integer()
    anchor_totals = table(np.float32, 2, 4)
    pair_sums = table(np.float32, "wide_slots", 4)
    partner = table(np.int32, "wide_slots", below="n_slots")
    merit = scratch(np.float64, "columns")  # relevance on that scale
    # The features of the current row that have slots, with the calendars of its dates.
    n_values = scratch_integer()
    row_slots = scratch(np.int32, "slots")
    row_values = scratch(np.float64, "slots")
    by_slot = scratch(np.float64, "slots", used="n_slots")
    wall_seconds = scratch(np.float64, "slots", used="n_slots")  # of a date, at its Clock's slot
    marks = scratch(np.int64, "mark_words")
    stray = scratch_real()  # the squared length of the others
    missed = scratch_real()  # what the columns that it lacks would have explained
    raw = scratch(np.float64, "columns")
    z = scratch(np.float32, "eights", 8)
    beyond = scratch(np.float64, "columns")  # how far past that range z would be, were it free
    # What learning the row changed: z becomes z * ratio + shift. A ratio of 0 means a new feature.
    n_changes = scratch_integer()
    changed = scratch(np.int64, "changes")
    change_ratio = scratch(np.float64, "changes")
    change_shift = scratch(np.float64, "changes")

    @property
    def eights(self) -> int:
        return int(self.columns) // 8

    @property
    def wide_slots(self) -> int:
        return int(self.slots) if self.slots > self.columns >= 32 else 0

    @property
    def mark_words(self) -> int:
        return int(self.slots) // 64 + 1

    @property
    def changes(self) -> int:
        return int(self.columns) + 2

    def verify(self) -> None:
        links = (self.column_of, self.slot_of, self.next_part)
        if self.columns % 8 or min(self.n_columns, self.outputs) < 1 or min(map(np.min, links)) < 0:
            raise ValueError("the columns do not fit the features")


@kernel
def _mark(s: Inputs, slot: int, value: float) -> None:
    s.by_slot[slot] = value
    s.marks[slot >> 6] |= 1 << (slot & 63)


@kernel
def read_row(s: Inputs, rows: Rows, row: int) -> None:
    """Make one of `rows` the current row. `read_columns` comes next."""
    n, s.stray = 0, 0.0
    for i in range(rows.starts[row], rows.starts[row + 1]):
        slot, value = rows.slots[i], rows.values[i]
        if value != value:
            continue
        if slot < 0:
            s.stray += value * value if s.is_euclidean else 0.0
        elif s.role[slot] < HALF_HOUR:
            _mark(s, slot, value)
        else:
            s.wall_seconds[slot] = value
            for role in range(HALF_HOUR, N_ROLES):
                if s.role[slot] == role:
                    _mark(s, slot, calendar_value(role, value))
                    slot = s.next_part[slot]
    # By slot, so that the order of a dict's keys or a frame's columns changes no sum.
    for word in range((s.n_slots + 63) >> 6):
        marks, s.marks[word] = s.marks[word], 0
        while marks:
            slot = (word << 6) + lowest_bit(marks)
            s.row_slots[n], s.row_values[n] = slot, s.by_slot[slot]
            marks, n = marks ^ 1 << (slot & 63), n + 1
    s.n_values = n


@kernel
def absent_z(s: Inputs, slot: int) -> float:
    """Place a missing value: at the mean if that is rare, and far off if it is the rule."""
    if s.is_category[slot]:
        return 0.0
    if s.inverse[slot] == 0.0:
        return -2.0
    absence = 1.0 - 1.0 / max(s.rows_between[slot], 1.0)
    return -3.0 * absence * absence * absence


@kernel
def read_columns(s: Inputs) -> None:
    """Fill `raw` and `z` from the current row."""
    for column in range(1, s.n_columns):
        s.raw[column] = math.nan
    for i in range(s.n_values):
        s.raw[s.column_of[s.row_slots[i]]] = s.row_values[i]
    s.raw[0], s.z[0, 0], s.missed = 0.0, 1.0, 0.0
    for column in range(1, s.n_columns):
        slot, value = s.slot_of[column], s.raw[column]
        s.beyond[column] = 0.0
        if value != value:
            z = absent_z(s, slot)
            s.missed += 0.0 if s.is_euclidean else missed_share(s, slot)
            value = s.centre[slot] + z * (s.spread[slot] if s.inverse[slot] else 1.0)
            s.raw[column] = 0.0 if s.is_euclidean else value
        elif s.is_category[slot]:
            z = (1 + (int(value) & 0xFFFFF)) * CATEGORY_STEP
        else:
            value = believed(s, slot, value)
            z = standardised(s, slot, value)
            if not s.ranges[column, 0] <= value <= s.ranges[column, 1]:
                # A timestamp is always out here, where only a straight line has anything to say.
                held = min(max(value, s.ranges[column, 0]), s.ranges[column, 1])
                s.beyond[column], z = z - standardised(s, slot, held), standardised(s, slot, held)
            if not s.is_euclidean:
                s.raw[column] = value
            if s.role[slot] == INSTANT:
                s.beyond[column] = clamp(s.beyond[column], _FARTHEST_TREND)
        s.z[column >> 3, column & 7] = z


@kernel
def eights_in_use(s: Inputs) -> int:
    """Return how many rows of `z` have columns. The others are 0."""
    return (s.n_columns + 7) >> 3  # type: ignore[no-any-return]


@kernel
def holds_categories(s: Inputs, column: int) -> bool:
    return s.is_category[s.slot_of[column]] != 0  # type: ignore[no-any-return]
