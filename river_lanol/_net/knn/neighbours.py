"""The rows that the store finds near the current one, as vectors with a lane for each."""

import math

import numpy as np

from river_lanol._ensemble.board import MemberState
from river_lanol._inputs.columns import holds_categories
from river_lanol._inputs.scales import TARGET
from river_lanol._runtime import lanes
from river_lanol._runtime.compiling import call_stage, kernel
from river_lanol._runtime.fields import link, scratch, scratch_integer, size
from river_lanol._runtime.lanes import Vector, maximum, minimum, total
from river_lanol._store import FIND, Store
from river_lanol._store.log import first_since
from river_lanol._store.search import FAN, UNIT, found_row, offsets_of
from river_lanol._timing.holdout import is_distinctive, rows_recur
from river_lanol._timing.pace import horizon

WEIGHTS, TARGETS, ERRORS, AGES, DISTANCES, LOG_NEARNESS = range(6)  # the rows of `found`
# Added to every distance, so that a duplicate row does not outvote all others: a share of the
# farthest distance found, and a length. A plane needs the finest distances, and classes do not.
_NEAR_SHARE, _NEAR, _NEAR_FOR_CLASSES = 0.1, 5e-4, 0.02
_LARGEST = 1e6  # a standardised target, or the index of a class
_PLANE_POWER, _RIDGE, _SWEEPS = 4.0, 0.01, 3
_LEAST_SLOPED = 0.04  # the weight that a column needs to get a slope
_SLOPE, _MEAN, _PENALTY, _STEP = range(4)


class Neighbours(MemberState):
    store = link(Store)
    columns = size()
    n_found = scratch_integer()
    found = scratch(np.float32, 6, FAN)
    gaps = scratch(np.float32, "columns", FAN)
    slopes = scratch(np.float32, "columns", 4)


@kernel
def find(s: Neighbours, n_followed: int, n_hidden: int) -> None:
    """Fill `found`, from all stored rows but the `n_hidden` newest."""
    board, store, inputs = s.board, s.store, s.inputs
    store.n_followed, store.oldest, store.newest = n_followed, 0, store.n_rows - 1 - n_hidden
    if horizon(s.timing) == math.inf:  # then age has no price, so only the alarm ends a law
        store.oldest = first_since(store, inputs.now - board.alarm.regime_rows)
    if store.newest < store.oldest or store.n_balls == 0:
        return
    # A test stands for a new row, of which the store would have no copies.
    is_test = board.is_test + store.is_arriving > 0
    store.skips_copies = is_test and not rows_recur(board.holdout) and is_distinctive(inputs)
    call_stage(store.code, store.own_address, FIND, 0)
    s.found[WEIGHTS] = s.found[TARGETS] = s.found[ERRORS] = s.found[AGES] = 0.0
    n, centre, inverse = store.n_found, inputs.centre[TARGET], inputs.inverse[TARGET]
    if inputs.is_classifier:
        centre, inverse = 0.0, 1.0
    for i in range(n):
        row = found_row(store, i)
        s.found[WEIGHTS, i], s.found[ERRORS, i] = store.row_weights[row], store.row_errors[row]
        s.found[TARGETS, i] = (store.row_targets[row] - centre) * inverse
        s.found[AGES, i] = store.newest - row
    if board.is_test or store.hidden:
        for i in range(n):
            row = found_row(store, i)
            if row + 1 == store.hidden or (board.is_test and store.row_draws[row] == board.draw):
                s.found[WEIGHTS, i], store.keys[0, i] = 0.0, store.keys[0, n - 1]
    s.found[TARGETS] = minimum(maximum(s.found[TARGETS], -_LARGEST), _LARGEST)
    s.found[ERRORS] *= min(inverse, 1e38)
    if total(s.found[WEIGHTS]) > 0.0:
        near = (_NEAR_FOR_CLASSES if inputs.is_classifier else _NEAR) * UNIT
        near += _NEAR_SHARE * store.keys[0, n - 1]
        distances = s.found[DISTANCES] = (store.keys[0] + near) * (1.0 / UNIT)
        s.n_found, s.found[LOG_NEARNESS] = n, lanes.log(lanes.least(distances) / distances)


@kernel
def votes(s: Neighbours, power: float) -> Vector:
    """Return each row's share of a vote that falls as a power of the distance."""
    cast = lanes.exp(maximum(s.found[LOG_NEARNESS] * power, -30.0)) * s.found[WEIGHTS]
    return cast * (1.0 / (total(cast) + 1e-30))


@kernel
def fit_plane(s: Neighbours) -> float:
    """Return a local plane's value at the current row: ridge, by a few coordinate sweeps."""
    store, share, n = s.store, votes(s, _PLANE_POWER), 0
    answer, radius = total(share * s.found[TARGETS]), total(share * s.found[DISTANCES])
    left = s.found[TARGETS] - answer
    for column in range(1, store.dims + 1):
        if store.weights[column] > _LEAST_SLOPED and not holds_categories(s.inputs, column):
            offsets, width = offsets_of(store, column), radius / store.weights[column]
            mean = total(share * offsets)
            centred = s.gaps[n] = offsets - mean
            penalty = s.slopes[n, _PENALTY] = _RIDGE * width * width
            s.slopes[n, _STEP] = 1.0 / (total(share * centred * centred) + penalty)
            s.slopes[n, _SLOPE], s.slopes[n, _MEAN], n = 0.0, mean, n + 1
    for _ in range(_SWEEPS):
        for i in range(n):
            pull = total(share * s.gaps[i] * left) - s.slopes[i, _PENALTY] * s.slopes[i, _SLOPE]
            step = pull * s.slopes[i, _STEP]
            s.slopes[i, _SLOPE] += step
            left -= s.gaps[i] * step
            answer -= step * s.slopes[i, _MEAN]
    return float(answer)
