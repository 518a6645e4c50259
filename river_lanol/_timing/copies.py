"""Runs of rows that are copies of one another, as oversampling makes them.

A copy tells how common its class is, and nothing else. Members that learned a rare row 500 times
would know that row and no other, so a classifier counts such copies in its class's odds instead.
Where equal features come with different labels, as in a click log, each row is a fresh observation.
"""

import math
from typing import Any

import numpy as np

from river_lanol._inputs.columns import Inputs
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, real, size, table
from river_lanol._runtime.tables import Tables
from river_lanol._timing.holdout import is_distinctive

_LEARNED_COPIES = 2
_MEMORY = 100_000  # repeated rows, for which one with another label shows that they are no copies


class Copies(Tables):
    inputs = link(Inputs)
    outputs = size()
    last_key = integer()
    last_target = real()
    run = integer()  # the copies of that row so far
    n_fresh = integer()  # the repeats to come that are taken for fresh observations
    n_skipped = integer()
    n_runs = table(np.float64, "outputs")
    log_lengths = table(np.float64, "outputs")  # of each class's runs, over the copies learned


@kernel
def counts_copy(s: Copies, key: int, y: float) -> bool:
    """Say whether the current row, which nobody asked about, is only counted."""
    if key == s.last_key:
        s.n_fresh = _MEMORY if y != s.last_target else max(s.n_fresh - 1, 0)
    s.run = s.run + 1 if key == s.last_key and s.n_fresh == 0 else 1
    s.last_key, s.last_target = key, y
    if s.run == 1:
        s.n_runs[int(y)] += 1.0
    if s.run <= _LEARNED_COPIES or not is_distinctive(s.inputs):
        return False
    s.n_skipped += 1
    s.log_lengths[int(y)] += math.log(s.run / (s.run - 1.0))
    return True


@kernel
def restore_copies(s: Copies, probabilities: Any) -> None:
    """Raise each class's odds by the typical length of its runs. One stuck row counts little."""
    mass, n = 0.0, s.inputs.n_outputs if s.n_skipped else 0
    for output in range(n):
        probabilities[output] *= math.exp(s.log_lengths[output] / max(s.n_runs[output], 1.0))
        mass += probabilities[output]
    for output in range(n):
        probabilities[output] /= mass
