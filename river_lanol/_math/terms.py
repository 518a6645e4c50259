"""Additive terms, learned by a diagonal Kalman step.

A term has a weight for every output in four lanes: four models that share the terms. A weight's
variance is stored as its certainty, the share of the prior that is used up, so zero is fresh.

    weights[term, output, WEIGHT or CERTAINTY, lane]

A term enters the sum times its value, which is thus the root of its prior variance.
"""

import math
from typing import Any

import numpy as np

from river_lanol._math.outliers import least_noise
from river_lanol._math.scalars import followed_noise
from river_lanol._runtime.access import four, set_four
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import scratch, scratch_integer, size, table
from river_lanol._runtime.lanes import Vector, above, greatest, maximum, minimum
from river_lanol._runtime.tables import Tables

WEIGHT, CERTAINTY = range(2)
_PRIOR_RATE = 0.3
_LEAST_BEND = 0.5  # so that a confident mistake moves a logit by at most 2
_LEAST_PRIOR = 0.003
_NEGLIGIBLE_ERROR = 0.005  # in probability


class Terms(Tables):
    """The terms of the current row, and what their four models have in common."""

    terms = size()
    noise = table(np.float32, 1, 4)
    drift = table(np.float32, 1, 4)  # the share of its certainty that a weight loses in a row
    n = scratch_integer()
    places = scratch(np.int32, "terms")
    values = scratch(np.float32, "terms", 4)
    pulls = scratch(np.float32, "terms", 4)  # how far each weight pointed the way of the step


@kernel
def add_terms(s: Terms, weights: Any, advice: Any, at: int, n_outputs: int) -> None:
    """Add the terms to four columns of `advice`."""
    for output in range(n_outputs):
        mix = four(advice, (output, at))
        for i in range(s.n):
            mix += s.values[i] * weights[s.places[i], output, WEIGHT]
        set_four(advice, (output, at), mix)


@kernel
def step_terms(
    s: Terms, weights: Any, output: int, error: Vector, precision: Vector, w: float, kept: Vector
) -> None:
    """Move one output's weights, given the gradient `error` and the curvature `precision`."""
    variance = error * 0.0
    for i in range(s.n):
        variance += s.values[i] * s.values[i] * (1.0 - weights[s.places[i], output, CERTAINTY])
    damping = w / (1.0 + precision * variance * w)
    step, learned = error * damping, precision * damping
    for i in range(s.n):
        at = s.places[i]
        weight, certainty = weights[at, output, WEIGHT], weights[at, output, CERTAINTY]
        gain = s.values[i] * (1.0 - certainty)
        s.pulls[i] += weight * step
        weights[at, output, WEIGHT] = weight + gain * step
        weights[at, output, CERTAINTY] = (certainty + gain * gain * learned) * kept + 1e-12


@kernel
def learn_terms(s: Terms, weights: Any, member: Any, forgets: float) -> None:
    """Learn from the errors of a member's four columns. `forgets` scales the drift."""
    board, inputs = member.board, member.inputs
    kept = 1.0 - s.drift[0] * (min(board.w, 1.0) * forgets)
    for i in range(s.n):
        s.pulls[i] = 0.0
    for output in range(inputs.n_outputs):
        error = four(board.errors, (output, member.first)) * above(s.drift[0], 0.0)
        size = abs(error)
        if not inputs.is_classifier:
            precision = 1.0 / (s.noise[0] * 0.8 + least_noise(board.error_peak))
            step_terms(s, weights, 0, error * precision, precision, board.w, kept)
            s.noise[0] = followed_noise(s.noise[0], error, board.w, float(member.age))
        elif greatest(size) > _NEGLIGIBLE_ERROR:
            step_terms(
                s, weights, output, error, size * maximum(1.0 - size, _LEAST_BEND), board.w, kept
            )


@kernel
def nudged(prior: Vector, pull: Vector, age: int) -> Vector:
    """Raise a prior if its terms pointed the way that the sum had to go, and lower it if not."""
    rate = _PRIOR_RATE / math.sqrt(1.0 + min(age, 100_000) / 1000.0)
    change = minimum(maximum(pull * rate, -0.2), 0.2)
    return minimum(maximum(prior * (1.0 + change), above(prior, 0.0) * _LEAST_PRIOR), 3.0)


@kernel
def rescale_terms(s: Terms, weights: Any, n_terms: int, ratio: float) -> None:
    """Follow a change in the target's spread."""
    if ratio:
        s.noise[0] = minimum(s.noise[0] * (ratio * ratio), 1.0)
    for term in range(n_terms):
        weights[term, 0, WEIGHT] *= ratio
