"""The network's weights from before an abrupt drift.

They come back if they do better again: after a burst of bad labels, or when an old law returns.
"""

import math

import numpy as np

from river_lanol._ensemble import alarm
from river_lanol._ensemble.alarm import AGE, LARGEST_MISS, MOST_EVIDENCE, N_ROWS, SHORTEST_REGIME
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import real, table
from river_lanol._runtime.lanes import Vector
from river_lanol.members._mlp.network import (
    AVERAGED,
    SPARE,
    TRAINED,
    Network,
    forward,
    output_errors,
)

_SLACK = 0.2  # standard deviations of the miss
_CHANGE_AS_RETURN = 0.6
_BURST = 0.1  # of the rows of the law that it interrupts
_SHRINKAGE = 0.6


class Spare(Network):
    spare_regime = table(np.float64, 1, 4)  # as the alarm had it
    return_evidence = real()


@kernel
def _swap(layer: Vector, is_return: bool, kept: float) -> None:
    for row in range(len(layer)):
        spare, layer[row, SPARE] = layer[row, SPARE], layer[row, AVERAGED]
        if is_return:
            layer[row, TRAINED] = layer[row, AVERAGED] = spare
        layer[row, TRAINED] *= kept


@kernel
def _set_aside(s: Spare, is_return: bool, kept: float) -> None:
    """Make the weights the spare. Go on with the old spare, or else with a share of them."""
    _swap(s.first_layer, is_return, kept)
    _swap(s.knots, is_return, kept)
    _swap(s.second_layer, is_return, 1.0)
    _swap(s.last_layer, is_return, kept)
    _swap(s.last_bias, is_return, 1.0)
    s.spare_regime[0], s.return_evidence = s.board.alarm.former[0], 0.0


@kernel
def _has_returned(s: Spare) -> bool:
    watch = s.board.alarm
    enough = alarm.threshold(watch)
    if s.spare_regime[0, AGE] == 0.0 or enough == math.inf or s.board.is_held:
        return False
    forward(s, SPARE)
    lead = watch.miss - min(output_errors(s, s.board.target), LARGEST_MISS)
    lead = clamp(lead / alarm.miss_unit(watch), MOST_EVIDENCE)
    s.return_evidence = max(s.return_evidence + lead - _SLACK, 0.0)
    # A law that returns is a change too, and that alarm would overwrite the spare.
    change = enough if watch.severity else min(watch.change_evidence, enough)
    return bool(s.return_evidence + _CHANGE_AS_RETURN * change > enough)


@kernel
def follow_drift(s: Spare) -> None:
    watch = s.board.alarm
    if _has_returned(s):
        if watch.severity == 0.0:
            alarm.start_regime(watch, SHORTEST_REGIME)
        n_rows, n_before = watch.former[0, N_ROWS], s.spare_regime[0, N_ROWS]
        if n_rows < _BURST * n_before:  # then the old rows still hold
            watch.regime_rows = int(min(n_before + n_rows, s.inputs.now))
        watch.regime[0], watch.has_returned = s.spare_regime[0], 1
        _set_aside(s, True, 1.0)
    elif watch.severity:
        _set_aside(s, False, 1.0 - _SHRINKAGE * watch.severity)
