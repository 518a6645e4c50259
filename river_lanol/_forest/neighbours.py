"""The finest scale: each remembered row is a ball, and the nearest ones vote.

Greedy descent through a net often misses the true neighbour, and a flat scan in SIMD is cheap.
Each of a block's 32 lanes keeps its own nearest row, which needs no branch and no heap. A vote
falls as a power of the distance, and the group's four lanes differ in that power.
"""

import math

import numpy as np

from river_lanol._core import lanes
from river_lanol._core.compiling import kernel
from river_lanol._core.lanes import Vector, above, filled, maximum, minimum, total
from river_lanol._core.tables import scratch, table
from river_lanol._forest.emphasis import Emphasis, step_emphasis
from river_lanol._forest.members import NEIGHBOURS, PERCEPTRON, SINGLES
from river_lanol._forest.memory import BLOCK, STEPS, newest_place, rounded

_CAP = 3.0  # the most that one standardised feature adds to a distance
_NEAR = 0.045  # added to every distance, so that a duplicate row does not outvote all others
_FAR = 30000  # past every rounded distance
_LEAST_VOTE = 0.01
_CORRECTING = 3  # in this lane a regressor's neighbours vote on the perceptron's error


class Neighbours(Emphasis):
    lane_numbers = table(np.uint16, 1, BLOCK)
    vote_powers = table(np.float32, 1, 4)
    scan_query = scratch(np.uint16, "columns", BLOCK)
    blocks_back = scratch(np.uint16, 1, BLOCK)
    nearest = scratch(np.int64, BLOCK)
    ages = scratch(np.float32, BLOCK)
    distances = scratch(np.float32, 2, BLOCK)  # as they are, and the log of the least over each
    votes = scratch(np.float32, BLOCK, 4)
    vote_totals = scratch(np.float32, 1, 4)

    def set_up(self) -> None:
        super().set_up()
        self.lane_numbers[0] = range(BLOCK)
        self.vote_powers[0] = 6, 14, 2.5, 9 if self.is_classifier else 5


@kernel
def _scan(s: Neighbours) -> None:
    """Find each lane's nearest row by the rounded values, as a count of blocks back in time."""
    for i in range(s.n_scanned):
        column = s.scanned[i]
        s.scan_query[i] = rounded(s, column, float(s.z[column >> 3, column & 7]))
    newest = newest_place(s)
    block, n_blocks = newest >> 5, (s.n_remembered + BLOCK - 1) >> 5
    distance = above(s.lane_numbers[0], newest & 31) * _FAR  # these places are not filled yet
    best, found = filled(distance, _FAR), distance * 0
    per_block = s.emphasis[0, 0] * BLOCK * STEPS
    for back in range(n_blocks):
        for i in range(s.n_scanned):
            gap = abs(s.past_blocks[block, s.scanned[i]] - s.scan_query[i])
            distance += lanes.scaled(minimum(gap, _CAP * STEPS), s.scan_weights[i])
        found = maximum(found, above(best, distance) * back)
        best = minimum(best, distance)
        penalty = int((back + 1) * per_block)
        if back & 7 == 7 and penalty >= lanes.greatest(best):
            break
        block = block - 1 if block else n_blocks - 1
        distance = filled(distance, min(penalty, _FAR))
    s.blocks_back[0] = found


@kernel
def _gaps(s: Neighbours, at: int, eight: int) -> Vector:
    return minimum(abs(s.past_rows[at, eight] - s.z[eight]), _CAP)


@kernel
def advise_neighbours(s: Neighbours) -> None:
    for output in range(s.n_outputs):
        s.members[output, NEIGHBOURS] = 0.0
    n, newest = s.n_remembered, newest_place(s)
    if n == 0:
        return
    _scan(s)
    s.distances[0] = 1e9
    for lane in range(min(n, BLOCK)):
        at = ((newest >> 5) - int(s.blocks_back[0, lane])) * BLOCK + lane
        at = s.nearest[lane] = min(at if at >= 0 else at + len(s.past_targets), n - 1)
        s.ages[lane] = newest - at if newest >= at else newest - at + n
        terms = _gaps(s, at, 0) * s.emphasis[0]
        for eight in range(1, len(s.z)):
            terms += _gaps(s, at, eight) * s.emphasis[eight]
        s.distances[0, lane] = total(terms) + s.ages[lane] * s.emphasis[0, 0] + _NEAR
    s.distances[1] = lanes.log(lanes.least(s.distances[0]) / s.distances[0])
    mass, correction = filled(s.vote_powers[0], 1e-30), 0.0
    for lane in range(min(n, BLOCK)):
        at, power = s.nearest[lane], maximum(s.vote_powers[0] * s.distances[1, lane], -30.0)
        vote = s.votes[lane] = lanes.exp(power) * s.past_weights[at]
        mass += vote
        if s.is_classifier:
            s.members[int(s.past_targets[at]), NEIGHBOURS] += vote
        else:
            s.members[0, NEIGHBOURS] += vote * s.past_targets[at]
            correction += vote[_CORRECTING] * s.past_errors[at]
    s.vote_totals[0] = mass
    for output in range(s.n_outputs):
        mean = s.members[output, NEIGHBOURS] / mass
        s.members[output, NEIGHBOURS] = lanes.log(mean + _LEAST_VOTE) if s.is_classifier else mean
    if not s.is_classifier:
        corrected = s.members[0, SINGLES, PERCEPTRON] + correction / mass[_CORRECTING]
        s.members[0, NEIGHBOURS, _CORRECTING] = corrected


@kernel
def learn_neighbours(s: Neighbours, target: float, w: float) -> None:
    """Move the metric down the loss of the first lane's vote."""
    if s.n_remembered < 8:
        return
    for eight in range(len(s.z)):
        s.emphasis_gradient[eight] = 0.0
    if s.is_classifier:
        answer = math.exp(float(s.members[int(target), NEIGHBOURS, 0])) - _LEAST_VOTE
        error = 1.0 / (answer + 0.3)
    else:
        answer = s.members[0, NEIGHBOURS, 0]
        error = min(max(target - answer, -2.0), 2.0)
    by_age, error = 0.0, error / s.vote_totals[0, 0]
    for lane in range(min(s.n_remembered, BLOCK)):
        at = s.nearest[lane]
        said = 1.0 * (s.past_targets[at] == target) if s.is_classifier else s.past_targets[at]
        pull = error * (said - answer) * s.votes[lane, 0] / s.distances[0, lane]
        by_age += pull * s.ages[lane]
        for eight in range(len(s.z)):
            s.emphasis_gradient[eight] += _gaps(s, at, eight) * pull
    s.emphasis_gradient[0, 0] = by_age
    step_emphasis(s, w)
