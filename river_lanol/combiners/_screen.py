"""Which experts a self-scaling combiner listens to. The others sit the round out, as if asleep.

A rule needs many rounds to take the weight off an expert, and any weight on a wild forecast is too
much. So an expert sits out if its forecast strays far beyond the recent targets while another's
does not, or if its recent errors dwarf another's. Its errors are still noted, so it can come back.
One expert is always admitted.

Every statistic covers a current and a former block of rounds. Unlike a running mean, that forgets
an error of 1e150 as soon as any other.
"""

import math
from typing import Any

import numpy as np

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch, size, table
from river_lanol._runtime.tables import Tables
from river_lanol.combiners._losses import LARGEST_ERROR, bounded, judge

# A record's columns. The former block's follow the current one's.
COUNT, SQUARES, LOSSES, _FORMER = range(4)
RECORD = 2 * _FORMER
_LOWEST, _HIGHEST, _TOP_JUMP, _SECOND_JUMP = range(4)

_TOLERANCE = 10.0  # in multiples of another expert's RMS error
_LUCK = 30.0  # the tolerance is this much wider after one error, which may be small by chance
_SEASONED = 8.0  # rounds, before a newcomer can put an established expert out
_ERROR_BLOCK = 48.0  # an expert's own rounds
_SHORTEST_BLOCK, _LONGEST_BLOCK = 16, 2048  # of targets; in between, half of all so far
# A jump is a step of the target that took an admitted expert by surprise. Where rare jumps
# recur, as with insurance claims, the experts that allow for them must not sit out the calm.
_STRAY_JUMPS = 3.0
_ERROR_JUMPS = 0.1


class Screen(Tables):
    """Each expert's recent errors, and the target's recent range. A row is as in `Panel`."""

    awake = size()
    n_experts = integer(at_most="awake")
    n_screened = integer()
    block_end = integer()
    last_target = real()
    target_blocks = table(np.float64, 2, 4)
    records = table(np.float64, "awake", RECORD, used="n_experts")
    row = scratch(np.float64, "awake")
    slots = scratch(np.int64, "awake")
    admitted = scratch(np.float64, "awake")  # the row, with NaN for those that sit out
    errors = scratch(np.float64, "awake")
    tolerances = scratch(np.float64, "awake")


@kernel
def recent(records: Any, slot: int, column: int) -> float:
    """Return a sum over both blocks of a record."""
    total: float = records[slot, column] + records[slot, _FORMER + column]
    return total


@kernel
def add_round(records: Any, slot: int, error: float, w: float, kind: int, level: float) -> None:
    """Add an error to a record. Its square is tilted as the pinball loss at `level` tilts it."""
    if records[slot, COUNT] >= _ERROR_BLOCK:
        for column in range(_FORMER):
            records[slot, _FORMER + column] = records[slot, column]
            records[slot, column] = 0.0
    tilted = error * 2.0 * (1.0 - level if error > 0.0 else level)
    records[slot, COUNT] += 1.0
    records[slot, SQUARES] += tilted * tilted
    records[slot, LOSSES] += w * judge(kind, level, error, 0.0)[0]


@kernel
def _beyond(forecast: float, low: float, high: float) -> float:
    return max(max(low - forecast, forecast - high), 0.0)


@kernel
def _recurring_jump(s: Screen) -> float:
    """Return the second largest, since one alone may be a wild label."""
    return max(  # type: ignore[no-any-return]
        min(s.target_blocks[0, _TOP_JUMP], s.target_blocks[1, _TOP_JUMP]),
        max(s.target_blocks[0, _SECOND_JUMP], s.target_blocks[1, _SECOND_JUMP]),
    )


@kernel
def negligible_error(s: Screen) -> float:
    """Return an error that is small beside the jumps that recur."""
    return _ERROR_JUMPS * _recurring_jump(s)


@kernel
def screen(s: Screen, n: int, holds_forecasts: bool) -> None:
    """Fill `admitted[:n]`. Until `note_errors` has been called, that is the whole row."""
    if s.n_screened == 0 or not holds_forecasts:
        for i in range(n):
            s.admitted[i] = s.row[i]
        return
    low = min(s.target_blocks[0, _LOWEST], s.target_blocks[1, _LOWEST])
    high = max(s.target_blocks[0, _HIGHEST], s.target_blocks[1, _HIGHEST])
    jump = _recurring_jump(s)
    farthest = worst = math.inf
    enough = 1.0
    for i in range(n):
        if s.row[i] == s.row[i] and s.slots[i] >= 0:
            enough = max(enough, min(recent(s.records, s.slots[i], COUNT), _SEASONED))
    for i in range(n):
        slot, error, tolerance = s.slots[i], 0.0, math.inf
        count = recent(s.records, slot, COUNT) if s.row[i] == s.row[i] and slot >= 0 else 0.0
        if count > 0.0:
            error = math.sqrt(recent(s.records, slot, SQUARES) / count)
        if count >= enough:
            tolerance = _TOLERANCE * error * (1.0 + _LUCK / (count * count))
            farthest = min(farthest, _beyond(s.row[i], low, high) + tolerance)
        s.errors[i], s.tolerances[i] = error, tolerance
    for i in range(n):
        if _beyond(s.row[i], low, high) > farthest + _STRAY_JUMPS * jump:
            s.admitted[i] = math.nan
        else:
            s.admitted[i] = s.row[i]
            worst = min(worst, s.tolerances[i])
    for i in range(n):
        if s.errors[i] > max(worst, _ERROR_JUMPS * jump):
            s.admitted[i] = math.nan


@kernel
def _note_target(s: Screen, y: float, jump: float) -> None:
    if s.n_screened == s.block_end:
        for column in range(4):
            former, start = s.target_blocks[0, column], y if column <= _HIGHEST else 0.0
            s.target_blocks[1, column] = former if s.n_screened else start
            s.target_blocks[0, column] = start
        s.block_end += min(max(s.n_screened // 2, _SHORTEST_BLOCK), _LONGEST_BLOCK)
    top = s.target_blocks[0, _TOP_JUMP]
    s.target_blocks[0, _LOWEST] = min(s.target_blocks[0, _LOWEST], y)
    s.target_blocks[0, _HIGHEST] = max(s.target_blocks[0, _HIGHEST], y)
    s.target_blocks[0, _TOP_JUMP] = max(top, jump)
    s.target_blocks[0, _SECOND_JUMP] = max(s.target_blocks[0, _SECOND_JUMP], min(top, jump))
    s.last_target = y
    s.n_screened += 1


@kernel
def note_errors(s: Screen, n: int, y: float, w: float, kind: int, level: float) -> None:
    """Take in the row's target, under a loss as `judge` takes it."""
    surprise = 0.0
    for i in range(n):
        if s.row[i] == s.row[i]:
            slot, error = s.slots[i], bounded(s.row[i] - y, LARGEST_ERROR)
            if s.admitted[i] == s.admitted[i]:
                surprise = max(surprise, abs(error))
            add_round(s.records, slot, error, w, kind, level)
    _note_target(s, y, min(surprise, abs(y - s.last_target)) if s.n_screened else 0.0)
