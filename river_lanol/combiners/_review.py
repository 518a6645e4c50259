"""When a self-scaling combiner's rule starts anew.

Weights and a scale from another era, such as a spell of targets a million times larger, can take
for ever to wear off. The sign is the same whatever the cause: the rule stays behind one expert.
A false alarm loses nothing, since the average of its earlier weights goes on competing with it.
"""

import math

import numpy as np

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch_integer, table
from river_lanol.combiners._losses import LARGEST_ERROR, SQUARED, bounded, judge
from river_lanol.combiners._screen import (
    COUNT,
    LOSSES,
    RECORD,
    Screen,
    add_round,
    negligible_error,
    note_errors,
    recent,
)

_MARGIN = 1.12  # in units of error
_PATIENCE = 200  # rounds
_MOST_HASTE = 16.0  # a round counts for up to so many, the further the rule is behind
# Between rare spikes of the target, an expert that ignores them only seems better. So each fresh
# start doubles the patience, until it spans them, and a long time without one halves it.
_MOST_DOUBLINGS = 6
_QUIET = 10  # in multiples of the patience


class Review(Screen):
    """The mix's own recent errors, and how long it has been behind."""

    mix_errors = table(np.float64, 1, RECORD)
    lag = real()  # its recent loss over the best expert's, less a margin
    is_idle = scratch_integer()  # whether the target is the same as the last
    rounds_behind = integer()
    rounds_quiet = integer()
    doublings = integer(at_most=_MOST_DOUBLINGS)


@kernel
def review(
    s: Review, n: int, y: float, w: float, prediction: float, kind: int, level: float
) -> bool:
    """Take in the row's target, and say whether the rule should now forget what it has learned."""
    s.is_idle = y == s.last_target
    note_errors(s, n, y, w, kind, level)
    best = math.inf
    for i in range(n):
        if s.row[i] == s.row[i]:
            slot = s.slots[i]
            best = min(best, recent(s.records, slot, LOSSES) / recent(s.records, slot, COUNT))
    if best == math.inf:
        return False
    add_round(s.mix_errors, 0, bounded(prediction - y, LARGEST_ERROR), w, kind, level)
    if s.is_idle:
        return False
    own = recent(s.mix_errors, 0, LOSSES) / recent(s.mix_errors, 0, COUNT)
    lag = s.lag = own / (best * _MARGIN * (_MARGIN if kind == SQUARED else 1.0) + 1e-300)
    is_quiet = own < w * judge(kind, level, negligible_error(s), 0.0)[0]  # as in a night
    haste = min(lag * lag, 1.0 if is_quiet else _MOST_HASTE)
    s.rounds_behind = max(s.rounds_behind + (int(haste) or -2), 0)
    s.rounds_quiet += 1
    patience = _PATIENCE << s.doublings
    if s.rounds_behind >= patience:
        s.rounds_behind = s.rounds_quiet = 0
        s.doublings = min(s.doublings + 1, _MOST_DOUBLINGS)
        return True
    if s.rounds_quiet >= _QUIET * patience:
        s.rounds_quiet, s.doublings = 0, max(s.doublings - 1, 0)
    return False
