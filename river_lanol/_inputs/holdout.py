"""Which rows of history are kept from the members, so that they can test them.

Each row draws a *lot* in [0, 1), and is held out while that is below `share`. The share falls as
rows come, so held rows are freed over time. The lot is a hash of the features, so that the copies
of a row, from oversampling or a second pass, are all on one side.

Rows can also repeat by nature, and holding out all copies would leave a
case unlearned. Such a group is released: it is heavy, or its targets differ, or nearly every row
is a repeat.
"""

import numpy as np

from river_lanol._math.scalars import RANDOM_MODULUS, uniform
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch_integer, size, table
from river_lanol._runtime.lanes import scramble
from river_lanol._runtime.tables import Elastic, Tables

NEVER = 1.0  # the lot of a row that is never held out
_LARGEST_SHARE, _LEAST_SHARE = 0.1, 0.03
_ENOUGH_HELD = 1000.0
_HEAVY_GROUP = 0.02  # of all rows
_LEAST_NOVELTY = 0.15
_NOVELTY_MEMORY = 200.0
_LOT, _COUNT, _TARGET, _STATE = range(4)
_HELD, _MEMORISED, _NOISY = range(3)
_STEPS = 2**24  # of a lot, so that a float32 holds it


class Holdout(Tables):
    elastic = Elastic("groups", share=0.02, least=16, most=1024, grows=False, yields=True)

    groups = size()
    random_state = integer(at_most=RANDOM_MODULUS - 1)
    n_offered = integer()
    share = real()
    novelty = real()  # the share of recent rows that were not repeats
    last_key = integer()
    run = integer()  # repeats of the last row's features in a row
    is_repeat = scratch_integer()
    seen = table(np.uint16, "groups", 8, used="n_groups")
    held_groups = table(np.float32, "groups", 4, used="n_groups")

    @property
    def n_groups(self) -> int:
        return int(self.groups) if self.n_offered else 0


@kernel
def _group_of(s: Holdout, lot: float) -> int:
    return int(lot * _STEPS) % s.groups  # type: ignore[no-any-return]


@kernel
def _note_novelty(s: Holdout, key: int, y: float, is_telling: bool) -> None:
    code = scramble(key, y)
    group, lane, tag = (code >> 19) % s.groups, code >> 16 & 7, code & 0xFFFF | 1
    s.is_repeat, s.seen[group, lane] = is_telling and s.seen[group, lane] == tag, tag
    s.n_offered += 1
    s.novelty += (1 - s.is_repeat - s.novelty) / min(float(s.n_offered), _NOVELTY_MEMORY)
    s.share = min(max(_ENOUGH_HELD / s.n_offered, _LEAST_SHARE), _LARGEST_SHARE)


@kernel
def draw_lot(s: Holdout, key: int, y: float, is_telling: bool, is_needed: bool) -> float:
    """Return the lot of a row whose features hash to `key`. One that `is_needed` is not held."""
    _note_novelty(s, key, y, is_telling)
    if not is_telling:  # it repeats by chance, so each copy is a fresh test
        return NEVER if is_needed else uniform(s)
    s.run, s.last_key = s.run + 1 if key == s.last_key else 0, key
    lot = (scramble(key, 0.0) % _STEPS) / _STEPS
    if lot >= s.share:
        return NEVER
    at = _group_of(s, lot)
    if s.held_groups[at, _LOT] != lot:
        s.held_groups[at] = 0.0
        s.held_groups[at, _LOT], s.held_groups[at, _TARGET] = lot, y
    count = s.held_groups[at, _COUNT] = s.held_groups[at, _COUNT] + 1.0
    is_common = count > _HEAVY_GROUP * s.n_offered + 8.0
    if s.held_groups[at, _TARGET] != np.float32(y) and (s.run == 0 or is_common):
        s.held_groups[at, _STATE] = _NOISY
    elif is_needed or is_common or (count > 2.0 and s.run == 0 and s.novelty < _LEAST_NOVELTY):
        s.held_groups[at, _STATE] = max(s.held_groups[at, _STATE], _MEMORISED)
    if s.held_groups[at, _STATE] == _NOISY:  # each copy is a fresh test
        return uniform(s)
    return lot if s.held_groups[at, _STATE] == _HELD else NEVER


@kernel
def is_surely_new(s: Holdout) -> bool:
    """Say whether the last row was no repeat, while `seen` is still empty enough to tell."""
    return not s.is_repeat and s.n_offered < 2 * s.groups


@kernel
def is_fair_test(s: Holdout, lot: float) -> bool:
    """Say whether a row is held out, and no copy of it has been learned."""
    if lot >= s.share:
        return False
    at = _group_of(s, lot)
    return s.held_groups[at, _LOT] != lot or s.held_groups[at, _STATE] != _MEMORISED  # type: ignore[no-any-return]
