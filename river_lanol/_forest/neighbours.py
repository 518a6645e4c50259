"""The finest scale: each remembered row is a ball, and the nearest ones vote.

Greedy descent through a net often misses the true neighbour, and a flat scan in SIMD is cheap.
Each of a block's 32 lanes keeps its own nearest row, which needs no branch and no heap.

The metric is a weighted L1 distance, learned by gradient on the vote's own loss. A row's age is
one more feature, in column 0, so that the search forgets as fast as the stream drifts.
"""

import numpy as np

from river_lanol._core.compiling import kernel
from river_lanol._core.lanes import (
    above,
    exp,
    filled,
    least,
    log,
    maximum,
    minimum,
    sqrt,
    tagged,
    tags,
    total,
)
from river_lanol._core.tables import integer, scratch, table
from river_lanol._forest.members import NEIGHBOURS
from river_lanol._forest.memory import BLOCK, Memory
from river_lanol._inputs.regressors import Regressors

_CAP = 2.5  # the most that one standardised feature adds to a distance
_AGE_WEIGHT = 0.02
_NEAR = 0.03
_POWER_0 = 6.0
_POWER_1 = 16.0
_POWER_2 = 3.0
_POWER_3 = 10.0
_VOTE_FLOOR = 0.01
_METRIC_RATE = 0.015
_METRIC_DECAY = 0.0003
_AGE_RATE = 2.0
_RELEVANCE_POWER = 0.4
_NEGLIGIBLE = 0.05
_METRIC_SOFT = 0.3
_EMPHASIS_POWER = 1.5
_SLOPE = 1.0


class Neighbours(Memory, Regressors):
    n_scanned = integer(at_most="columns")
    scanned = table(np.int32, "columns", below="columns")
    log_emphasis = table(np.float32, "columns_in_eights", 8)
    emphasis = table(np.float32, "columns_in_eights", 8)
    emphasis_steps = table(np.float32, "columns_in_eights", 8)  # mean squared gradient
    lane_numbers = table(np.float32, 1, BLOCK)
    vote_powers = table(np.float32, 1, 4)
    distances = scratch(np.float32, 3, BLOCK)
    nearest = scratch(np.int64, BLOCK)
    votes = scratch(np.float32, BLOCK, 4)
    vote_totals = scratch(np.float32, 1, 4)
    emphasis_gradient = scratch(np.float32, "columns_in_eights", 8)


@kernel
def begin_neighbours(s: Neighbours) -> None:
    s.n_remembered = s.next_place = 0
    for lane in range(BLOCK):
        s.lane_numbers[0, lane] = lane
    s.vote_powers[0, 0], s.vote_powers[0, 1] = _POWER_0, _POWER_1
    s.vote_powers[0, 2], s.vote_powers[0, 3] = _POWER_2, _POWER_3


@kernel
def set_emphasis(s: Neighbours) -> None:
    """Join relevance and the learned emphasis into the metric, and into `importance` too."""
    mass, best = 1e-30, 1e-30
    for eight in range(len(s.z)):
        s.emphasis[eight] = exp(s.log_emphasis[eight])
    for column in range(1, s.n_columns):
        weight = s.emphasis[column >> 3, column & 7] * s.importance[column] ** _RELEVANCE_POWER
        s.importance[column] = weight
        mass, best = mass + weight, max(best, weight)
    s.n_scanned = 0
    s.emphasis[0, 0] *= _AGE_WEIGHT / 1000.0
    for column in range(1, s.n_columns):
        weight = s.importance[column]
        s.emphasis[column >> 3, column & 7] = weight / mass
        s.importance[column] = (weight / best) ** _EMPHASIS_POWER
        if weight > _NEGLIGIBLE * best:
            s.scanned[s.n_scanned] = column
            s.n_scanned += 1


@kernel
def advise_neighbours(s: Neighbours) -> None:
    for output in range(s.n_outputs):
        s.members[output, NEIGHBOURS] = 0.0
    n = s.n_remembered
    if n == 0:
        return
    # Places past the newest row hold the oldest rows, or nothing yet.
    wrap = float(n) if n == len(s.past_targets) else 1e20
    newest = s.next_place - 1.0 - s.lane_numbers[0]
    best = filled(newest, 1e30)
    for block in range((n + BLOCK - 1) >> 5):
        age = newest - block * BLOCK
        distance = (age + above(0.0, age) * wrap) * s.emphasis[0, 0] + 1e-6
        for i in range(s.n_scanned):
            column = s.scanned[i]
            gap = abs(s.past_blocks[block, column] - s.z[column >> 3, column & 7])
            distance += minimum(gap, _CAP) * s.emphasis[column >> 3, column & 7]
        best = minimum(best, tagged(distance, block))
    s.distances[0] = best + _NEAR
    s.distances[1] = log((least(best) + _NEAR) / (best + _NEAR))
    s.distances[2] = tags(best)
    mass = filled(s.vote_powers[0], 1e-30)
    for lane in range(min(n, BLOCK)):
        at = s.nearest[lane] = min(int(s.distances[2, lane]) * BLOCK + lane, n - 1)
        vote = exp(maximum(s.vote_powers[0] * s.distances[1, lane], -30.0)) * s.past_weights[at]
        s.votes[lane] = vote
        mass += vote
        if s.is_classifier:
            s.members[int(s.past_targets[at]), NEIGHBOURS] += vote
        else:
            s.members[0, NEIGHBOURS] += vote * s.past_targets[at]
    s.vote_totals[0] = mass
    for output in range(s.n_outputs):
        mean = s.members[output, NEIGHBOURS] / mass
        s.members[output, NEIGHBOURS] = log(mean + _VOTE_FLOOR) if s.is_classifier else mean


@kernel
def learn_emphasis(s: Neighbours, target: float, w: float) -> None:
    """Step down the loss of the first lane's vote."""
    n = s.n_remembered
    if n < 8:
        return
    for eight in range(len(s.z)):
        s.emphasis_gradient[eight] = 0.0
    answer = s.members[int(target) if s.is_classifier else 0, NEIGHBOURS, 0]
    if s.is_classifier:
        answer = np.exp(answer) - _VOTE_FLOOR
        error = 1.0 / (answer + 0.3)
    else:
        error = min(max(target - answer, -2.0), 2.0)
    age_gradient = 0.0
    for lane in range(min(n, BLOCK)):
        share, at = s.votes[lane, 0] / s.vote_totals[0, 0], s.nearest[lane]
        said = 1.0 * (s.past_targets[at] == target) if s.is_classifier else s.past_targets[at]
        pull = error * (said - answer) * share / s.distances[0, lane]
        age = s.next_place - 1 - at
        age_gradient += pull * (age if age >= 0 else age + n)
        for eight in range(len(s.z)):
            s.emphasis_gradient[eight] += (
                minimum(abs(s.past_rows[at, eight] - s.z[eight]), _CAP) * pull
            )
    s.emphasis_gradient[0, 0] = age_gradient
    usual, along = 0.0, 0.0
    for eight in range(len(s.z)):
        s.emphasis_gradient[eight] *= s.emphasis[eight]
        along += total(s.emphasis_gradient[eight])
    age_gradient = s.emphasis_gradient[0, 0]
    rate = min(w, 1.0) / min(n - 7.0, 200.0)
    for eight in range(len(s.z)):
        # The weights are scaled to sum to 1, so raising them all changes nothing.
        gradient = s.emphasis_gradient[eight] - s.emphasis[eight] * (along - age_gradient)
        s.emphasis_gradient[eight] = gradient
        s.emphasis_steps[eight] += (gradient * gradient + 1e-20 - s.emphasis_steps[eight]) * rate
        usual += total(s.emphasis_steps[eight])
    before = s.log_emphasis[0, 0]
    for eight in range(len(s.z)):
        size = sqrt(s.emphasis_steps[eight] + (_METRIC_SOFT * usual / s.n_columns + 1e-20))
        step = minimum(maximum(s.emphasis_gradient[eight] / size, -8.0), 8.0) * (
            _METRIC_RATE * min(w, 4.0)
        )
        moved = s.log_emphasis[eight] * (1.0 - _METRIC_DECAY) - step
        s.log_emphasis[eight] = minimum(maximum(moved, -4.0), 4.0)
    step = age_gradient / np.sqrt(s.emphasis_steps[0, 0] + 1e-20) * _METRIC_RATE * _AGE_RATE
    s.log_emphasis[0, 0] = min(max(before - min(max(step, -1.0), 1.0) * min(w, 4.0), -2.0), 8.0)
