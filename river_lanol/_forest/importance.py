"""How much of the target's variance goes with each feature."""

import math

import numpy as np
from numpy.typing import NDArray

from river_lanol._forest.kernels import Forest, open_forest
from river_lanol._forest.perceptron import AVERAGED, forward
from river_lanol._inputs.relevance import explained_variances
from river_lanol._runtime.compiling import entry

_SAMPLED_ROWS = 400


@entry
def _measure_swaps(address: int) -> None:
    """Fill `odds` with half the squared change in the perceptron's answer when a column is swapped
    for another row's: that column's total effect, interactions included."""
    s = open_forest(address)
    n = min(s.n_remembered, _SAMPLED_ROWS)
    for sample in range(n):
        at = sample * s.n_remembered // n
        other = (at + s.n_remembered // 2) % s.n_remembered
        for column in range(s.n_columns):  # column 0 is constant, so it gives the answer as it is
            for eight in range(len(s.z)):
                s.z[eight] = s.past_rows[at, eight]
            s.z[column >> 3, column & 7] = s.past_rows[other, column >> 3, column & 7]
            forward(s, -1, AVERAGED)
            for output in range(s.n_outputs):
                answer = s.logits[output]
                if s.is_classifier:
                    mass = 0.0
                    for rival in range(s.n_outputs):
                        mass += math.exp(s.logits[rival] - answer)
                    answer = 1.0 / mass
                if column == 0:
                    s.pooled[output] = answer
                s.odds[column] += (answer - s.pooled[output]) ** 2 / (2 * n)


def slot_importances(tables: Forest) -> NDArray[np.float64]:
    """Return, for each slot, the greater of its effect alone and its total effect."""
    s, importances = tables.reader(), explained_variances(tables)
    _measure_swaps(s.address)
    slots = s.slot_of[1 : s.n_columns]
    importances[slots] = np.maximum(importances[slots], s.odds[1 : s.n_columns])
    return importances
