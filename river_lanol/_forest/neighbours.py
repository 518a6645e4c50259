"""The finest scale: each remembered row is a ball, and the nearest ones vote.

A vote falls as a power of the distance, and the group's four lanes differ in that power.
"""

import math

import numpy as np

from river_lanol._forest.emphasis import step_emphasis
from river_lanol._forest.members import NEIGHBOURS, PERCEPTRON, SINGLES
from river_lanol._forest.memory import newest_place
from river_lanol._forest.pool import Pool
from river_lanol._forest.search import CAP, FOUND, Search, scan
from river_lanol._runtime import lanes
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import Vector, filled, maximum, minimum, total
from river_lanol._runtime.tables import scratch, table

_NEAR = 0.045  # added to every distance, so that a duplicate row does not outvote all others
_LEAST_VOTE = 0.01
_FULL_TRUST = 0.8
_CORRECTING = 3  # in this lane a regressor's neighbours vote on the perceptron's error


class Neighbours(Search, Pool):
    vote_powers = table(np.float32, 1, 4)
    ages = scratch(np.float32, FOUND)
    distances = scratch(np.float32, 2, FOUND)  # as they are, and the log of the least over each
    votes = scratch(np.float32, FOUND, 4)
    vote_totals = scratch(np.float32, 1, 4)

    def set_up(self) -> None:
        super().set_up()
        self.vote_powers[0] = 6, 14, 2.5, 9 if self.is_classifier else 5


@kernel
def _gaps(s: Neighbours, at: int, eight: int) -> Vector:
    return minimum(abs(s.past_rows[at, eight] - s.z[eight]), CAP)


@kernel
def advise_neighbours(s: Neighbours) -> None:
    for output in range(s.n_outputs):
        s.members[output, NEIGHBOURS] = 0.0
    n, newest = s.n_remembered, newest_place(s)
    if n == 0:
        return
    # The less the last combiner makes of the vote, the fewer rows are worth a look.
    trust = s.prior_mix[NEIGHBOURS] + s.pool_weights[0, 0, NEIGHBOURS]
    scan(s, (total(trust) - (0.0 if s.is_classifier else trust[_CORRECTING])) / _FULL_TRUST)
    s.distances[0] = 1e9
    for lane in range(min(n, FOUND)):
        at = s.nearest[lane]
        s.ages[lane] = newest - at if newest >= at else newest - at + n
        terms = _gaps(s, at, 0) * s.emphasis[0]
        for eight in range(1, len(s.z)):
            terms += _gaps(s, at, eight) * s.emphasis[eight]
        s.distances[0, lane] = total(terms) + s.ages[lane] * s.emphasis[0, 0] + _NEAR
    s.distances[1] = lanes.log(lanes.least(s.distances[0]) / s.distances[0])
    mass, correction = filled(s.vote_powers[0], 1e-30), 0.0
    for lane in range(min(n, FOUND)):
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
    for lane in range(min(s.n_remembered, FOUND)):
        at = s.nearest[lane]
        said = 1.0 * (s.past_targets[at] == target) if s.is_classifier else s.past_targets[at]
        pull = error * (said - answer) * s.votes[lane, 0] / s.distances[0, lane]
        by_age += pull * s.ages[lane]
        for eight in range(len(s.z)):
            s.emphasis_gradient[eight] += _gaps(s, at, eight) * pull
    s.emphasis_gradient[0, 0] = by_age
    step_emphasis(s, w)
