"""The metric of the neighbour search: a weighted L1 distance, learned by gradient on the vote.

A weight is a feature's relevance times a learned emphasis, which also sees interactions. A row's
age is one more feature, in column 0, so that the search forgets as fast as the stream drifts.
The nets draw their features and their metrics from the same weights.
"""

import math

import numpy as np

from river_lanol._forest.memory import Memory
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import exp, maximum, minimum, sqrt, total
from river_lanol._runtime.tables import integer, scratch, table

_AGE_WEIGHT = 2e-5  # of one row, at first
_AGE_WEIGHT_AFTER_DRIFT = 6e-4
_DOUBT = 0.7  # the share of the emphasis that a full shock takes back
_RELEVANCE_POWER = 0.4
_IMPORTANCE_POWER = 1.5
_MOST_SCANNED = 12
_UNSCANNED = 0.1  # the share of the weight that the scan may leave out
_EMPHASIS_RATE = 0.022
_EMPHASIS_DECAY = 0.0003
_AGE_RATE = 0.03
_STEP_MEMORY = 200.0  # rows


class Emphasis(Memory):
    log_emphasis = table(np.float32, "columns_in_eights", 8)
    emphasis = table(np.float32, "columns_in_eights", 8)  # sums to 1, age aside
    emphasis_steps = table(np.float32, "columns_in_eights", 8)  # the mean squared gradient
    n_scanned = integer(at_most="columns")
    scanned = table(np.int32, "columns", used="n_scanned", below="columns")
    scan_weights = table(np.uint16, "columns", used="n_scanned")
    emphasis_gradient = scratch(np.float32, "columns_in_eights", 8)


@kernel
def set_emphasis(s: Emphasis) -> None:
    """Join `importance`, as relevance has set it, with what is learned, and write it back."""
    mass, best = 1e-30, 1e-30
    for eight in range(len(s.z)):
        s.emphasis[eight] = exp(s.log_emphasis[eight]) * (_AGE_WEIGHT if eight == 0 else 0.0)
    for column in range(1, s.n_columns):
        learned = np.exp(s.log_emphasis[column >> 3, column & 7])
        weight = s.importance[column] = learned * s.importance[column] ** _RELEVANCE_POWER
        mass, best = mass + weight, max(best, weight)
    for column in range(1, s.n_columns):
        s.emphasis[column >> 3, column & 7] = s.importance[column] / mass
        s.importance[column] = (s.importance[column] / best) ** _IMPORTANCE_POWER
    # The scan takes the weightiest columns; the full metric then ranks what it found.
    s.n_scanned, ceiling, left = 0, 2.0, 1.0
    while s.n_scanned < min(_MOST_SCANNED, s.n_columns - 1) and left > _UNSCANNED:
        chosen, weight = 0, 0.0
        for column in range(1, s.n_columns):
            share = s.emphasis[column >> 3, column & 7] * (1.0 - 1e-9 * column)  # no ties
            if weight < share < ceiling:
                chosen, weight = column, share
        s.scanned[s.n_scanned], s.scan_weights[s.n_scanned] = chosen, int(weight * 65535.0)
        s.n_scanned, ceiling, left = s.n_scanned + 1, weight, left - weight


@kernel
def doubt_emphasis(s: Emphasis, shock: float) -> None:
    """After a drift, even out the features and favour recent rows."""
    age_emphasis = max(s.log_emphasis[0, 0], math.log(_AGE_WEIGHT_AFTER_DRIFT / _AGE_WEIGHT))
    for eight in range(len(s.z)):
        s.log_emphasis[eight] *= 1.0 - _DOUBT * shock
    s.log_emphasis[0, 0] = age_emphasis


@kernel
def step_emphasis(s: Emphasis, w: float) -> None:
    """Step down `emphasis_gradient`, the loss's gradient in the weights, at a rate for each."""
    along, usual = 0.0, 0.0
    for eight in range(len(s.z)):
        s.emphasis_gradient[eight] *= s.emphasis[eight]
        along += total(s.emphasis_gradient[eight])
    by_age, age_emphasis = s.emphasis_gradient[0, 0], s.log_emphasis[0, 0]
    rate = min(w, 1.0) / min(s.n_remembered - 1.0, _STEP_MEMORY)
    for eight in range(len(s.z)):
        # The weights are scaled to sum to 1, so raising them all changes nothing.
        gradient = s.emphasis_gradient[eight] - s.emphasis[eight] * (along - by_age)
        s.emphasis_gradient[eight] = gradient
        s.emphasis_steps[eight] += (gradient * gradient + 1e-20 - s.emphasis_steps[eight]) * rate
        usual += total(s.emphasis_steps[eight])
    for eight in range(len(s.z)):
        size = sqrt(s.emphasis_steps[eight] + (0.3 * usual / s.n_columns + 1e-20))
        step = minimum(maximum(s.emphasis_gradient[eight] / size, -8.0), 8.0) * min(w, 4.0)
        moved = s.log_emphasis[eight] * (1.0 - _EMPHASIS_DECAY) - step * _EMPHASIS_RATE
        s.log_emphasis[eight] = minimum(maximum(moved, -4.0), 4.0)
    age_step = min(max(by_age / np.sqrt(s.emphasis_steps[0, 0] + 1e-20), -20.0), 20.0) * min(w, 4.0)
    s.log_emphasis[0, 0] = min(max(age_emphasis - age_step * _AGE_RATE, -2.0), 8.0)
