"""Abrupt drift, which the perceptron would be slow to follow while it replays the old law.

Page's test on its errors dates a change, and replay stops there. The weights from before are kept
as a spare, and come back if they do better again: after a burst of bad labels, or when an old law
returns.
"""

import math

import numpy as np

from river_lanol._forest.members import PERCEPTRON, SINGLES
from river_lanol._forest.memory import newest_place
from river_lanol._forest.perceptron import (
    AVERAGED,
    SPARE,
    TRAINED,
    Perceptron,
    forward,
    output_errors,
)
from river_lanol._inputs.scales import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import Vector
from river_lanol._runtime.tables import real, table

CURRENT, FORMER = range(2)  # the rows of `regimes`
AGE, USUAL_MISS, MISS_VARIANCE = range(3)  # and its lanes
_LARGEST_MISS = 2.0
_MISS_MEMORY = 500.0  # rows
# The tests count in standard deviations of the miss.
_MOST_EVIDENCE = 3.0  # from one row
_CHANGE_SLACK, _RETURN_SLACK = 0.4, 0.2
_ENOUGH = 15.0
_WARINESS = 40.0  # times the squared correlation of successive errors, on top of that
_SHORTEST_REGIME = 20.0  # rows
_ENTRENCHED = 2000.0  # the age at which a change is half a shock
_SHRINKAGE = 0.6


class Drift(Perceptron):
    regimes = table(np.float64, 2, 4)
    replay_horizon = real()  # how far back rows are still worth replaying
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
    s.replay_horizon = s.change_evidence = s.suspect_rows = s.return_evidence = 0.0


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
    is_return, kept = shock == 0.0, 1.0 - _SHRINKAGE * shock
    _set_aside(s.first_layer, is_return, kept)
    _set_aside(s.second_layer, is_return, 1.0)
    _set_aside(s.last_layer, is_return, kept)
    _set_aside(s.last_bias, is_return, 1.0)
    former, s.regimes[FORMER] = s.regimes[FORMER], s.regimes[CURRENT]
    s.regimes[CURRENT, AGE] = s.replay_horizon = min(horizon, s.n_remembered)
    if is_return:
        s.regimes[CURRENT] = former
    s.change_evidence = s.suspect_rows = s.return_evidence = 0.0


@kernel
def _set_evidence_needed(s: Drift) -> None:
    """Page's test takes rows as independent. In a time series a bad spell proves far less."""
    echo, power = 0.0, 1e-12
    for output in range(s.n_outputs):
        error = clamp(float(s.errors[output, SINGLES, PERCEPTRON]), _LARGEST_MISS)
        echo, power = echo + error * s.last_errors[output], power + error * error
        s.last_errors[output] = error
    s.error_echo += (echo + 1e-20 - s.error_echo) / _MISS_MEMORY
    s.error_power += (power - s.error_power) / _MISS_MEMORY
    if s.change_evidence == 0.0:  # or a jump in level would raise its own bar
        correlation = max(s.error_echo / s.error_power, 0.0)
        s.evidence_needed = _ENOUGH * (1.0 + _WARINESS * correlation * correlation)


@kernel
def watch_drift(s: Drift, output: int) -> float:
    """Weigh the perceptron's miss on the row just remembered, whose class is `output`.

    Return 0, or at a change a shock of up to 1. Changes that come often are each a small one.
    """
    _set_evidence_needed(s)
    n, enough, shock = s.n_remembered, s.evidence_needed, 0.0
    miss = abs(s.last_errors[output])
    s.replay_horizon = min(s.replay_horizon + 1.0, n)
    age = s.regimes[CURRENT, AGE] = min(s.regimes[CURRENT, AGE] + 1.0, n)
    unit = 1.0 / (math.sqrt(s.regimes[CURRENT, MISS_VARIANCE]) + 0.02)
    if s.regimes[FORMER, AGE]:
        forward(s, newest_place(s), SPARE)
        lead = (miss - min(output_errors(s, newest_place(s)), _LARGEST_MISS)) * unit
        lead = clamp(lead, _MOST_EVIDENCE)
        s.return_evidence = max(s.return_evidence + lead - _RETURN_SLACK, 0.0)
        if s.return_evidence > enough:
            _start_regime(s, _SHORTEST_REGIME, shock)
            return 0.0
    excess = miss - s.regimes[CURRENT, USUAL_MISS]
    evidence = min(excess * unit, _MOST_EVIDENCE) - _CHANGE_SLACK
    s.change_evidence = max(s.change_evidence + evidence, 0.0)
    s.suspect_rows = s.suspect_rows + 1.0 if s.change_evidence else 0.0
    if s.change_evidence > enough and s.replay_horizon > s.suspect_rows + _SHORTEST_REGIME:
        shock = s.replay_horizon / (s.replay_horizon + _ENTRENCHED)
        _start_regime(s, s.suspect_rows + 2.0, shock)
        age = s.replay_horizon
    rate = min(max(2.0 / age, 1.0 / _MISS_MEMORY), 1.0)
    s.regimes[CURRENT, USUAL_MISS] += excess * rate
    variance = s.regimes[CURRENT, MISS_VARIANCE]
    s.regimes[CURRENT, MISS_VARIANCE] += (excess * excess + 1e-12 - variance) * rate
    return shock
