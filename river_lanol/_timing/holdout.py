"""Which rows of history are kept from the members, so that they can test them.

Each row has a draw in [0, 1), and is held out while that is below `share`. The share falls as rows
come, so held rows are freed over time. The draw is a hash of the features, so that the copies of a
row, from oversampling or a second pass, are all on one side.

Rows can also repeat by nature, and holding out all copies would leave a case unlearned. Such a
group is released if it is heavy. Where many rows come back with other targets, each row is a fresh
test. No group is released for its own targets, or the tests that are left would be those whose
targets agree.
"""

import math

import numpy as np

from river_lanol._inputs.columns import Inputs
from river_lanol._math.scalars import RANDOM_MODULUS, uniform
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch_integer, size, table
from river_lanol._runtime.lanes import scramble
from river_lanol._runtime.tables import Elastic, Tables

NEVER = 1.0  # the draw of a row that is never held out
_LARGEST_SHARE, _LEAST_SHARE = 0.1, 0.03
_ENOUGH_HELD = 1000.0
_HEAVY_GROUP = 0.02  # of all rows
_NOVELTY_MEMORY = 200.0
_MANY_RECUR, _RECURRENCE_MEMORY = 0.1, 50.0  # rows with a draw below the share
_DRAW, _COUNT, _TARGET, _IS_LEARNED = range(4)
_DISTINCTIVE_BITS, _CATEGORY_BITS = 14.0, 2.0
_STEPS = 2**24  # of a draw, so that a float32 holds it


class Holdout(Tables):
    elastic = Elastic("groups", share=0.02, least=16, most=1024, grows=False, yields=True)

    groups = size()
    random_state = integer(at_most=RANDOM_MODULUS - 1)
    n_offered = integer()
    share = real()
    novelty = real()  # the share of recent rows that were not repeats
    recurrence = real()  # and of those that came back with another target
    last_key = integer()
    run = integer()  # repeats of the last row's features in a row
    is_repeat = scratch_integer()
    seen = table(np.uint16, "groups", 8, used="n_groups")
    held_groups = table(np.float32, "groups", 4, used="n_groups")

    @property
    def n_groups(self) -> int:
        return int(self.groups) if self.n_offered else 0


@kernel
def is_distinctive(s: Inputs) -> bool:
    """Say whether the current row is so detailed that an equal one is a copy, and no chance."""
    bits = 0.0
    for i in range(s.n_values):
        slot, value = s.row_slots[i], s.row_values[i]
        if s.is_category[slot] or s.rows_between[slot] > 1.5:
            bits += _CATEGORY_BITS
        elif abs(value * 100.0 - round(value * 100.0)) > 1e-6 and s.spread[slot]:
            return True
        else:
            bits += math.log2(1.0 + s.spread[slot] * (3.0 if value == math.floor(value) else 30.0))
        if bits >= _DISTINCTIVE_BITS:
            return True
    return False


@kernel
def rows_recur(s: Holdout) -> bool:
    """Say whether equal rows are fresh observations, as the rows asked about will then be too."""
    return bool(s.recurrence > _MANY_RECUR)


@kernel
def _group_of(s: Holdout, draw: float) -> int:
    return int(draw * _STEPS) % s.groups  # type: ignore[no-any-return]


@kernel
def _note_novelty(s: Holdout, key: int, y: float, can_be_copy: bool) -> None:
    code = scramble(key, y)
    group, tag, s.is_repeat = (code >> 19) % s.groups, code & 0xFFFF | 1, 0
    moving = tag
    for lane in range(8):  # the latest first, since a repeat that is missed passes for a fair test
        s.seen[group, lane], moving = moving, int(s.seen[group, lane])
        if moving == tag:
            s.is_repeat = can_be_copy
            break
    s.n_offered += 1
    s.novelty += (1 - s.is_repeat - s.novelty) / min(float(s.n_offered), _NOVELTY_MEMORY)
    s.share = min(max(_ENOUGH_HELD / s.n_offered, _LEAST_SHARE), _LARGEST_SHARE)


@kernel
def _follow_group(s: Holdout, draw: float, y: float, is_needed: bool) -> bool:
    """Count a row among its copies, and say whether they are still held out."""
    at = _group_of(s, draw)
    if s.held_groups[at, _DRAW] != draw:
        s.held_groups[at] = 0.0
        s.held_groups[at, _DRAW], s.held_groups[at, _TARGET] = draw, y
    count = s.held_groups[at, _COUNT] = s.held_groups[at, _COUNT] + 1.0
    differs, s.held_groups[at, _TARGET] = s.held_groups[at, _TARGET] != np.float32(y), y
    if s.run == 0:
        s.recurrence += (differs + 1e-20 - s.recurrence) / _RECURRENCE_MEMORY
    is_common = count > _HEAVY_GROUP * s.n_offered + 8.0
    if is_needed or is_common or rows_recur(s):
        s.held_groups[at, _IS_LEARNED] = 1.0
    return bool(s.held_groups[at, _IS_LEARNED] == 0.0)


@kernel
def holdout_draw(s: Holdout, inputs: Inputs, key: int, y: float, is_needed: bool) -> float:
    """Return the draw of the current row, which hashes to `key`. One needed is not held."""
    can_be_copy = is_distinctive(inputs)
    _note_novelty(s, key, y, can_be_copy and not rows_recur(s))
    if not can_be_copy:  # it repeats by chance, so each copy is a fresh test
        return NEVER if is_needed else uniform(s)
    s.run, s.last_key = s.run + 1 if key == s.last_key else 0, key
    draw = (scramble(key, 0.0) % _STEPS) / _STEPS
    is_held = draw < s.share and _follow_group(s, draw, y, is_needed)
    if rows_recur(s) and not is_needed:
        return uniform(s)
    return draw if is_held else NEVER


@kernel
def is_fair_test(s: Holdout, draw: float) -> bool:
    """Say whether a row is held out, and no copy of it has been learned."""
    if draw >= s.share:
        return False
    at = _group_of(s, draw)
    return s.held_groups[at, _DRAW] != draw or s.held_groups[at, _IS_LEARNED] == 0.0  # type: ignore[no-any-return]
