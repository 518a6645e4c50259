"""Additive models over the awake balls of all nets, the categories and the sparse features.

Each term has a weight for every output, in four lanes: four models that share the terms and
differ in their base and in how fast they forget. All learn by a diagonal Kalman step. A weight's
variance is stored as its certainty, the share of the prior that is used up, so zero is fresh.

A term enters the sum times its prior, which is learned too, for each level of each net and for
each feature. So a net answers mostly at the radius that suits the stream.
"""

import math

import numpy as np

from river_lanol._forest import buckets, members
from river_lanol._forest.buckets import CERTAINTY, WEIGHT, Buckets
from river_lanol._forest.members import SINGLES, SUMS
from river_lanol._inputs.rows import Rows
from river_lanol._inputs.scales import believed, clamp, per_slot, standardised
from river_lanol._math.outliers import least_noise
from river_lanol._net.balls import Balls, per_ball
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import Vector, above, greatest, maximum, minimum
from river_lanol._runtime.tables import scratch, table

_BALL_PRIOR = (0.1, 0.4)
_LEVEL_DECAY = 0.9
_CATEGORY_PRIOR = (0.6, 1.0)
_WHOLE_NUMBER_SHARE = 0.3  # of a category's prior
_PRESENCE_PRIOR = (0.3, 0.7)
_SLOPE_PRIOR = (0.04, 0.1)
_PRIOR_RATE = 0.3
_LEAST_PRIOR = 0.003
_NOISE_MEMORY = 300.0  # rows
_LARGEST_WHOLE = 10**6
_PRESENCE, _SLOPE = _LARGEST_WHOLE, _LARGEST_WHOLE + 1  # codes that no whole number takes


class Sums(Balls, Buckets):
    sum_noise = table(np.float32, 1, 4)
    sum_drift = table(np.float32, 1, 4)  # the share of its certainty that a weight loses in a row
    lane_priors = table(np.float32, 1, 4)
    level_priors = table(np.float32, "nets", "depth", 4)
    slot_priors = per_slot(np.float32, 4)  # 0 until the feature has had a term
    ball_terms = per_ball(np.float32, "outputs", 2, 4)
    n_terms = scratch(np.int64, 2)  # of balls, and in all
    term_rows = scratch(np.int32, "terms")
    term_slots = scratch(np.int32, "terms")  # whose prior a hashed term teaches; 0 for nobody's
    wanted_keys = scratch(np.int32, "terms")
    term_values = scratch(np.float32, "terms", 4)
    term_pulls = scratch(np.float32, "terms", 4)

    @property
    def terms(self) -> int:
        return int(self.nets * self.depth + 2 * self.slots)

    def set_up(self) -> None:
        super().set_up()
        self.sum_drift[0], self.lane_priors[0] = (3e-4, 0.03, 1e-4, 2e-3), (0.0, 0.7, 1.0, 0.5)


@kernel
def begin_sums(s: Sums) -> None:
    s.sum_noise[0], s.n_filled = 1.0, 0
    for bucket in range(s.n_buckets):
        s.term_keys[bucket] = 0


@kernel
def _list_term(s: Sums, slot: int, code: int, value: Vector) -> None:
    i = s.n_terms[1]
    key = s.wanted_keys[i] = buckets.term_key(slot, code)
    s.term_rows[i], s.term_values[i] = buckets.find_bucket(s, key), value
    s.term_slots[i], s.n_terms[1] = 0, i + 1


@kernel
def _list_terms(s: Sums, rows: Rows, row: int) -> None:
    n = 0
    for net in range(s.nets):
        for level in range(s.path_length[net]):
            s.term_rows[n], s.term_values[n] = s.path[net, level], s.level_priors[net, level]
            n += 1
    s.n_terms[0] = s.n_terms[1] = n
    zeros = s.lane_priors[0] * 0.0
    for i in range(rows.starts[row], rows.starts[row + 1]):
        slot, value = rows.slots[i], rows.values[i]
        if slot < 0 or value != value:
            continue
        # A whole number may be an id, an hour or a grade, so it is a category as well.
        is_whole = abs(value) < _LARGEST_WHOLE and value == math.floor(value)
        if s.is_category[slot] or (is_whole and s.column_of[slot]):
            _list_term(s, slot, int(value), s.slot_priors[slot])
            s.term_slots[s.n_terms[1] - 1] = slot
        elif s.column_of[slot] == 0:  # the columns have least squares
            z = clamp(standardised(s, slot, believed(s, slot, value)), 4.0)
            if z:
                _list_term(s, slot, _SLOPE, zeros + z * _SLOPE_PRIOR[s.is_classifier])
        if s.rows_between[slot] > 1.02 and not s.is_category[slot]:
            absence = 1.0 - 1.0 / s.rows_between[slot]
            _list_term(s, slot, _PRESENCE, zeros + absence * _PRESENCE_PRIOR[s.is_classifier])


@kernel
def advise_sums(s: Sums, rows: Rows, row: int) -> None:
    _list_terms(s, rows, row)
    for output in range(s.n_outputs):
        singles = s.members[output, SINGLES]
        s.members[output, SUMS] = singles[members.SLOW_LINEAR]
        s.members[output, SUMS, members.ON_FAST_LINEAR] = singles[members.FAST_LINEAR]
        s.members[output, SUMS, members.ON_PERCEPTRON] = singles[members.PERCEPTRON]
    # Term by term, so that each one's weights are read in the order in which they lie.
    for i in range(s.n_terms[1]):
        terms, at = s.ball_terms if i < s.n_terms[0] else s.hashed_terms, s.term_rows[i]
        value = s.term_values[i]
        for output in range(s.n_outputs):
            s.members[output, SUMS] += value * terms[at, output, WEIGHT]


@kernel
def _nudged(prior: Vector, pull: Vector, rate: float) -> Vector:
    """Raise a prior if its term pointed the way that the sum had to go, and lower it if not."""
    change = minimum(maximum(pull * prior * rate, -0.2), 0.2)
    return minimum(maximum(prior * (1.0 + change), above(prior, 0.0) * _LEAST_PRIOR), 3.0)


@kernel
def _learn_priors(s: Sums) -> None:
    i, rate = 0, _PRIOR_RATE / math.sqrt(1.0 + min(s.now, 100_000) / 1000.0)
    for net in range(s.nets):
        for level in range(s.path_length[net]):
            s.level_priors[net, level] = _nudged(s.term_values[i], s.term_pulls[i], rate)
            i += 1
    for i in range(s.n_terms[0], s.n_terms[1]):
        slot = s.term_slots[i]
        if slot and s.term_values[i, 0]:
            s.slot_priors[slot] = _nudged(s.term_values[i], s.term_pulls[i], rate)
        elif slot:
            crowd = math.sqrt(1.0 + (s.n_terms[1] - s.n_terms[0]) / 8.0)
            share = 1.0 if s.is_category[slot] else _WHOLE_NUMBER_SHARE
            s.slot_priors[slot] = _CATEGORY_PRIOR[s.is_classifier] * share / crowd


@kernel
def learn_sums(s: Sums, w: float) -> None:
    """Take a Kalman step, given the group's `errors`."""
    for i in range(s.n_terms[1]):
        s.term_pulls[i] = 0.0
        if i >= s.n_terms[0] and s.term_rows[i] == 0:
            s.term_rows[i] = buckets.claim_bucket(s, s.wanted_keys[i])
    kept = 1.0 - s.sum_drift[0] * min(w, 1.0)
    for output in range(s.n_outputs):
        error = s.errors[output, SUMS]
        size = abs(error)
        if s.is_classifier and greatest(size) < 0.005:
            continue
        variance = size * 0.0
        for i in range(s.n_terms[1]):
            terms, at = s.ball_terms if i < s.n_terms[0] else s.hashed_terms, s.term_rows[i]
            variance += s.term_values[i] * s.term_values[i] * (1.0 - terms[at, output, CERTAINTY])
        if s.is_classifier:
            curvature = size * maximum(1.0 - size, 0.1) * w
            step = error * w / (1.0 + curvature * variance)
            learned = curvature / (1.0 + curvature * variance)
        else:
            usual, rate = s.sum_noise[0], min(w, 1.0) / min(s.now + 2.0, _NOISE_MEMORY)
            learned = w / (usual * 0.8 + least_noise(s.error_peak) + variance * w)
            step = error * learned
            s.sum_noise[0] += (error * error + 1e-12 - usual) * rate
        for i in range(s.n_terms[1]):
            terms, at = s.ball_terms if i < s.n_terms[0] else s.hashed_terms, s.term_rows[i]
            weight, certainty = terms[at, output, WEIGHT], terms[at, output, CERTAINTY]
            gain = s.term_values[i] * (1.0 - certainty)
            s.term_pulls[i] += weight * step
            terms[at, output, WEIGHT] = weight + gain * step
            terms[at, output, CERTAINTY] = (certainty + gain * gain * learned) * kept + 1e-12
    _learn_priors(s)
    buckets.make_room(s, s.n_terms[1] - s.n_terms[0])


@kernel
def open_terms(s: Sums, net: int) -> None:
    """Clear the terms of the net's new balls, and its priors if the root is one of them."""
    if s.path_kept[net] == 0:
        prior = s.lane_priors[0] * _BALL_PRIOR[s.is_classifier]
        for level in range(s.depth):
            s.level_priors[net, level] = prior
            prior *= _LEVEL_DECAY
    for level in range(s.path_kept[net], s.path_length[net]):
        ball = s.path[net, level]
        for output in range(s.outputs):
            s.ball_terms[ball, output, WEIGHT] = s.ball_terms[ball, output, CERTAINTY] = 0.0


@kernel
def rescale_sums(s: Sums, ratio: float) -> None:
    """Follow a change in the target's spread."""
    if ratio:
        s.sum_noise[0] = minimum(s.sum_noise[0] * (ratio * ratio), 1.0)
    for ball in range(s.n_balls):
        s.ball_terms[ball, 0, WEIGHT] *= ratio
    for bucket in range(s.n_buckets):
        s.hashed_terms[bucket, 0, WEIGHT] *= ratio
