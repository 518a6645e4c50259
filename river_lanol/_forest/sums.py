"""Additive models over the awake balls of all nets, the categories and the sparse features.

Each term has a weight for every output, in four lanes: four models that share the terms and
differ in their base, their priors and how fast they forget. All learn by a diagonal Kalman step.
A weight's variance is stored as the share of its prior that has been used up, so zero is fresh.
"""

import numpy as np

from river_lanol._core.compiling import kernel
from river_lanol._core.lanes import maximum, minimum
from river_lanol._core.tables import integer, scratch, size, table
from river_lanol._forest.members import (
    FAST_LINEAR,
    PERCEPTRON,
    SINGLES,
    SLOW_LINEAR,
    SUMS,
)
from river_lanol._forest.nets import MixedNets
from river_lanol._inputs.rows import Rows
from river_lanol._inputs.scales import believed, clamp, standardised
from river_lanol._net.balls import per_ball

WEIGHT, CERTAINTY = range(2)
FIRST_BUCKETS = 16
_NOISE_MEMORY = 200.0
_BALL_R = 0.1
_BALL_C = 0.4
_LEVEL_DECAY = 0.9
_SHALLOW_ONLY = 1.5
_RESIDUAL_SCALE = 0.5
_FAST_SCALE = 1.0
_CATEGORY_R = 0.3
_CATEGORY_C = 1.0
_SPARSE = 0.7
_DENSE = 0.1
_SLOW_DRIFT = 0.0003
_FAST_DRIFT = 0.02
_SHALLOW_DRIFT = 0.0001
_RESIDUAL_DRIFT = 0.003
_NOISE_R = 1.0
_CURVE = 1.0


class Sums(MixedNets):
    buckets = size()  # a power of two
    n_buckets = integer(at_most="buckets")  # doubles as they fill
    n_filled = integer()
    sum_noise = table(np.float32, 1, 4)
    sum_drift = table(np.float32, 1, 4)
    term_priors = table(np.float32, "nets", "depth", 4)  # a weight's standard deviation at first
    ball_terms = per_ball(np.float32, "outputs", 2, 4)
    hashed_terms = table(np.float32, "buckets", "outputs", 2, 4, used="n_buckets")
    n_terms = scratch(np.int64, 2)  # of balls, and in all
    term_rows = scratch(np.int64, "terms")
    term_values = scratch(np.float32, "terms", 4)
    sum_variance = scratch(np.float32, "outputs", 4)

    @property
    def terms(self) -> int:
        return int(self.nets * self.depth + 2 * self.slots)

    def verify(self) -> None:
        super().verify()
        if self.n_buckets < 1 or self.buckets % self.n_buckets:
            raise ValueError("n_buckets does not divide buckets")


@kernel
def begin_sums(s: Sums) -> None:
    s.sum_noise[0] = 1.0
    s.sum_drift[0, 0], s.sum_drift[0, 1] = _SLOW_DRIFT, _FAST_DRIFT
    s.sum_drift[0, 2], s.sum_drift[0, 3] = _SHALLOW_DRIFT, _RESIDUAL_DRIFT
    for net in range(s.nets):
        prior = _BALL_C if s.is_classifier else _BALL_R
        for level in range(s.depth):
            s.term_priors[net, level] = prior
            s.term_priors[net, level, 1] *= _FAST_SCALE
            s.term_priors[net, level, 2] *= _SHALLOW_ONLY if s.net_width[net] <= 2 else 0.0
            s.term_priors[net, level, 3] *= _RESIDUAL_SCALE
            prior *= _LEVEL_DECAY
    for bucket in range(s.n_buckets):
        for output in range(s.outputs):
            s.hashed_terms[bucket, output, WEIGHT] = s.hashed_terms[bucket, output, CERTAINTY] = 0.0


@kernel
def advise_sums(s: Sums, rows: Rows, row: int, n_values: int) -> None:
    n = 0
    for net in range(s.nets):
        for level in range(s.path_length[net]):
            s.term_rows[n], s.term_values[n] = s.path[net, level], s.term_priors[net, level]
            n += 1
    s.n_terms[0] = n
    prior, mask = _CATEGORY_C if s.is_classifier else _CATEGORY_R, s.n_buckets - 1
    for i in range(n_values):
        slot, value = rows.slots[i], rows.values[row, i]
        if slot < 0 or value != value:
            continue
        if s.is_category[slot]:
            s.term_rows[n], s.term_values[n] = (int(value) + 7919 * slot) & mask, prior
            n += 1
            continue
        absence = 1.0 - 1.0 / max(s.rows_between[slot], 1.0)
        if absence > 0.02:
            s.term_rows[n], s.term_values[n] = (2 * slot) & mask, prior * _SPARSE * absence
            n += 1
        if s.column_of[slot] == 0:  # the columns have least squares
            z = clamp(standardised(s, slot, believed(s, slot, value)), 4.0)
            s.term_rows[n], s.term_values[n] = (2 * slot + 1) & mask, prior * _DENSE * z
            n += 1
    s.n_terms[1] = n
    for output in range(s.n_outputs):
        s.members[output, SUMS] = s.members[output, SINGLES, SLOW_LINEAR]
        s.members[output, SUMS, 1] = s.members[output, SINGLES, FAST_LINEAR]
        s.members[output, SUMS, 3] = s.members[output, SINGLES, PERCEPTRON]
        answer = s.members[output, SUMS]
        variance = answer * 0.0
        for i in range(n):
            terms = s.ball_terms if i < s.n_terms[0] else s.hashed_terms
            value = s.term_values[i]
            answer += value * terms[s.term_rows[i], output, WEIGHT]
            variance += value * value * (1.0 - terms[s.term_rows[i], output, CERTAINTY])
        s.members[output, SUMS], s.sum_variance[output] = answer, variance


@kernel
def learn_sums(s: Sums, w: float) -> None:
    """Take a Kalman step, given the group's `errors`."""
    for i in range(s.n_terms[0], s.n_terms[1]):
        s.n_filled += s.hashed_terms[s.term_rows[i], 0, CERTAINTY, 0] == 0.0
        s.hashed_terms[s.term_rows[i], 0, CERTAINTY, 0] += 1e-12
    for output in range(s.n_outputs):
        error = s.errors[output, SUMS]
        if s.is_classifier:
            size = abs(error)
            if size[0] + size[1] + size[2] + size[3] < 0.004:
                continue
            curvature = maximum(size * (1.0 - size), size * 0.1) * (w * _CURVE)
            step = error * w / (1.0 + curvature * s.sum_variance[output])
            learned = curvature / (1.0 + curvature * s.sum_variance[output])
        else:
            usual = s.sum_noise[0]
            noise = (usual * 0.9 + error * error * 0.1) * _NOISE_R + 1e-10
            learned = w / (noise + s.sum_variance[output] * w)
            step = error * learned
            rate = min(w, 1.0) / min(s.now + 2.0, _NOISE_MEMORY)
            s.sum_noise[0] += (minimum(error * error, usual * 25.0 + 1e-8) - usual) * rate
        kept = 1.0 - s.sum_drift[0] * min(w, 1.0)
        for i in range(s.n_terms[1]):
            terms, at = s.ball_terms if i < s.n_terms[0] else s.hashed_terms, s.term_rows[i]
            certainty = terms[at, output, CERTAINTY]
            gain = s.term_values[i] * (1.0 - certainty)
            terms[at, output, WEIGHT] += gain * step
            terms[at, output, CERTAINTY] = (certainty + gain * gain * learned) * kept + 1e-12
    if 4 * s.n_filled > s.n_buckets and s.n_buckets < s.buckets:
        # Each bucket's twin starts as its copy, so that no prediction changes.
        half, s.n_buckets = s.n_buckets, 2 * s.n_buckets
        for bucket in range(half):
            for output in range(s.outputs):
                for part in range(2):
                    s.hashed_terms[half + bucket, output, part] = s.hashed_terms[
                        bucket, output, part
                    ]
        s.n_filled = s.n_buckets // 8


@kernel
def open_terms(s: Sums, net: int) -> None:
    for level in range(s.path_kept[net], s.path_length[net]):
        for output in range(s.outputs):
            ball = s.path[net, level]
            s.ball_terms[ball, output, WEIGHT] = s.ball_terms[ball, output, CERTAINTY] = 0.0


@kernel
def rescale_sums(s: Sums, ratio: float) -> None:
    """Follow a change in the target's spread."""
    s.sum_noise[0] = minimum(s.sum_noise[0] * (ratio * ratio), 1.0) if ratio else s.sum_noise[0]
    for ball in range(s.n_balls):
        s.ball_terms[ball, 0, WEIGHT] *= ratio
    for bucket in range(s.n_buckets):
        s.hashed_terms[bucket, 0, WEIGHT] *= ratio
