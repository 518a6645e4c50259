"""Rows as they came and in their order, packed into one pool of 16-bit cells.

    row_ends[row] ─▶ | value | value | skip | value | ...

A row's values are in the order of their slots. The last two bits of a cell say what starts there:

    WHOLE   1 cell    a small whole number
    SHORT   2 cells   the first 30 bits of a float64
    LONG    4 cells   the first 62, for categories, dates, and whatever SHORT would blur
    SKIP    1 cell    a count of slots that the row lacks

No scale enters a row, so none has to be converted when scales change.
"""

import math

import numpy as np

from river_lanol._inputs.columns import Inputs
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, size, table
from river_lanol._runtime.sorting import bits_of, from_bits
from river_lanol._runtime.tables import Tables

WHOLE, SHORT, LONG, SKIP = range(4)
LONGEST_SKIP = 2**14 - 1
_WHOLE_BIAS = 2**13
_BLUR = 1e-4  # of a feature's spread


class RowLog(Tables):
    inputs = link(Inputs)
    slots = size()
    room = size()  # in bytes
    n_rows = integer(at_most="rows")
    n_cells = integer(at_most="cells")
    pool = table(np.uint16, "cells", used="n_cells")
    row_ends = table(np.uint32, "rows", used="n_rows")
    row_times = table(np.int64, "rows", used="n_rows")
    row_targets = table(np.float64, "rows", used="n_rows")
    row_weights = table(np.float32, "rows", used="n_rows")
    row_draws = table(np.float32, "rows", used="n_rows")  # see `Holdout`
    first_rows = table(np.int32, "slots")  # in earlier rows, the slot was another feature's

    @property
    def rows(self) -> int:
        return int(self.room) // 84

    @property
    def cells(self) -> int:
        return int(self.room) // 3

    def shrink(self, room: int) -> None:
        self.n_rows = int((self.row_ends[: min(self.n_rows, room // 84)] <= room // 3).sum())
        self.n_cells = int(self.row_ends[self.n_rows - 1]) if self.n_rows else 0

    def forget_slots(self, slots: list[int]) -> None:
        self.first_rows[slots] = self.n_rows

    def verify(self) -> None:
        ends = np.append(0, self.row_ends[: self.n_rows])
        if (np.diff(ends) < 0).any() or ends[-1] != self.n_cells:
            raise ValueError("the stored rows do not fit their pool")


@kernel
def most_cells(s: RowLog) -> int:
    """Return the most cells that the current row can take."""
    return 5 * s.inputs.n_values + s.slots // LONGEST_SKIP  # type: ignore[no-any-return]


@kernel
def is_full(s: RowLog) -> bool:
    return s.n_cells + most_cells(s) > len(s.pool) or s.n_rows == len(s.row_ends)  # type: ignore[no-any-return]


@kernel
def start_of(s: RowLog, row: int) -> int:
    return int(s.row_ends[row - 1]) if row else 0


@kernel
def append_row(s: RowLog, time: int, y: float, w: float, draw: float) -> None:
    inputs, pool, at, last = s.inputs, s.pool, s.n_cells, 0
    for i in range(inputs.n_values):
        slot, value = int(inputs.row_slots[i]), inputs.row_values[i]
        while slot > last + 1:
            skip = min(slot - last - 1, LONGEST_SKIP)
            pool[at], at, last = skip << 2 | SKIP, at + 1, last + skip
        last, is_whole, bits = slot, value == math.floor(value), bits_of(value)
        short = (bits + (1 << 33)) >> 34
        if is_whole and abs(value) < _WHOLE_BIAS:
            pool[at], at = int(value + _WHOLE_BIAS) << 2 | WHOLE, at + 1
        elif abs(from_bits(short << 34) - value) <= (not is_whole) * _BLUR * inputs.spread[slot]:
            pool[at], pool[at + 1], at = short << 2 | SHORT, short >> 14, at + 2
        else:
            for cell in range(4):
                pool[at + cell] = (bits & ~3 | LONG) >> 16 * cell
            at += 4
    row, s.n_rows, s.n_cells = s.n_rows, s.n_rows + 1, at
    s.row_ends[row], s.row_times[row] = at, time
    s.row_targets[row], s.row_weights[row], s.row_draws[row] = y, w, draw


@kernel
def _wide(cell: int) -> int:
    return cell


@kernel
def recall_row(s: RowLog, row: int) -> None:
    """Make a stored row the current one. `read_columns` comes next."""
    inputs, pool, at, end = s.inputs, s.pool, start_of(s, row), int(s.row_ends[row])
    n, slot, n_slots = 0, 1, inputs.n_slots
    while at < end and slot < n_slots:
        cell = _wide(pool[at])
        kind, value = cell & 3, float((cell >> 2) - _WHOLE_BIAS)
        if kind == SKIP:
            slot, at = slot + (cell >> 2), at + 1
            continue
        if kind != WHOLE and at + (1 << kind) <= end:
            bits = cell & ~3 | _wide(pool[at + 1]) << 16
            if kind == LONG:
                bits |= _wide(pool[at + 2]) << 32 | _wide(pool[at + 3]) << 48
            value = from_bits(bits << 32 if kind == SHORT else bits)
        inputs.row_slots[n], inputs.row_values[n] = slot, value
        n, slot, at = n + (row >= s.first_rows[slot]), slot + 1, at + (1 << kind)
    inputs.n_values = n


@kernel
def first_since(s: RowLog, time: int) -> int:
    """Return the first row that came at `time` or later."""
    high = s.n_rows
    if high == 0 or time <= s.row_times[0]:
        return 0
    low = max(high - 1 - (s.row_times[high - 1] - time), 0)  # exact, unless rows were dropped
    while low < high and s.row_times[low] < time:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if s.row_times[middle] < time else (low, middle)
    return int(min(low, s.n_rows))


@kernel
def keep_row(s: RowLog, row: int, start: int, end: int) -> None:
    """Move a row, whose cells are from `start` to `end`, down to follow the first `n_rows`."""
    to, at = s.n_rows, s.n_cells
    for cell in range(end - start):
        s.pool[at + cell] = s.pool[start + cell]
    s.n_rows, s.n_cells, s.row_ends[to] = to + 1, at + end - start, at + end - start
    s.row_times[to], s.row_targets[to] = s.row_times[row], s.row_targets[row]
    s.row_weights[to], s.row_draws[to] = s.row_weights[row], s.row_draws[row]


@kernel
def drop_oldest(s: RowLog, n: int) -> None:
    n_rows, start = s.n_rows, start_of(s, n)
    s.n_rows = s.n_cells = 0
    for row in range(n, n_rows):
        end = int(s.row_ends[row])
        keep_row(s, row, start, end)
        start = end
    for slot in range(s.slots):
        s.first_rows[slot] = max(s.first_rows[slot] - n, 0)
