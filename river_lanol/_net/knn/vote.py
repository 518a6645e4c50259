"""The advice of the nearest rows, and what their errors teach the metric."""

import math

import numpy as np

from river_lanol._ensemble.board import ASLEEP, NO_BASE
from river_lanol._ensemble.metric import Metric, step_metric
from river_lanol._inputs.columns import Inputs
from river_lanol._inputs.scales import TARGET
from river_lanol._math.scalars import clamp, turn_of
from river_lanol._net.knn.neighbours import (
    AGES,
    DISTANCES,
    ERRORS,
    TARGETS,
    Neighbours,
    find,
    fit_plane,
    votes,
)
from river_lanol._runtime import lanes
from river_lanol._runtime.access import four, set_four
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import link, real, scratch, table
from river_lanol._runtime.lanes import above, total
from river_lanol._store.search import FAN, offsets_of
from river_lanol._timing.pace import horizon

_LEAST_VOTE = 0.007
_LEAST_BEAM, _MORE_BEAM = 4, 12  # balls; the more, the more the stacker trusts the vote
_MANY_COLUMNS = 10.0
_FULL_TRUST = 0.8
_SETTLED_AGE = 2000  # rows
_BROAD, _CORRECTING, PLANE = 2, 3, 4  # a regressor corrects its base by a vote on its errors


class Vote(Neighbours):
    metric = link(Metric)
    effort = real()
    powers = table(np.float32, 1, 4)
    shares = scratch(np.float32, 4, FAN)


@kernel
def least_vote(inputs: Inputs) -> float:
    """Return what is added to a class's share, since 32 rows can well miss a rare class."""
    return _LEAST_VOTE / math.sqrt(inputs.n_outputs)


@kernel
def is_turn(s: Vote, young_turns: int) -> bool:
    """Say whether the metric learns from this row: one in `young_turns`, and later in four."""
    is_settled = min(s.age, s.board.alarm.regime_rows) >= _SETTLED_AGE
    return turn_of(s.inputs.now, 4 if is_settled else young_turns) == 0


@kernel
def _beam(s: Vote) -> int:
    trust = four(s.board.trust, (0, s.first))
    share = total(trust) - (0.0 if s.inputs.is_classifier else trust[_CORRECTING])
    share = min(max(share / _FULL_TRUST, 0.0), 1.0)
    if horizon(s.timing) == math.inf:  # then only a few rows are asked about
        share += min(s.store.n_measured / _MANY_COLUMNS, 2.0)
    return int(s.effort * (_LEAST_BEAM + _MORE_BEAM * share)) + 1


@kernel
def advise(s: Vote, is_heard: bool) -> None:
    advice, inputs, s.n_found = s.board.advice, s.inputs, 0
    if is_heard:
        find(s, _beam(s), 0)
    elif is_turn(s, 2) and horizon(s.timing) < math.inf:
        find(s, _beam(s), s.timing.delay)  # for the metric, from the rows there were when asked
    for output in range(inputs.n_outputs):
        set_four(advice, (output, s.first), 0.0 if s.n_found else ASLEEP)
    if not inputs.is_classifier:
        advice[0, s.first + PLANE] = fit_plane(s) if s.n_found and is_heard else ASLEEP
    if s.n_found == 0:
        return
    for lane in range(4):
        s.shares[lane] = votes(s, s.powers[0, lane])
    if inputs.is_classifier:
        for i in range(s.n_found):
            for lane in range(4):
                advice[int(s.found[TARGETS, i]), s.first + lane] += s.shares[lane, i]
        for output in range(inputs.n_outputs):
            share = four(advice, (output, s.first))
            set_four(advice, (output, s.first), lanes.log(share + least_vote(inputs)))
        return
    if s.bases[0] != NO_BASE:
        error = total(s.shares[_BROAD] * abs(s.found[ERRORS])) * inputs.spread[TARGET]
        s.board.local_error += (error + s.board.usual_error) / 2.0  # a few rows are a noisy guide
        s.board.n_local_errors += 1
    for lane in range(4):
        corrects = lane == _CORRECTING and s.bases[0] != NO_BASE
        mean = total(s.shares[lane] * s.found[ERRORS if corrects else TARGETS])
        advice[0, s.first + lane] = mean + advice[0, s.bases[0]] if corrects else mean


@kernel
def note_error(s: Vote) -> None:
    """Keep the base's error beside the current row, in the target's own unit."""
    board, inputs = s.board, s.inputs
    if board.place >= 0 and not inputs.is_classifier:
        error = (board.target - board.advice[0, s.bases[0]]) * inputs.spread[TARGET]
        s.store.row_errors[board.place] = clamp(error, 1e38)


@kernel
def learn_metric(s: Vote) -> None:
    """Move the metric down the loss of the first vote."""
    inputs, target, said = s.inputs, s.board.target, s.found[TARGETS]
    if s.n_found < 8:
        return
    if inputs.is_classifier:
        said = above(0.5, abs(said - target))
    answer, gradient = total(said * s.shares[0]), s.metric.gradient
    error = 1.0 / (answer + 0.15) if inputs.is_classifier else clamp(target - answer, 2.0)
    pulls = (said - answer) * s.shares[0] / s.found[DISTANCES] * error
    for eight in range(len(gradient)):
        gradient[eight] = 0.0
    for column in range(1, inputs.n_columns):
        gradient[column >> 3, column & 7] = total(abs(offsets_of(s.store, column)) * pulls)
    gradient[0, 0] = total(s.found[AGES] * pulls) if s.store.age_price else 0.0
    step_metric(s.metric, s.board.w)
