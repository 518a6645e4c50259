"""Abrupt drift, which the network would be slow to follow while it replays the old law.

A CUSUM test on its errors dates a change, and replay stops there. The weights from before are kept
as a spare, and come back if they do better again: after a burst of bad labels, or when an old law
returns.
"""

import math

import numpy as np

from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import real, table
from river_lanol._runtime.lanes import Vector
from river_lanol.members._mlp.network import (
    AVERAGED,
    CURRENT_ROW,
    SPARE,
    TRAINED,
    Network,
    forward,
    output_errors,
)

CURRENT, FORMER = range(2)  # the rows of `regimes`
AGE, USUAL_MISS, MISS_VARIANCE, N_ROWS = range(4)  # and its lanes
_LARGEST_MISS = 2.0
_MISS_MEMORY = 500.0  # rows
_YOUNG, _OLDEST = 300.0, 8192.0  # rows; a regime's age sets the learning rate
# The tests count in standard deviations of the miss.
_MOST_EVIDENCE = 3.0  # from one row
_CHANGE_SLACK, _RETURN_SLACK = 0.4, 0.2
_ENOUGH = 15.0
_CHANGE_AS_RETURN = 0.6
_WARINESS = 40.0  # times the squared correlation of successive errors, on top of that
_HISTORY_WARINESS = 3.0
_SHORTEST_REGIME = 20.0  # rows
_ENTRENCHED = 2000.0  # the age at which a change is half a shock
_SHRINKAGE = 0.6


class Drift(Network):
    regimes = table(np.float64, 2, 4)
    change_evidence = real()
    suspect_rows = real()  # since `change_evidence` was 0
    return_evidence = real()
    evidence_needed = real()
    error_echo = real()  # the mean product of successive errors
    error_power = real()
    last_errors = table(np.float32, "outputs")


@kernel
def begin_drift(s: Drift) -> None:
    s.regimes[CURRENT] = s.regimes[FORMER] = 0.0
    s.change_evidence = s.suspect_rows = s.return_evidence = s.error_echo = s.error_power = 0.0
    for output in range(s.outputs):
        s.last_errors[output] = 0.0


@kernel
def rejuvenate(s: Drift) -> None:
    """Learn as fast as a young network, since a feature that was spoiled is sound again."""
    s.regimes[CURRENT, AGE] = min(s.regimes[CURRENT, AGE], _YOUNG)


@kernel
def _set_aside(layer: Vector, is_swap: bool, kept: float) -> None:
    for row in range(len(layer)):
        spare, layer[row, SPARE] = layer[row, SPARE], layer[row, AVERAGED]
        if is_swap:
            layer[row, TRAINED] = layer[row, AVERAGED] = spare
        layer[row, TRAINED] *= kept


@kernel
def _start_regime(s: Drift, horizon: float, shock: float) -> None:
    """Make the weights the spare. Go on with them, shrunk by the shock, or else the old spare."""
    board, is_return, kept = s.board, shock == 0.0, 1.0 - _SHRINKAGE * shock
    _set_aside(s.first_layer, is_return, kept)
    _set_aside(s.knots, is_return, kept)
    _set_aside(s.second_layer, is_return, 1.0)
    _set_aside(s.last_layer, is_return, kept)
    _set_aside(s.last_bias, is_return, 1.0)
    s.regimes[CURRENT, N_ROWS] = board.regime_rows
    former, s.regimes[FORMER] = s.regimes[FORMER], s.regimes[CURRENT]
    if is_return and board.is_history and 10 * board.regime_rows < former[N_ROWS]:
        horizon = former[N_ROWS] + board.regime_rows  # it was a burst, so the old rows still hold
    s.regimes[CURRENT, AGE] = board.regime_rows = int(min(horizon, s.inputs.now))
    if is_return:
        s.regimes[CURRENT] = former
    s.change_evidence = s.suspect_rows = s.return_evidence = 0.0


@kernel
def note_errors(s: Drift) -> None:
    """A CUSUM test takes rows as independent. In a time series a bad spell proves far less."""
    echo, power = 0.0, 1e-12
    for output in range(s.inputs.n_outputs):
        error = clamp(float(s.board.errors[output, s.first]), _LARGEST_MISS)
        echo, power = echo + error * s.last_errors[output], power + error * error
        s.last_errors[output] = error
    s.error_echo += (echo + 1e-20 - s.error_echo) / _MISS_MEMORY
    s.error_power += (power - s.error_power) / _MISS_MEMORY
    if s.change_evidence == 0.0:  # or a jump in level would raise its own bar
        correlation = max(s.error_echo / s.error_power, 0.0)
        s.evidence_needed = _ENOUGH * (1.0 + _WARINESS * correlation * correlation)


@kernel
def watch_drift(s: Drift) -> float:
    """Weigh the miss on the row just learned.

    Return 0, or at a change a shock of up to 1. Changes that come often are each a small one.
    """
    board, shock = s.board, 0.0
    enough = s.evidence_needed * max(
        _HISTORY_WARINESS * board.is_history, 1.0 + 0.5 * math.sqrt(board.usual_delay)
    )
    miss = abs(s.last_errors[int(board.y) if s.inputs.is_classifier else 0])
    age = s.regimes[CURRENT, AGE] = min(s.regimes[CURRENT, AGE] + 1.0, _OLDEST)
    unit = 1.0 / (math.sqrt(s.regimes[CURRENT, MISS_VARIANCE]) + 0.02)
    if s.inputs.is_sorted:  # each new stretch of sorted rows looks like a change
        s.change_evidence = s.return_evidence = 0.0
    elif s.regimes[FORMER, AGE]:
        forward(s, CURRENT_ROW, SPARE)
        lead = (miss - min(output_errors(s, board.target), _LARGEST_MISS)) * unit
        s.return_evidence = max(
            s.return_evidence + clamp(lead, _MOST_EVIDENCE) - _RETURN_SLACK, 0.0
        )
        # A law that returns is a change too, and that alarm would overwrite the spare.
        if s.return_evidence + _CHANGE_AS_RETURN * min(s.change_evidence, enough) > enough:
            _start_regime(s, _SHORTEST_REGIME, shock)
            return 1e-3 if board.is_history else 0.0
    excess = miss - s.regimes[CURRENT, USUAL_MISS]
    evidence = min(excess * unit, _MOST_EVIDENCE) - _CHANGE_SLACK
    s.change_evidence = max(s.change_evidence + evidence, 0.0)
    s.suspect_rows = s.suspect_rows + 1.0 if s.change_evidence else 0.0
    if s.change_evidence > enough and board.regime_rows > s.suspect_rows + _SHORTEST_REGIME:
        horizon = min(board.regime_rows, _OLDEST)
        shock = horizon / (horizon + _ENTRENCHED)
        age = s.suspect_rows + 2.0
        _start_regime(s, age, shock)
    rate = min(max(2.0 / age, 1.0 / _MISS_MEMORY), 1.0)
    s.regimes[CURRENT, USUAL_MISS] += excess * rate
    variance = s.regimes[CURRENT, MISS_VARIANCE]
    s.regimes[CURRENT, MISS_VARIANCE] += (excess * excess + 1e-12 - variance) * rate
    return shock
