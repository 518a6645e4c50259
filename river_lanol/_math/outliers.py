"""Telling a wild error from a large one that recurs.

A heavy-tailed likelihood discounts both, and so predicts the median: 0 for rainfall or insurance
claims. Here an error counts in full unless it is far beyond the largest of late.
"""

from river_lanol._runtime.compiling import kernel

WILD = 1e3  # a standardised target or a logit past this is broken
FENCE = 1.7  # in multiples of that peak
LULL = 16.0  # rows with one target, after which another is a rare event
_PEAK_MEMORY = 2000.0  # rows
_LEAST_NOISE = 0.012  # as a share of its square


@kernel
def tamed(error: float, peak: float, age: float) -> tuple[float, float]:
    """Return the error as far as it is believed, and the new peak.

    Early peaks fade fast, since they come from a model that knew nothing.
    """
    error = min(max(error, -FENCE * peak), FENCE * peak)
    return error, max(peak * (1.0 - 1.0 / min(age / 4.0 + 8.0, _PEAK_MEMORY)), abs(error))


@kernel
def least_noise(peak: float) -> float:
    """Return a floor for the variance of the noise, which a lull between rare errors would hide."""
    return _LEAST_NOISE * peak * peak
