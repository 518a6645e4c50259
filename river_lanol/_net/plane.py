"""The fit that all balls start from: linear in the columns, plus an effect for each category.

It gives a standardised target, or a logit for each class. It is a Kalman filter in units of the
noise, with a full covariance for the columns and a diagonal one for the effects.
"""

from typing import Any

import numpy as np

from river_lanol._inputs import regressors
from river_lanol._inputs.calendar import PLAIN
from river_lanol._inputs.columns import Inputs
from river_lanol._inputs.regressors import Regressors
from river_lanol._math import least_squares
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import real, scratch, scratch_integer, size, table
from river_lanol._runtime.lanes import scramble

_WEIGHT, _EVIDENCE = range(2)
_PRIOR = 1.0  # the variance of a standardised coefficient, and of an effect
_EFFECT_MEMORY = 300.0  # rows
_LEAST_EVIDENCE = 0.1
_TAG_SHIFT = 24  # leaves 16 bits of a code
_SPARSE = 1.5  # rows between two values of a feature whose presence has an effect


class Plane(Regressors):
    fitted_outputs = size()
    effect_cells = size()  # a power of two
    most_effects = size()  # in one row
    fit_drift = real()
    coefficients = table(np.float64, 1, "fitted_outputs", "linear_fours", 4)
    coefficient_covariance = table(np.float64, 1, "linear_columns", "linear_fours", 4)
    effects = table(np.float32, "effect_cells", 2)  # hashed; a category's outputs are neighbours
    # A category has an effect from its second row on, so that ids that never return spoil none.
    effect_tags = table(np.uint16, "effect_cells")
    n_effects = scratch_integer()
    n_newcomers = scratch_integer()
    newcomers = scratch(np.int64, "most_effects")  # the codes of the row's other categories
    cells = scratch(np.int32, "most_effects")

    @property
    def linear_columns(self) -> int:
        return 4 * int(self.linear_fours)

    def verify(self) -> None:
        if self.linear_fours and not self.effect_cells:
            raise ValueError("there is no room for the effects of categories")


@kernel
def clear_plane(s: Plane) -> None:
    for column in range(4 * s.linear_fours):
        regressors.reset_variance(s, s.coefficient_covariance, 0, column, _PRIOR)
        for output in range(s.fitted_outputs):
            s.coefficients[0, output, column >> 2, column & 3] = 0.0
    for cell in range(s.effect_cells):
        s.effects[cell] = 0.0


@kernel
def _cell(s: Plane, i: int, output: int) -> int:
    return (s.cells[i] + output) & (s.effect_cells - 1)  # type: ignore[no-any-return]


@kernel
def evaluate_plane(s: Plane, inputs: Inputs, sums: Any) -> None:
    """Fill `sums` with each output at `values` and the current row's categories."""
    s.n_effects = s.n_newcomers = 0
    for i in range(min(inputs.n_values, s.most_effects)):
        slot, value = inputs.row_slots[i], inputs.row_values[i]
        is_word = (
            value != 0.0 and not inputs.column_of[slot] and inputs.rows_between[slot] > _SPARSE
        )
        # A new month's effect would hide the errors of a trend or a season's slope.
        if (inputs.is_category[slot] or is_word) and inputs.role[slot] == PLAIN:
            code = scramble(inputs.name_code[slot], value if inputs.is_category[slot] else 0.0)
            cell = code & (s.effect_cells - 1)
            if s.effect_tags[cell] == code >> _TAG_SHIFT:
                s.cells[s.n_effects], s.n_effects = cell, s.n_effects + 1
            else:
                s.newcomers[s.n_newcomers], s.n_newcomers = code, s.n_newcomers + 1
    for output in range(inputs.n_outputs):
        sums[output] = least_squares.fitted(s.coefficients, 0, output, s.values, s.n)
        for i in range(s.n_effects):
            sums[output] += s.effects[_cell(s, i, output), _WEIGHT]


@kernel
def _effect_variance(s: Plane, i: int) -> float:
    return 1.0 / (1.0 / _PRIOR + s.effects[s.cells[i], _EVIDENCE])  # type: ignore[no-any-return]


@kernel
def _admit_newcomers(s: Plane) -> None:
    """Give each new category its cell, once the one that is there has been worn down."""
    for i in range(s.n_newcomers):
        cell = s.newcomers[i] & (s.effect_cells - 1)
        s.effects[cell, _EVIDENCE] *= 0.5
        if s.effects[cell, _EVIDENCE] < _LEAST_EVIDENCE:
            s.effect_tags[cell], s.effects[cell, _EVIDENCE] = s.newcomers[i] >> _TAG_SHIFT, 0.0


@kernel
def step_plane(
    s: Plane, errors: Any, n_outputs: int, curvature: float, w: float, freedom: float
) -> float:
    """Learn from the row's `errors`. Return how far a sum has moved for each unit of its error."""
    noise, variance = 1.0 / (curvature * w), 0.0
    for i in range(s.n_effects):
        variance += _effect_variance(s, i)
    factor = least_squares.observe(
        s.coefficient_covariance, 0, s.values, s.n, noise + variance, s.gain
    )
    for output in range(n_outputs):
        step = factor * errors[output] / curvature
        least_squares.correct(s.coefficients, 0, output, s.gain, s.n, step)
        for i in range(s.n_effects):
            s.effects[_cell(s, i, output), _WEIGHT] += step * _effect_variance(s, i)
    for i in range(s.n_effects):
        evidence = s.effects[s.cells[i], _EVIDENCE] + 1.0 / (noise + variance)
        s.effects[s.cells[i], _EVIDENCE] = min(evidence, _EFFECT_MEMORY)
    _admit_newcomers(s)
    drift = s.fit_drift * freedom * w + 1e-14
    least_squares.loosen(s.coefficient_covariance, 0, s.n, drift, _PRIOR)
    return (1.0 - factor * noise) / curvature


@kernel
def reframe_plane(s: Plane, inputs: Inputs) -> None:
    regressors.follow_changes(
        s, inputs, s.coefficients, s.coefficient_covariance, 0, _PRIOR, _PRIOR
    )
    for cell in range(s.effect_cells if inputs.changed[0] == 0 else 0):
        s.effects[cell, _WEIGHT] *= inputs.change_ratio[0]
