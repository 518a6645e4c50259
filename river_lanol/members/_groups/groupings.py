"""The ways to sort rows into groups, and which of them serve best.

A *grouping* is a column of categories or whole numbers, alone or paired with the *anchor*, which is
the best one alone. A slot of the calendar serves only in a pair. Least squares finds how far to
move from the base's advice to a group's mean, and a grouping's worth is the error that this saves.
"""

import math

import numpy as np

from river_lanol._ensemble.board import MemberState
from river_lanol._inputs.calendar import DAY_OF_YEAR, HALF_HOUR, PLAIN
from river_lanol._inputs.columns import holds_categories
from river_lanol._math.buckets import term_key
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, scratch, scratch_integer, size, table
from river_lanol._runtime.lanes import Vector, maximum, minimum, scramble, total

FIRST_MEAN = 2  # of the four lanes; see `labels`
_ALONE, _PAIRED = range(2)
_PRODUCTS, _SQUARES, _TOTALS = range(3)  # the rows of `sums`
_ERRORS, _EVIDENCE = range(2)  # the lanes of its totals
_N_TIMES = DAY_OF_YEAR - HALF_HOUR  # groupings by the calendar, which come before the columns
_LEAST_ID_SPREAD = 2.0  # the other members learn a whole number with few values well enough
_MEMORY = 4000.0  # rows scored
_TRIAL = 2000.0  # the evidence after which a whole number rests, unless it is chosen
_HALF_EVIDENCE = 30.0  # the evidence at which a grouping has half of its worth
_ANCHOR_MARGIN = 2.0  # how much more a grouping must be worth to take over


class Groupings(MemberState):
    columns = size()
    anchor = integer()
    best = table(np.int32, 2)  # alone and paired,
    best_lanes = table(np.int32, 2)  # with the lane of its best mean, or 0 while none helps
    sums = table(np.float32, 2, "groupings", 3, 4)
    codes = scratch(np.int64, "groupings")  # of the row's groups, or 0
    n_present = scratch_integer()
    present = scratch(np.int32, "groupings")

    @property
    def groupings(self) -> int:
        return _N_TIMES + int(self.columns)

    def verify(self) -> None:
        chosen, lanes = {self.anchor, *self.best.tolist()}, set(self.best_lanes.tolist())
        if not (chosen <= set(range(self.groupings)) and lanes <= set(range(4))):
            raise ValueError("the best groupings do not exist")


@kernel
def _grouping_of(s: Groupings, slot: int, value: float) -> int:
    """Return the grouping that a feature gives, or -1."""
    inputs = s.inputs
    role, grouping = int(inputs.role[slot]), _N_TIMES + inputs.column_of[slot]
    if role != PLAIN or grouping == _N_TIMES:
        return role - HALF_HOUR if HALF_HOUR <= role < DAY_OF_YEAR else -1
    is_chosen = grouping == s.anchor or grouping == s.best[_ALONE]
    is_tried = is_chosen or s.sums[_ALONE, grouping, _TOTALS, _EVIDENCE] < _TRIAL
    is_id = is_tried and inputs.spread[slot] > _LEAST_ID_SPREAD and value == math.floor(value)
    return grouping if is_id or inputs.is_category[slot] else -1


@kernel
def read_groups(s: Groupings) -> None:
    inputs, n = s.inputs, 0
    for grouping in range(_N_TIMES + inputs.n_columns):
        s.codes[grouping] = 0
    for i in range(inputs.n_values):
        slot, value = int(inputs.row_slots[i]), inputs.row_values[i]
        grouping = _grouping_of(s, slot, value)
        if grouping >= 0 and s.codes[grouping] == 0:  # of several dates, the first
            s.codes[grouping], s.present[n] = scramble(slot, value + 0.0) + 1, grouping
            n += 1
    s.n_present = n


@kernel
def key_of(s: Groupings, kind: int, grouping: int) -> int:
    """Return the key of the row's group, or 0 if it is in none."""
    code, column = s.codes[grouping], grouping - _N_TIMES
    if kind == _ALONE:
        return term_key(0, code) if code and column > 0 else 0
    can_pair = code and s.codes[s.anchor] and s.anchor > _N_TIMES and grouping != s.anchor
    if can_pair and (column < 0 or holds_categories(s.inputs, column)):
        return term_key(0, code + s.codes[s.anchor])
    return 0


@kernel
def score(s: Groupings, kind: int, grouping: int, gaps: Vector, error: float) -> None:
    """Take in the base's error on a row, and how far the group's means lay from the base."""
    w, sums = s.board.w, s.sums
    for row in range(3):
        sums[kind, grouping, row] = sums[kind, grouping, row] * (1.0 - 1.0 / _MEMORY) + 1e-20
    sums[kind, grouping, _PRODUCTS] += gaps * (error * w)
    sums[kind, grouping, _SQUARES] += gaps * gaps * w
    sums[kind, grouping, _TOTALS, _ERRORS] += error * error * w
    sums[kind, grouping, _TOTALS, _EVIDENCE] += 1.0


@kernel
def shares(s: Groupings, kind: int, grouping: int) -> Vector:
    """Return how far to move from the base to each mean, from 0 to 1."""
    ratios = s.sums[kind, grouping, _PRODUCTS] / (s.sums[kind, grouping, _SQUARES] + 1e-15)
    return minimum(maximum(ratios, 0.0), 1.0)


@kernel
def _worths(s: Groupings, kind: int, grouping: int) -> Vector:
    share, totals = shares(s, kind, grouping), s.sums[kind, grouping, _TOTALS]
    saved = 2.0 * s.sums[kind, grouping, _PRODUCTS] - share * s.sums[kind, grouping, _SQUARES]
    belief = totals[_EVIDENCE] / (totals[_EVIDENCE] + _HALF_EVIDENCE)
    return share * saved * (belief / (totals[_ERRORS] + 1e-15))


@kernel
def _forget(s: Groupings, kind: int, first: int, end: int) -> None:
    for grouping in range(first, end):
        for row in range(3):
            s.sums[kind, grouping, row] = 0.0
    if first <= s.best[kind] < end:
        s.best_lanes[kind] = 0


@kernel
def _choose(s: Groupings, kind: int) -> int:
    """Pick the best grouping of a kind. Return the one that should be the anchor."""
    best, anchor, anchor_claim = 1e-6, s.anchor, 0.0
    s.best_lanes[kind] = 0
    for grouping in range(_N_TIMES + s.inputs.n_columns):
        worths = _worths(s, kind, grouping)
        s.is_broken |= not abs(total(worths)) < math.inf  # or it would only sleep for good
        for lane in range(FIRST_MEAN, 4 if s.sums[kind, grouping, _TOTALS, _EVIDENCE] else 0):
            if worths[lane] > best:
                best, s.best[kind], s.best_lanes[kind] = worths[lane], grouping, lane
            # Two categories may tell something only together, so there is always an anchor.
            claim = (worths[lane] + 1e-4) * (_ANCHOR_MARGIN if grouping == s.anchor else 1.0)
            if claim > anchor_claim:
                anchor, anchor_claim = grouping, claim
    return anchor  # type: ignore[no-any-return]


@kernel
def review(s: Groupings) -> None:
    if s.board.is_rated:
        anchor = _choose(s, _ALONE)
        if anchor != s.anchor:
            s.anchor = anchor
            _forget(s, _PAIRED, 0, len(s.codes))
        _choose(s, _PAIRED)


@kernel
def meet_columns(s: Groupings) -> None:
    """Forget the worth of a column that has a new feature."""
    for i in range(s.inputs.n_changes):
        grouping = _N_TIMES + s.inputs.changed[i]
        for kind in range(2 if s.inputs.change_ratio[i] == 0.0 else 0):
            _forget(s, kind, grouping, grouping + 1)


@kernel
def begin(s: Groupings) -> None:
    for kind in range(2):
        _forget(s, kind, 0, len(s.codes))
