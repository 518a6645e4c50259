"""Rows that are copies of one another, as oversampling makes them.

Members that learned a rare row 500 times would know that row and no other. So a classifier learns
only two of a run of copies, and raises the class's odds by those that it skipped.
"""

import math
from typing import Any

import numpy as np

from river_lanol._inputs.columns import Inputs
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, real, size, table
from river_lanol._runtime.tables import Tables

_TELLING_BITS = 14.0
_CATEGORY_BITS = 2.0
_LEARNED_COPIES = 2


class Copies(Tables):
    inputs = link(Inputs)
    outputs = size()
    last_key = integer()
    last_target = real()
    run = integer()  # the copies of that row so far
    n_skipped = integer()
    n_runs = table(np.float64, "outputs")
    log_lengths = table(np.float64, "outputs")  # of each class's runs, over the copies learned


@kernel
def is_telling(s: Inputs) -> bool:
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
        if bits >= _TELLING_BITS:
            return True
    return False


@kernel
def skips_copy(s: Copies, key: int, y: float, was_asked: bool) -> bool:
    """Say whether the current row is skipped, as one more in a run of copies."""
    s.run = s.run + 1 if key == s.last_key and y == s.last_target and not was_asked else 1
    s.last_key, s.last_target = key, y
    if s.run == 1:
        s.n_runs[int(y)] += 1.0
    if s.run <= _LEARNED_COPIES or not is_telling(s.inputs):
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
