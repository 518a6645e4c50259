"""Finding two features that matter only together, in rows too wide for all to have columns.

Four *anchors* at a time are tried against every other feature, by the correlation of their product
with the target. A pair that stands out wins columns, and is from then on rated by its product.
Each pass over the features gives the anchors more rows, to find weaker pairs.
"""

import math

from river_lanol._inputs.columns import Inputs
from river_lanol._inputs.relevance import MEMORY
from river_lanol._inputs.scales import standardised
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel

_SUM, _SQUARES = range(2)  # the rows of `anchor_totals`
_FIRST_TURN, _LONGEST_TURN = 64, 1024  # rows
_STANDS_OUT = 4.8  # standard errors


@kernel
def _dense_z(s: Inputs, i: int) -> float:
    slot = s.row_slots[i]
    is_dense = s.rows_between[slot] < 1.5 and not s.is_category[slot]
    return clamp(standardised(s, slot, s.row_values[i]), 2.0) if is_dense else 0.0


@kernel
def _close_turn(s: Inputs) -> None:
    for lane in range(4):
        anchor = s.row_slots[(s.first_anchor + lane) % s.n_values]
        squares, best, partner = s.anchor_totals[_SQUARES, lane] + 1e-9, 0.0, 0
        for i in range(s.n_values):
            slot = s.row_slots[i]
            if slot != anchor and abs(s.pair_sums[slot, lane]) > best:
                best, partner = abs(s.pair_sums[slot, lane]), slot
        explained = MEMORY * (best / s.turn_rows) ** 2.0
        if best > _STANDS_OUT * math.sqrt(squares) and explained > 2.0 * max(
            s.explained[anchor], s.explained[partner]
        ):
            s.partner[anchor], s.partner[partner] = partner, anchor
            s.explained[anchor] = s.explained[partner] = explained
    for i in range(s.n_values):
        s.pair_sums[s.row_slots[i]] = 0.0
    s.anchor_totals[_SQUARES], s.turn_rows, s.first_anchor = 0.0, 0, s.first_anchor + 4
    if s.first_anchor >= s.n_values:
        s.first_anchor, s.n_passes = 0, s.n_passes + 1


@kernel
def try_pairs(s: Inputs) -> None:
    """Take in the current row, whose `signal` is set."""
    if s.n_values < s.columns or len(s.partner) == 0:
        return
    signal = s.signal[0, 0] - s.signal[0, 1]
    for lane in range(4):
        s.anchor_totals[_SUM, lane] = signal * _dense_z(s, (s.first_anchor + lane) % s.n_values)
    pulls = s.anchor_totals[_SUM]
    s.anchor_totals[_SQUARES] += pulls * pulls
    for i in range(s.n_values):
        s.pair_sums[s.row_slots[i]] += pulls * _dense_z(s, i)
    s.turn_rows += 1
    if s.turn_rows >= min(_FIRST_TURN << min(s.n_passes, 8), _LONGEST_TURN):
        _close_turn(s)


@kernel
def partner_factor(s: Inputs, slot: int) -> float:
    """Return what a feature's z is multiplied by before it is rated."""
    column = s.column_of[s.partner[slot]] if len(s.partner) else 0
    return float(s.z[column >> 3, column & 7])  # column 0 is 1
