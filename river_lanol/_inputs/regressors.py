"""The columns as inputs to least squares, and how its coefficients follow a change of frame."""

from typing import Any

import numpy as np

from river_lanol._inputs.columns import Columns
from river_lanol._inputs.scales import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.tables import scratch, size

_LARGEST_Z = 30.0


class Regressors(Columns):
    linear_columns = size()  # a multiple of 4, so that the cost stays bounded
    regressors = scratch(np.float64, "linear_fours", 4)
    linear_gain = scratch(np.float64, "linear_fours", 4)

    @property
    def linear_fours(self) -> int:
        return int(self.linear_columns) // 4

    def verify(self) -> None:
        super().verify()
        if self.linear_columns % 4:
            raise ValueError("linear_columns is not a multiple of 4")


@kernel
def read_regressors(s: Regressors) -> int:
    """Fill `regressors` from `z`, with 0 for a category, and return how many there are."""
    n = min(s.n_columns, s.linear_columns)
    for column in range(n):
        z = clamp(float(s.z[column >> 3, column & 7]), _LARGEST_Z)
        s.regressors[column >> 2, column & 3] = 0.0 if s.is_category[s.slot_of[column]] else z
    return n  # type: ignore[no-any-return]


@kernel
def reset_variance(s: Regressors, covariance: Any, model: int, column: int, prior: float) -> None:
    """Make one coefficient as uncertain as at the start."""
    for other in range(s.linear_columns):
        covariance[model, other, column >> 2, column & 3] = 0.0
        covariance[model, column, other >> 2, other & 3] = 0.0
    covariance[model, column, column >> 2, column & 3] = prior


@kernel
def follow_changes(
    s: Regressors, coefficients: Any, covariance: Any, model: int, prior: float
) -> None:
    """Keep a model's fit as it was, after the changes that `observe_row` listed."""
    for i in range(s.n_changes[0]):
        column, ratio, shift = s.changed[i], s.change_ratio[i], s.change_shift[i]
        four, lane = column >> 2, column & 3
        if column == 0:
            for four in range(len(s.regressors)):
                coefficients[model, 0, four] *= ratio
            coefficients[model, 0, 0, 0] += shift
        elif column < s.linear_columns:
            # A slope that was fitted over a far narrower range is not worth keeping.
            stretch = 1.0 / ratio if ratio > 0.25 else 0.0
            for output in range(s.n_outputs):
                coefficients[model, output, four, lane] *= stretch
                coefficients[model, output, 0, 0] -= coefficients[model, output, four, lane] * shift
            for other in range(s.linear_columns):
                covariance[model, other, four, lane] *= stretch
                covariance[model, other, 0, 0] -= covariance[model, other, four, lane] * shift
            for other in range(len(s.regressors)):
                covariance[model, column, other] *= stretch
                covariance[model, 0, other] -= covariance[model, column, other] * shift
            if stretch == 0.0:
                covariance[model, column, four, lane] = prior
