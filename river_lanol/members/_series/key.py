"""Which series a row belongs to.

A series has one label a period, in the order of time. So a label that is no later than its series'
last one, a *clash*, shows that the key lacks a column. The key gains the category or whole number
that differs at clashes, and not from one period to the next. To tell that, each series keeps a
*mark* of each column: one byte of a hash of its last value.
"""

import math

import numpy as np

from river_lanol._inputs.calendar import HALF_HOUR, PLAIN
from river_lanol._inputs.columns import holds_categories
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch_integer, table
from river_lanol._runtime.lanes import scramble
from river_lanol.members._series.panel import N_MARKS, admit_series, find_series
from river_lanol.members._series.spacing import Spacing, follow_gap, period_of, set_step

MOST_KEYS = 8
_ENOUGH_CLASHES = 6.0
_NUMBER_WORTH = 0.7  # of a category's evidence
_SAME_COST = 3.0  # of a clash that the column does not explain
_TRIAL_DATES = 12  # over which a key's series must recur
_LEAST_RECURRING = 0.1
_IDLE = 3.0  # periods


class Key(Spacing):
    is_named = integer(at_most=1)
    n_keys = integer(at_most=MOST_KEYS)
    key_names = table(np.int64, MOST_KEYS)  # as codes
    time_names = table(np.int64, 2)  # of a named time and of its clock, or 0
    date_turn = integer()  # which of a row's dates is tried
    # A column's first value adds nothing to a code, so a new column spares the series so far.
    key_offsets = table(np.int64, MOST_KEYS)
    first_values = table(np.float64, N_MARKS)
    evidence = table(np.float32, N_MARKS)
    previous_time = real()
    n_labels = integer()
    n_new_dates = integer()  # of the labels since their number was a power of two
    n_recurring = integer()
    n_dates = scratch_integer()  # in the row


@kernel
def _read_time(s: Key, slot: int, value: float) -> None:
    inputs = s.inputs
    if inputs.role[slot] == HALF_HOUR:
        s.n_dates += 1
        is_in_turn = s.time_names[0] == 0 and s.n_dates <= s.date_turn + 1
        if is_in_turn or inputs.name_code[slot] == s.time_names[1]:
            s.time = inputs.wall_seconds[slot]
    elif inputs.role[slot] == PLAIN and inputs.name_code[slot] == s.time_names[0] > 0:
        s.time = value


@kernel
def read_key(s: Key) -> None:
    """Find the current row's time, series and period."""
    inputs, s.time, s.code, s.series, s.n_dates = s.inputs, math.nan, 0, -1, 0
    for i in range(inputs.n_values):
        slot, value = int(inputs.row_slots[i]), inputs.row_values[i]
        _read_time(s, slot, value)
        for k in range(s.n_keys):
            if inputs.name_code[slot] == s.key_names[k] and inputs.role[slot] == PLAIN:
                s.code ^= scramble(s.key_names[k], value + 0.0) ^ s.key_offsets[k]
    if s.time == s.time:
        find_series(s)
        s.period = period_of(s, s.time)
        s.last = period_of(s, s.lasts[s.series]) if s.series >= 0 else s.period


@kernel
def _mark(s: Key, column: int) -> int:
    return scramble(0, s.inputs.raw[column]) & 255  # type: ignore[no-any-return]


@kernel
def _weigh_columns(s: Key, is_clash: bool) -> None:
    inputs, best = s.inputs, 0
    for column in range(1, min(inputs.n_columns, N_MARKS)):
        value, evidence = inputs.raw[column], float(s.evidence[column])
        if inputs.role[inputs.slot_of[column]] != PLAIN or value != math.floor(value):
            continue
        differs = _mark(s, column) != s.marks[s.series, column]
        if differs and is_clash:
            evidence += 1.0 if holds_categories(inputs, column) else _NUMBER_WORTH
        elif differs and evidence > -64.0 - s.n_series:  # enough to outlast a date that is resent
            evidence -= 1.0
        elif is_clash:
            evidence = max(evidence - _SAME_COST, min(evidence, 0.0))
        s.evidence[column] = evidence
        best = column if evidence > s.evidence[best] else best
    if s.evidence[best] >= _ENOUGH_CLASHES and s.n_keys < MOST_KEYS:
        name = s.key_names[s.n_keys] = inputs.name_code[inputs.slot_of[best]]
        s.key_offsets[s.n_keys] = scramble(name, s.first_values[best] + 0.0)
        s.n_keys, s.n_gaps = s.n_keys + 1, 0
        for column in range(N_MARKS):
            s.evidence[column] = min(s.evidence[column], 0.0)


@kernel
def _try_again(s: Key) -> None:
    """Dates move on and no series recurs. Try the row's next date, or else other columns."""
    s.date_turn = (s.date_turn + 1) % max(s.n_dates, 1)
    if s.n_keys and not s.is_named:
        for column in range(1, min(s.inputs.n_columns, N_MARKS)):
            is_last = s.inputs.name_code[s.inputs.slot_of[column]] == s.key_names[s.n_keys - 1]
            if is_last and s.date_turn == 0:
                s.evidence[column] = -8.0 * s.n_labels
        s.n_keys = 0
    set_step(s, 0.0)


@kernel
def _count_label(s: Key, goes_on: bool) -> None:
    s.n_labels, s.n_recurring = s.n_labels + 1, s.n_recurring + goes_on
    s.n_new_dates, s.previous_time = s.n_new_dates + (s.time != s.previous_time), s.time
    if s.n_labels & (s.n_labels - 1) == 0:
        n_recent = min(s.n_labels / 2, s.n_new_dates * s.n_series + 1.0)
        if s.n_new_dates >= _TRIAL_DATES and s.n_recurring < _LEAST_RECURRING * n_recent:
            _try_again(s)
        s.n_new_dates = s.n_recurring = 0


@kernel
def learn_key(s: Key) -> bool:
    """Take in a labelled row. Say whether it begins or continues a series that has a record."""
    goes_on, n_keys = False, s.n_keys
    if s.series >= 0:
        gap = s.time - s.lasts[s.series]
        if not s.is_named:
            _weigh_columns(s, gap <= 0.0)
        goes_on = s.n_keys == n_keys and follow_gap(s, gap)
    _count_label(s, goes_on)
    if s.series < 0 or s.n_keys != n_keys:
        read_key(s)
    if s.series < 0:
        admit_series(s, s.time - _IDLE * s.step if s.step else -math.inf)
    if s.series < 0 or s.period <= s.last:
        return False
    s.lasts[s.series] = s.time
    for column in range(1, min(s.inputs.n_columns, N_MARKS)):
        s.marks[s.series, column] = _mark(s, column)
        if s.n_keys == 0:
            s.first_values[column] = s.inputs.raw[column]
    return True
