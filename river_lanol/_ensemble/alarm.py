"""The alarm for abrupt drift: a CUSUM test on the errors of one piece of advice.

It dates the change, so that replay and held-out tests keep to the rows since. It drops nothing.
"""

import math
from typing import Any

import numpy as np

from river_lanol._inputs.columns import Inputs
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import (
    integer,
    link,
    real,
    scratch,
    scratch_integer,
    scratch_real,
    size,
    table,
)
from river_lanol._runtime.tables import Tables
from river_lanol._timing.pace import Timing

AGE, USUAL_MISS, MISS_VARIANCE, N_ROWS = range(4)  # the lanes of `regime`
LARGEST_MISS = 2.0
SHORTEST_REGIME = 20  # rows
MOST_EVIDENCE = 3.0  # from one row, in standard deviations of the miss, as are the next two
_SLACK = 0.4
_ENOUGH = 15.0
_CORRELATED = 40.0  # times the squared correlation of successive errors, on top of that
_IN_HISTORY = 3.0
_MISS_MEMORY = 500.0  # rows
_OLDEST = 8192.0
_ENTRENCHED = 2000.0  # the age of a law at which its end has a severity of a half


class Alarm(Tables):
    inputs = link(Inputs)
    timing = link(Timing)
    outputs = size()
    regime_rows = integer()  # since the law last changed
    changed_at = integer()  # the rows that had been learned when that was last found
    regime = table(np.float64, 1, 4)
    change_evidence = real()
    suspect_rows = real()  # since `change_evidence` was 0
    evidence_needed = real()
    error_echo = real()  # the mean product of successive errors
    error_power = real()
    last_errors = table(np.float32, "outputs")
    watched = scratch_integer()  # the column of the advice, or 0 for none
    miss = scratch_real()  # its size on the last row
    severity = scratch_real()  # 0, or up to 1 if the law changed with the last row
    has_returned = scratch_integer()  # whether a member has found that the law before is back
    former = scratch(np.float64, 1, 4)  # then the regime that has ended


@kernel
def note_errors(s: Alarm, errors: Any, label: int) -> None:
    """A CUSUM test takes rows as independent. In a time series a bad spell proves far less."""
    echo, power = 0.0, 1e-12
    for output in range(s.inputs.n_outputs):
        error = float(errors[output, s.watched])
        error = clamp(error, LARGEST_MISS) if error == error else 0.0
        echo, power = echo + error * s.last_errors[output], power + error * error
        s.last_errors[output] = error
    s.miss = abs(s.last_errors[label])
    s.error_echo += (echo + 1e-20 - s.error_echo) / _MISS_MEMORY
    s.error_power += (power - s.error_power) / _MISS_MEMORY
    if s.change_evidence == 0.0:  # or a jump in level would raise its own bar
        correlation = max(s.error_echo / s.error_power, 0.0)
        s.evidence_needed = _ENOUGH * (1.0 + _CORRELATED * correlation * correlation)


@kernel
def threshold(s: Alarm) -> float:
    """Return the evidence that proves a change. Sorted rows never do: each stretch looks new."""
    factor = max(_IN_HISTORY * s.timing.is_history, 1.0 + 0.5 * math.sqrt(s.timing.usual_delay))
    return math.inf if s.inputs.is_sorted else float(s.evidence_needed * factor)


@kernel
def miss_unit(s: Alarm) -> float:
    return math.sqrt(s.regime[0, MISS_VARIANCE]) + 0.02


@kernel
def start_regime(s: Alarm, n_rows: float) -> None:
    """Take the law to have changed so many rows ago."""
    s.regime[0, N_ROWS] = s.regime_rows
    s.former[0], s.changed_at = s.regime[0], s.inputs.now
    s.regime[0, AGE] = s.regime_rows = int(min(n_rows, s.inputs.now))
    s.change_evidence = s.suspect_rows = 0.0


@kernel
def watch_drift(s: Alarm) -> None:
    """Weigh the miss that was last noted. Changes that come often are each a mild one."""
    age = s.regime[0, AGE] = min(s.regime[0, AGE] + 1.0, _OLDEST)
    excess, enough = s.miss - s.regime[0, USUAL_MISS], threshold(s)
    evidence = min(excess / miss_unit(s), MOST_EVIDENCE) - _SLACK
    s.change_evidence = max(s.change_evidence + evidence, 0.0) if enough < math.inf else 0.0
    s.suspect_rows = s.suspect_rows + 1.0 if s.change_evidence else 0.0
    if s.change_evidence > enough and s.regime_rows > s.suspect_rows + SHORTEST_REGIME:
        lasted = min(s.regime_rows, _OLDEST)
        s.severity, age = lasted / (lasted + _ENTRENCHED), s.suspect_rows + 2.0
        start_regime(s, age)
    rate = min(max(2.0 / age, 1.0 / _MISS_MEMORY), 1.0)
    s.regime[0, USUAL_MISS] += excess * rate
    s.regime[0, MISS_VARIANCE] += (excess * excess + 1e-12 - s.regime[0, MISS_VARIANCE]) * rate
