"""A uniform sample of all rows so far, as they came and in their order.

    row_ends[row] ─▶ | slot, value | slot, value | ...      one pool for rows of any width

When the pool is full a share of the rows is dropped at random, and later rows get in that much less
often.
"""

import numpy as np
from numpy.typing import NDArray

from river_lanol._inputs.columns import Inputs
from river_lanol._math.scalars import RANDOM_MODULUS, uniform
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, real, size, table
from river_lanol._runtime.tables import Elastic, Tables

_KEPT = 0.8  # at each thinning
_OUTDATED_KEPT = 0.25


class Sample(Tables):
    elastic = Elastic("entries", share=0.15, least=64, most=2**24, yields=True)

    inputs = link(Inputs)
    entries = size()
    n_entries = integer(at_most="entries")
    n_rows = integer(at_most="rows")
    random_state = integer(at_most=RANDOM_MODULUS - 1)
    admission = real()  # the chance that a row gets in
    entry_slots = table(np.int32, "entries", used="n_entries")  # 0 if the feature is forgotten
    entry_values = table(np.float64, "entries", used="n_entries")
    row_ends = table(np.int32, "rows", used="n_rows")
    row_times = table(np.int64, "rows", used="n_rows")
    row_targets = table(np.float64, "rows", used="n_rows")
    row_weights = table(np.float32, "rows", used="n_rows")
    row_draws = table(np.float32, "rows", used="n_rows")  # see `Holdout`

    @property
    def rows(self) -> int:
        return int(self.entries) // 6

    def shrink(self, room: int) -> None:
        while self.n_entries > room or self.n_rows > room // 6:
            ends = self.row_ends[: self.n_rows]
            widths = np.diff(ends, prepend=0)
            is_kept = np.arange(self.n_rows) % 5 != 0
            self._keep(np.repeat(is_kept, widths), "n_entries")
            self._keep(is_kept, "n_rows")
            self.row_ends[: self.n_rows] = np.cumsum(widths[is_kept])
            self.admission *= _KEPT

    def _keep(self, is_kept: NDArray[np.bool_], count: str) -> None:
        for name, field in self.tables.items():
            if field.used == count:
                kept = getattr(self, name)[: len(is_kept)][is_kept]
                getattr(self, name)[: len(kept)] = kept
        setattr(self, count, int(is_kept.sum()))

    def forget_slots(self, slots: list[int]) -> None:
        held = self.entry_slots[: self.n_entries]
        held[np.isin(held, slots)] = 0

    def verify(self) -> None:
        ends = np.append(0, self.row_ends[: self.n_rows])
        if (np.diff(ends) < 0).any() or ends[-1] != self.n_entries:
            raise ValueError("the sampled rows do not fit their pool")


@kernel
def first_since(s: Sample, time: int) -> int:
    """Return the first row that came at `time` or later."""
    low, high = 0, s.n_rows
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if s.row_times[middle] < time else (low, middle)
    return low


@kernel
def thin(s: Sample, n_old: int, old_kept: float, kept: float) -> None:
    """Keep a share of the first `n_old` rows, and a share of the others."""
    start = n_entries = n_rows = 0
    for row in range(s.n_rows):
        end = s.row_ends[row]
        if uniform(s) < (kept if row >= n_old else old_kept):
            for i in range(start, end):
                s.entry_slots[n_entries] = s.entry_slots[i]
                s.entry_values[n_entries] = s.entry_values[i]
                n_entries += 1
            s.row_ends[n_rows], s.row_times[n_rows] = n_entries, s.row_times[row]
            s.row_targets[n_rows], s.row_weights[n_rows] = s.row_targets[row], s.row_weights[row]
            s.row_draws[n_rows] = s.row_draws[row]
            n_rows += 1
        start = end
    s.n_entries, s.n_rows = n_entries, n_rows


@kernel
def offer_row(s: Sample, y: float, w: float, draw: float, since: int) -> None:
    """Give the current row its chance. The rows from before `since` followed another law."""
    inputs = s.inputs
    if since == inputs.now:
        s.admission = 1.0
    if 4 * inputs.n_values > s.entries or uniform(s) > s.admission:
        return
    while is_full(s):
        outdated = first_since(s, since)  # these go first
        kept = 1.0 if outdated > (1.0 - _KEPT) * s.n_rows else _KEPT
        s.admission *= kept
        thin(s, outdated, _OUTDATED_KEPT, kept)
    append_row(s, inputs.now, y, w, draw)


@kernel
def is_full(s: Sample) -> bool:
    return s.n_entries + s.inputs.n_values > s.entries or s.n_rows == len(s.row_ends)  # type: ignore[no-any-return]


@kernel
def append_row(s: Sample, time: int, y: float, w: float, draw: float) -> None:
    inputs = s.inputs
    for i in range(inputs.n_values):
        s.entry_slots[s.n_entries + i] = inputs.row_slots[i]
        s.entry_values[s.n_entries + i] = inputs.row_values[i]
    row, s.n_rows, s.n_entries = s.n_rows, s.n_rows + 1, s.n_entries + inputs.n_values
    s.row_ends[row], s.row_times[row] = s.n_entries, time
    s.row_targets[row], s.row_weights[row], s.row_draws[row] = y, w, draw


@kernel
def recall_row(s: Sample, row: int) -> None:
    """Make a sampled row the current one."""
    inputs, n = s.inputs, 0
    for i in range(s.row_ends[row - 1] if row else 0, s.row_ends[row]):
        inputs.row_slots[n], inputs.row_values[n] = s.entry_slots[i], s.entry_values[i]
        n += s.entry_slots[i] > 0
    inputs.n_values = n
