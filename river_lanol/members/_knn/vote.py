"""The vote of the nearest remembered rows.

A vote falls as a power of the distance, and the four pieces of advice differ in that power.
"""

import math

import numpy as np

from river_lanol._ensemble.board import ASLEEP, NO_BASE
from river_lanol._ensemble.metric import step_metric
from river_lanol._inputs.columns import eights_in_use
from river_lanol._inputs.memory import BLOCK, place_of
from river_lanol._math.scalars import turn_of
from river_lanol._runtime import lanes
from river_lanol._runtime.access import four, set_four
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import real, scratch, scratch_integer, table
from river_lanol._runtime.lanes import Vector, maximum, minimum, total
from river_lanol._timing.pace import horizon
from river_lanol.members._knn.search import CAP, FOUND, Search, scan

_WEIGHTS, _TARGETS, _ERRORS = range(3)
_NEAR = 0.045  # added to every distance, so that a duplicate row does not outvote all others
_LEAST_VOTE = 0.01
_FULL_TRUST = 0.8
_LEAST_EFFORT = 0.15
_UNTIMELY_EFFORT = 4.0
_SETTLED_AGE = 2000  # rows
_CORRECTING = 3  # in this lane a regressor's neighbours vote on the error of its base


class Vote(Search):
    effort = real()  # the most columns times blocks that a scan takes on live rows
    powers = table(np.float32, 1, 4)
    n_found = scratch_integer()
    ages = scratch(np.float32, FOUND)
    distances = scratch(np.float32, 2, FOUND)  # as they are, and the log of the least over each
    votes = scratch(np.float32, 4, FOUND)
    past = scratch(np.float32, 3, FOUND)  # the weights, targets and errors of those found
    vote_totals = scratch(np.float32, 1, 4)


@kernel
def is_turn(s: Vote, young_turns: int) -> bool:
    """Say whether the metric learns from this row: one in `young_turns`, and later in four."""
    is_settled = min(s.age, s.board.alarm.regime_rows) >= _SETTLED_AGE
    return turn_of(s.inputs.now, 4 if is_settled else young_turns) == 0


@kernel
def _gaps(s: Vote, at: int, eight: int) -> Vector:
    return minimum(abs(s.memory.past_rows[at, eight] - s.inputs.z[eight]), CAP)


@kernel
def _find(s: Vote, hidden: int) -> None:
    """Fill `nearest`, `ages` and `distances` with the rows that may vote, but for the newest."""
    board, memory, metric, n = s.board, s.memory, s.metric, s.memory.n_remembered
    is_timely = horizon(s.timing) < math.inf
    visible = n - hidden if is_timely else min(n, board.alarm.regime_rows)
    s.n_found = 0
    if visible <= 0:
        return
    newest, age_weight = place_of(memory, hidden), metric.weights[0, 0] * is_timely
    n_blocks = min((visible + 2 * BLOCK - 2 - (newest & 127)) >> 7, memory.blocks)
    if not s.inputs.is_sorted:  # then the last rows are no fair sample
        # The less the stacker makes of the vote, the fewer rows are worth a look.
        trust = four(board.trust, (0, s.first))
        share = (
            total(trust) - (0.0 if s.inputs.is_classifier else trust[_CORRECTING])
        ) / _FULL_TRUST
        effort = s.effort * min(max(share, _LEAST_EFFORT), 1.0)
        effort *= 1.0 if is_timely else _UNTIMELY_EFFORT
        n_blocks = min(n_blocks, max(int(effort / max(metric.n_scanned, 1)), 1))
    scan(s, newest, n_blocks, age_weight)
    s.distances[0], found = 1e9, 0
    s.past[_WEIGHTS] = s.past[_TARGETS] = s.past[_ERRORS] = 0.0
    for pile in range(FOUND):
        at = s.nearest[pile]
        age = newest - at if newest >= at else newest - at + n
        if at < 0 or age >= visible or (board.is_test and memory.past_draws[at] == board.draw):
            continue
        terms = _gaps(s, at, 0) * metric.weights[0]
        for eight in range(1, eights_in_use(s.inputs)):
            terms += _gaps(s, at, eight) * metric.weights[eight]
        s.nearest[found], s.ages[found] = at, age * is_timely
        s.distances[0, found] = total(terms) + age * age_weight + _NEAR
        s.past[_WEIGHTS, found], s.past[_TARGETS, found] = (
            memory.past_weights[at],
            memory.past_targets[at],
        )
        s.past[_ERRORS, found] = memory.past_errors[at]
        found += 1
    s.n_found = found


@kernel
def advise(s: Vote, is_heard: bool) -> None:
    board, inputs = s.board, s.inputs
    s.n_found = 0
    if is_heard:
        _find(s, 0)
    elif is_turn(s, 2) and horizon(s.timing) < math.inf:
        _find(s, s.timing.delay)  # to learn the metric, from the rows that were there when asked
    for output in range(inputs.n_outputs):
        set_four(board.advice, (output, s.first), 0.0 if s.n_found else ASLEEP)
    if s.n_found == 0:
        return
    s.distances[1] = lanes.log(lanes.least(s.distances[0]) / s.distances[0])
    for lane in range(4):
        votes = lanes.exp(maximum(s.distances[1] * s.powers[0, lane], -30.0)) * s.past[_WEIGHTS]
        s.votes[lane], s.vote_totals[0, lane] = votes, total(votes) + 1e-30
    if inputs.is_classifier:
        for i in range(s.n_found):
            for lane in range(4):
                board.advice[int(s.past[_TARGETS, i]), s.first + lane] += s.votes[lane, i]
        for output in range(inputs.n_outputs):
            share = four(board.advice, (output, s.first)) / s.vote_totals[0]
            set_four(board.advice, (output, s.first), lanes.log(share + _LEAST_VOTE))
        return
    for lane in range(4):
        corrects = lane == _CORRECTING and s.bases[0] != NO_BASE
        mean = (
            total(s.votes[lane] * s.past[_ERRORS if corrects else _TARGETS])
            / s.vote_totals[0, lane]
        )
        board.advice[0, s.first + lane] = mean + board.advice[0, s.bases[0]] if corrects else mean


@kernel
def learn_metric(s: Vote) -> None:
    """Move the metric down the loss of the first vote."""
    board, inputs, past_targets, target = s.board, s.inputs, s.memory.past_targets, s.board.target
    if s.n_found < 8:
        return
    for eight in range(len(inputs.z)):
        s.metric.gradient[eight] = 0.0
    if inputs.is_classifier:
        answer = math.exp(float(board.advice[int(target), s.first])) - _LEAST_VOTE
        error = 1.0 / (answer + 0.3)
    else:
        answer = board.advice[0, s.first]
        error = min(max(target - answer, -2.0), 2.0)
    by_age, error = 0.0, error / s.vote_totals[0, 0]
    for i in range(s.n_found):
        at = s.nearest[i]
        said = 1.0 * (past_targets[at] == target) if inputs.is_classifier else past_targets[at]
        pull = error * (said - answer) * s.votes[0, i] / s.distances[0, i]
        by_age += pull * s.ages[i]
        for eight in range(eights_in_use(inputs)):
            s.metric.gradient[eight] += _gaps(s, at, eight) * pull
    s.metric.gradient[0, 0] = by_age
    step_metric(s.metric, board.w)
