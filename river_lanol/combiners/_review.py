"""When a self-scaling combiner starts anew.

Weights and a scale from another era, such as a spell of targets a million times larger, can take
for ever to wear off. The sign is the same whatever the cause: the mix stays behind a single expert.
"""

import math
from typing import Any

import numpy as np

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, table
from river_lanol.combiners._losses import LARGEST_ERROR, SQUARED, bounded
from river_lanol.combiners._screen import (
    COUNT,
    LOSSES,
    RECORD,
    Screen,
    add_round,
    note_errors,
    recent,
)

_MARGIN = 1.12  # in units of error
_PATIENCE = 200  # rounds
# Between rare spikes of the target, an expert that ignores them only seems better. So each fresh
# start doubles the patience, until it spans them, and a long time without one halves it.
_MOST_DOUBLINGS = 6
_QUIET = 10  # in multiples of the patience


class Review(Screen):
    """The mix's own recent errors, and how long it has been behind."""

    mix_errors = table(np.float64, 1, RECORD)
    rounds_behind = integer()
    rounds_quiet = integer()
    doublings = integer(at_most=_MOST_DOUBLINGS)


def blank_review(n_experts: int) -> dict[str, Any]:
    """Return the saved fields of a review, and of its screen, that have seen nothing."""
    return Review(awake=max(n_experts, 1), n_experts=n_experts).save()


@kernel
def review(s: Review, n: int, y: float, prediction: float, kind: int, level: float) -> bool:
    """Take in the row's target, and say whether the rule should now forget what it has learned."""
    is_idle = y == s.last_target
    note_errors(s, n, y, kind, level)
    best = math.inf
    for i in range(n):
        if s.row[i] == s.row[i]:
            slot = s.slots[i]
            best = min(best, recent(s.records, slot, LOSSES) / recent(s.records, slot, COUNT))
    if best == math.inf:
        return False
    add_round(s.mix_errors, 0, bounded(prediction - y, LARGEST_ERROR), kind, level)
    if is_idle:
        return False
    own = recent(s.mix_errors, 0, LOSSES) / recent(s.mix_errors, 0, COUNT)
    is_behind = own > best * _MARGIN * (_MARGIN if kind == SQUARED else 1.0)
    s.rounds_behind = max(s.rounds_behind + (1 if is_behind else -2), 0)
    s.rounds_quiet += 1
    patience = _PATIENCE << s.doublings
    if s.rounds_behind >= patience:
        s.rounds_behind = s.rounds_quiet = 0
        s.doublings = min(s.doublings + 1, _MOST_DOUBLINGS)
        return True
    if s.rounds_quiet >= _QUIET * patience:
        s.rounds_quiet, s.doublings = 0, max(s.doublings - 1, 0)
    return False
