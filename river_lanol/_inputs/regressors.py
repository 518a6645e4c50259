"""The columns as inputs to least squares, and how its coefficients follow a change of frame."""

from typing import Any

import numpy as np

from river_lanol._inputs.columns import Inputs, absent_z, holds_categories
from river_lanol._math import least_squares
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import scratch, scratch_integer, size
from river_lanol._runtime.tables import Tables

_LARGEST_Z = 30.0
_SPARSE_SCALE = 0.4  # so that a word counts about 1


class Regressors(Tables):
    linear_fours = size()  # the first columns, in chunks of four, so that the cost stays bounded
    n = scratch_integer()
    values = scratch(np.float64, "linear_fours", 4)
    gain = scratch(np.float64, "linear_fours", 4)


@kernel
def read_regressors(s: Regressors, inputs: Inputs) -> None:
    """Fill `values` from `z`, with 0 for a category."""
    s.n = min(inputs.n_columns, 4 * s.linear_fours)
    for column in range(s.n):
        z = clamp(inputs.z[column >> 3, column & 7] + inputs.beyond[column], _LARGEST_Z)
        if inputs.is_sparse[column]:
            z = (z - absent_z(inputs, inputs.slot_of[column])) * _SPARSE_SCALE
        s.values[column >> 2, column & 3] = 0.0 if holds_categories(inputs, column) else z


@kernel
def reset_variance(s: Regressors, covariance: Any, model: int, column: int, prior: float) -> None:
    """Make one coefficient as uncertain as at the start."""
    for other in range(4 * s.linear_fours):
        covariance[model, other, column >> 2, column & 3] = 0.0
        covariance[model, column, other >> 2, other & 3] = 0.0
    covariance[model, column, column >> 2, column & 3] = prior


@kernel
def _hold_to_prior(
    s: Regressors, fits: Any, covariance: Any, model: int, n_outputs: int, column: int, prior: float
) -> None:
    """Shrink a coefficient that is less certain than the prior allows, as the prior would have.

    Otherwise the noise in a slope would grow with its feature's spread, without bound.
    """
    variance, n = covariance[model, column, column >> 2, column & 3], 4 * s.linear_fours
    if variance > 1.01 * prior:
        for four in range(s.linear_fours):
            s.values[four] = 0.0
        s.values[column >> 2, column & 3] = 1.0
        noise = prior * variance / (variance - prior)
        step = least_squares.observe(covariance, model, s.values, n, noise, s.gain)
        for output in range(n_outputs):
            error = -fits[model, output, column >> 2, column & 3]
            least_squares.correct(fits, model, output, s.gain, n, step * error)
        s.values[column >> 2, column & 3] = 0.0


@kernel
def follow_changes(
    s: Regressors,
    inputs: Inputs,
    fits: Any,
    covariance: Any,
    model: int,
    prior: float,
    noise: float,
) -> None:
    """Keep a model's fit as it was, after the changes that the inputs have listed.

    A slope that starts anew has no more to explain than `noise` and what it explained before.
    """
    for i in range(inputs.n_changes):
        column, ratio, shift = inputs.changed[i], inputs.change_ratio[i], inputs.change_shift[i]
        four, lane = column >> 2, column & 3
        if column == 0:
            for four in range(s.linear_fours):
                fits[model, 0, four] *= ratio
            fits[model, 0, 0, 0] += shift
        elif four < s.linear_fours:
            # A slope that was fitted over a far other range is not worth keeping.
            stretch = 1.0 / ratio if 0.25 < ratio < 16.0 else 0.0
            unexplained = noise + fits[model, 0, four, lane] * fits[model, 0, four, lane]
            for output in range(inputs.n_outputs):
                fits[model, output, four, lane] *= stretch
                fits[model, output, 0, 0] -= fits[model, output, four, lane] * shift
            for other in range(4 * s.linear_fours):
                covariance[model, other, four, lane] *= stretch
                covariance[model, other, 0, 0] -= covariance[model, other, four, lane] * shift
            for other in range(s.linear_fours):
                covariance[model, column, other] *= stretch
                covariance[model, 0, other] -= covariance[model, column, other] * shift
            if stretch == 0.0:
                covariance[model, column, four, lane] = min(prior, 4.0 * unexplained)
            _hold_to_prior(s, fits, covariance, model, inputs.n_outputs, column, prior)
