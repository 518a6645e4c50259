"""Recursive least squares, as a Kalman filter on the coefficients.

Inputs come in chunks of four, zero beyond the first `n`. One covariance serves all outputs.

    inputs[chunk, 4]   gain[chunk, 4]
    coefficients[model, output, chunk, 4]   covariance[model, input, chunk, 4]
"""

from typing import Any

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import total


@kernel
def fitted(coefficients: Any, model: int, output: int, inputs: Any, n: int) -> float:
    """Return the model's value at `inputs`."""
    terms = coefficients[model, output, 0] * inputs[0]
    for chunk in range(1, (n + 3) >> 2):
        terms += coefficients[model, output, chunk] * inputs[chunk]
    return total(terms)  # type: ignore[no-any-return]


@kernel
def observe(covariance: Any, model: int, inputs: Any, n: int, noise: float, gain: Any) -> float:
    """Shrink the covariance for one observation whose variance is `noise`.

    Return the factor that, times an output's error, is the `step` for `correct`.
    """
    chunks = (n + 3) >> 2
    variance = 0.0
    for chunk in range(chunks):
        column = covariance[model, 0, chunk] * inputs[0, 0]
        for i in range(1, n - 1, 2):  # in pairs, since each addition waits for the last
            column += (
                covariance[model, i, chunk] * inputs[i >> 2, i & 3]
                + covariance[model, i + 1, chunk] * inputs[(i + 1) >> 2, (i + 1) & 3]
            )
        if n & 1 == 0:
            column += covariance[model, n - 1, chunk] * inputs[(n - 1) >> 2, (n - 1) & 3]
        gain[chunk] = column
        variance += total(column * inputs[chunk])
    factor = 1.0 / (max(variance, 0.0) + noise)
    for i in range(n):
        scaled = gain[i >> 2, i & 3] * factor
        for chunk in range(chunks):
            covariance[model, i, chunk] -= gain[chunk] * scaled
    return factor


@kernel
def correct(coefficients: Any, model: int, output: int, gain: Any, n: int, step: float) -> None:
    """Move one output's coefficients along the gain that `observe` left."""
    for chunk in range((n + 3) >> 2):
        coefficients[model, output, chunk] += gain[chunk] * step


@kernel
def loosen(covariance: Any, model: int, n: int, drift: float, ceiling: float) -> None:
    """Add `drift` to each coefficient's variance that is still below `ceiling`."""
    for i in range(n):
        if covariance[model, i, i >> 2, i & 3] < ceiling:
            covariance[model, i, i >> 2, i & 3] += drift
