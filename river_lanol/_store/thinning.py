"""Making room in a full store, by dropping the rows that teach least.

It is priority sampling. A row's priority is its worth over a uniform number that is fixed for the
row, and the lowest priorities go. It is worth more the more the targets in its leaf differ, and the
newer it is. Its own target does not count apart from the others, so the rows that stay in a leaf
are a fair sample of it.
"""

import math

import numpy as np

from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch, table
from river_lanol._runtime.lanes import above, scramble, total
from river_lanol._runtime.sorting import bits_of
from river_lanol._store.growth import FREE, Growth, close_ball, copy_point, insert, remove_entry
from river_lanol._store.log import keep_row
from river_lanol._store.search import FAN, FIRST_SPARE, QUERY, SPARSE_LEAF

_DROPPED = 0.1  # of the rows, at each thinning
_LEAST_WORTH = 0.03  # of a leaf whose targets agree; one of pure noise has about 1
_RECENT = 0.03  # of all rows so far: at this age a row is worth double
_OUTDATED_WORTH = 0.02
_RANKS = 256
_BLOCK = 256  # rows


class Thinning(Growth):
    n_placed = integer(at_most="n_rows")  # the rows that are in the net
    regime_start = integer()  # the time before which rows followed another law
    held_share = real()  # see `Holdout`
    row_errors = table(np.float32, "rows", used="n_rows")  # of the advice that KNN corrects
    # First each row's rank by priority, and then the rows kept before it in its block.
    ranks = scratch(np.uint8, "rows", used="n_rows")
    kept_before = scratch(np.int32, "blocks", used="n_blocks")
    rank_counts = scratch(np.int32, _RANKS)
    leaf_targets = scratch(np.float32, 1, FAN)

    @property
    def blocks(self) -> int:
        return self.rows // _BLOCK + 1

    @property
    def n_blocks(self) -> int:
        return int(self.n_rows) // _BLOCK + 1


@kernel
def _disagreement(s: Thinning, leaf: int) -> float:
    """Return the variance of a leaf's targets, or the chance that two of its classes differ."""
    inputs, n, is_there = s.inputs, int(s.count[leaf]), above(s.stamps[leaf], -1.0)
    for lane in range(n):
        y = s.row_targets[s.children[leaf, lane]]
        y = y if inputs.is_classifier else clamp(standardised(inputs, TARGET, y), 10.0)
        s.leaf_targets[0, lane] = y
    targets, apart = s.leaf_targets[0], is_there * 0.0
    for lane in range(n):
        gaps = abs(targets - s.leaf_targets[0, lane]) * is_there
        apart += above(gaps, 0.0) if inputs.is_classifier else gaps * 0.5
    return total(apart) / max(n * n, 1)  # type: ignore[no-any-return]


@kernel
def _rank_rows(s: Thinning) -> None:
    now = s.row_times[s.n_rows - 1]
    for rank in range(_RANKS):
        s.rank_counts[rank] = 0
    for row in range(s.n_rows):
        s.ranks[row] = 255
    for leaf in range(s.n_balls):
        if s.level[leaf] == 0:
            grade = int(255.0 * min(_disagreement(s, leaf), 1.0))
            for lane in range(s.count[leaf]):
                s.ranks[s.children[leaf, lane]] = grade
    for row in range(s.n_rows):
        time = s.row_times[row]
        # Held rows test the model, so they must be a fair sample of all.
        worth = 0.3 if s.row_draws[row] < s.held_share else _LEAST_WORTH + s.ranks[row] / 255.0
        worth *= 1.0 + _RECENT * now / (now - time + 1.0)
        worth *= _OUTDATED_WORTH if time < s.regime_start else 1.0
        priority = worth * 2.0**40 / (scramble(time, 0.0) + 1.0)
        rank = (bits_of(priority) - bits_of(_LEAST_WORTH * _OUTDATED_WORTH)) >> 48  # a logarithm
        rank = s.ranks[row] = min(max(rank, 0), _RANKS - 1)
        s.rank_counts[rank] += 1


@kernel
def _drop_rows(s: Thinning) -> int:
    """Close up the log over the rows of the lowest ranks. Return how many rows there were."""
    n_rows, n_wanted, last, start = s.n_rows, math.ceil(_DROPPED * s.n_rows), 0, 0
    while n_wanted > s.rank_counts[last]:
        n_wanted, last = n_wanted - s.rank_counts[last], last + 1
    s.n_rows = s.n_cells = 0
    for row in range(n_rows):
        end, rank = int(s.row_ends[row]), s.ranks[row]
        if row % _BLOCK == 0:
            s.kept_before[row // _BLOCK] = s.n_rows
        s.ranks[row] = s.n_rows - s.kept_before[row // _BLOCK]
        n_wanted -= rank == last
        if rank > last or (rank == last and n_wanted < 0):
            s.row_errors[s.n_rows] = s.row_errors[row]
            keep_row(s, row, start, end)
        start = end
    return n_rows  # type: ignore[no-any-return]


@kernel
def _moved(s: Thinning, row: int, n_before: int) -> int:
    """Return the new number of a row, or of the next one that was kept."""
    return s.kept_before[row // _BLOCK] + s.ranks[row] if row < n_before else s.n_rows  # type: ignore[no-any-return]


@kernel
def _renumber(s: Thinning, ball: int, n_before: int) -> None:
    for lane in range(s.count[ball] - 1, -1, -1):
        old = int(s.stamps[ball, lane])
        row = _moved(s, old, n_before)
        s.stamps[ball, lane] = row
        if s.level[ball] == 0:
            s.children[ball, lane] = row
            if _moved(s, old + 1, n_before) == row:
                remove_entry(s, ball, lane)


@kernel
def _dissolve(s: Thinning, leaf: int) -> None:
    """Place a leaf's rows anew, which also brings them into line with today's metric."""
    n = int(s.count[leaf])
    for lane in range(n):
        copy_point(s, leaf, lane, FIRST_SPARE + lane)
        s.leaf_targets[0, lane] = s.stamps[leaf, lane]
    s.count[leaf] = 0
    close_ball(s, leaf)
    for lane in range(n):
        for at in range(s.dims):
            s.probes[QUERY, at] = s.probes[FIRST_SPARE + lane, at]
        insert(s, int(s.leaf_targets[0, lane]))


@kernel
def thin(s: Thinning) -> None:
    _rank_rows(s)
    n_before = _drop_rows(s)
    s.n_placed = _moved(s, s.n_placed, n_before)
    for slot in range(s.slots):
        s.first_rows[slot] = _moved(s, s.first_rows[slot], n_before)
    for ball in range(s.n_balls):
        if s.level[ball] != FREE:
            _renumber(s, ball, n_before)
    for leaf in range(s.n_balls):
        if s.level[leaf] == 0 and s.count[leaf] < SPARSE_LEAF and leaf != s.root:
            if s.count[leaf] * (s.level[s.root] + 2) <= len(s.count) - s.n_balls + s.n_free:
                _dissolve(s, leaf)
