"""The records of many series, in one pool of cells of four numbers.

    heads[bucket] ─▶ series ─later─▶ series ─▶ -1
    a record:  | sizes | levels | trends | losses | short season | long season | labels |

A record's length follows from the seasons. In a full pool a new series takes the place of an idle
one, but never that of a busy one: series come in turns, and would all evict each other.
"""

import numpy as np

from river_lanol._ensemble.board import MemberState
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, scratch_integer, size, table

N_BANKS = 3  # of four smoothing models
N_CHUNKS = N_BANKS + 3  # of four forecasts
SIZES, LEVELS = range(2)  # the cells of a record
TRENDS = LEVELS + N_BANKS
LOSSES = TRENDS + N_BANKS  # one period ahead, and further
SEASONS = LOSSES + 2 * N_CHUNKS
SIZE, PEAK, NEAR_ERROR, FAR_ERROR = range(4)  # the lanes of SIZES
N_MARKS = 32
_LOOKS = 8  # for an idle series, by each label of a new one


def _per_series(dtype: type, *axes: int) -> np.ndarray:
    return table(dtype, "most_series", *axes, used="n_series")  # type: ignore[no-any-return]


class Panel(MemberState):
    cells = size()
    n_series = integer(at_most="most_series")
    short = integer(at_most=2**20)  # the seasons' lengths in periods, or 0
    long = integer(at_most=2**20)
    hand = integer()  # where the search for an idle series goes on
    n_evicted = integer()
    n_turned_away = integer()  # labels
    n_heads = integer(at_most="most_series")
    heads = table(np.int32, "most_series", used="n_heads")
    later = _per_series(np.int32)
    codes = _per_series(np.int64)
    counts = _per_series(np.int32)  # of its labels
    firsts = _per_series(np.int64)  # the period of its first, and
    lasts = _per_series(np.float64)  # the time of its last
    marks = _per_series(np.uint8, N_MARKS)  # see `key`
    records = table(np.float32, "cells", 4, used="n_cells")
    # The current row's.
    code = scratch_integer()
    series = scratch_integer()  # -1 if it has no record
    at = scratch_integer()  # the record's first cell
    period = scratch_integer()
    last = scratch_integer()  # the period of its series' last label

    @property
    def most_series(self) -> int:
        return int(self.cells) // (SEASONS + 1)

    @property
    def n_cells(self) -> int:
        return int(self.n_series) * stride(self)

    def shrink(self, room: int) -> None:
        self.n_series = min(self.n_series, room // stride(self))
        self.n_heads = min(self.n_heads, room // (SEASONS + 1))

    def verify(self) -> None:
        if self.n_heads < self.n_series or (self.long and not self.short):
            raise ValueError("the series do not fit their index or seasons")

    def restore(self) -> None:
        self.heads[: self.n_heads] = -1
        if self.n_series:
            buckets = self.codes[: self.n_series] % self.n_heads
            order = np.argsort(buckets, kind="stable")
            follows = np.append(False, np.diff(buckets[order]) == 0)
            self.later[order] = np.where(follows, np.roll(order, 1), -1)
            self.heads[buckets[order]] = order


@kernel
def count_lags(s: Panel) -> int:
    """Return how many of a series' last labels are kept: two seasons and a few."""
    return (max(s.long, s.short) + s.short + 7) & -4  # type: ignore[no-any-return]


@kernel
def stride(s: Panel) -> int:
    return SEASONS + s.short + s.long + count_lags(s) // 4  # type: ignore[no-any-return]


@kernel
def find_series(s: Panel) -> None:
    series = s.heads[s.code % s.n_heads] if s.n_heads else -1
    while series >= 0 and s.codes[series] != s.code:
        series = s.later[series]
    s.series, s.at = series, series * stride(s)


@kernel
def _link(s: Panel, series: int) -> None:
    bucket = s.codes[series] % s.n_heads
    s.later[series], s.heads[bucket] = s.heads[bucket], series


@kernel
def _unlink(s: Panel, series: int) -> None:
    bucket = s.codes[series] % s.n_heads
    before = s.heads[bucket]
    if before == series:
        s.heads[bucket] = s.later[series]
        return
    while s.later[before] != series:
        before = s.later[before]
    s.later[before] = s.later[series]


@kernel
def relink(s: Panel) -> None:
    """Make the index anew, with room for twice the series."""
    s.n_heads = min(2 * s.n_series + 1, len(s.heads))
    for bucket in range(s.n_heads):
        s.heads[bucket] = -1
    for series in range(s.n_series):
        _link(s, series)


@kernel
def _evict(s: Panel, idle_before: float) -> int:
    for _ in range(min(_LOOKS, s.n_series)):
        s.hand = (s.hand + 1) % s.n_series
        if s.lasts[s.hand] < idle_before:
            _unlink(s, s.hand)
            s.n_evicted += 1
            return s.hand  # type: ignore[no-any-return]
    s.n_turned_away += 1
    return -1


@kernel
def clear_record(s: Panel) -> None:
    """Let the current series begin with the current period."""
    s.firsts[s.series], s.counts[s.series] = s.period, 0
    s.at, s.last = s.series * stride(s), s.period - 1
    for cell in range(s.at, s.at + stride(s)):
        s.records[cell] = 0.0


@kernel
def admit_series(s: Panel, idle_before: float) -> None:
    """Give the current row's series a blank record, if there is room."""
    if s.n_series < s.cells // stride(s):
        if s.n_series == s.n_heads:
            relink(s)
        s.series, s.n_series = s.n_series, s.n_series + 1
    else:
        s.series = _evict(s, idle_before)
    if s.series >= 0:
        s.codes[s.series] = s.code
        _link(s, s.series)
        clear_record(s)
        for column in range(N_MARKS):
            s.marks[s.series, column] = 0
