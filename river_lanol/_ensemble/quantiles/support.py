"""The values that a target takes: its bounds, any atoms there, and whether it counts in steps.

A target on an atom or a step is learned as if it were spread over a span that stands for it.
Clipping and rounding the quantiles of such spans gives the target's own.
"""

import math

import numpy as np

from river_lanol._ensemble.quantiles.positive import Positive
from river_lanol._inputs.columns import RARELY
from river_lanol._inputs.scales import TARGET
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, table

_LOW, _HIGH = range(2)
_ATOM_HITS = 8.0  # targets that equal a record, before it counts as a bound
_ATOM_SPAN = 3.0  # scales; a long one lets a quantile rest on the atom through its own noise
_GRAINS = (1.0, 0.5)  # binary fractions, so that a rounded quantile equals a target exactly
_GRAIN_MEMORY = 500.0
_GRAIN_PRIOR = 1.0  # targets that are taken to have been off every step
_ON_GRAIN = 0.98  # not 1, since a wild target is pulled in, and so off its step


class Support(Positive):
    floor = real()  # the range that targets are held to
    ceiling = real()
    n_nonzero = integer()
    grain = real()  # the step, or 0
    grain_shares = table(np.float64, len(_GRAINS))
    records = table(np.float64, 2)
    record_hits = table(np.float64, 2)


@kernel
def begin_support(s: Support) -> None:
    s.n_nonzero, s.grain = 0, 0.0
    s.record_hits[_LOW] = s.record_hits[_HIGH] = 0.0
    for i in range(len(_GRAINS)):
        s.grain_shares[i] = 0.0


@kernel
def learn_support(s: Support, y: float) -> None:
    if y == s.inputs.lowest or y == s.inputs.highest:
        side = _LOW if y == s.inputs.lowest else _HIGH
        s.record_hits[side] = s.record_hits[side] * (y == s.records[side]) + 1.0
        s.records[side] = y
    if y and y != s.inputs.previous[TARGET]:  # an atom may be whole, whatever the other values are
        s.n_nonzero, s.grain = s.n_nonzero + 1, 0.0
        rate = 1.0 / min(s.n_nonzero + _GRAIN_PRIOR, _GRAIN_MEMORY)
        for i in range(len(_GRAINS)):
            is_on = np.rint(y / _GRAINS[i]) * _GRAINS[i] == y
            s.grain_shares[i] += (is_on + 1e-20 - s.grain_shares[i]) * rate
            s.grain = max(s.grain, _GRAINS[i] * (s.grain_shares[i] > _ON_GRAIN))


@kernel
def bounds(s: Support) -> tuple[float, float]:
    """Return the least and the greatest value that a quantile may have."""
    lowest, highest = s.inputs.lowest, s.inputs.highest
    low, high = max(s.floor, 0.0 if s.inputs.negative_share < RARELY else -math.inf), s.ceiling
    if s.record_hits[_LOW] >= _ATOM_HITS and s.records[_LOW] == lowest:
        low = lowest
    if s.record_hits[_HIGH] >= _ATOM_HITS and s.records[_HIGH] == highest:
        high = highest
    return low, high


@kernel
def span(s: Support, y: float, scale: float) -> tuple[float, float]:
    """Return how far below and above a target its span reaches, in units of `scale`."""
    low, high = bounds(s)
    half = min(0.5 * s.grain / scale, 1e3)
    return half + _ATOM_SPAN * (y <= low), half + _ATOM_SPAN * (y >= high)


@kernel
def settled(s: Support, value: float) -> float:
    """Return the nearest value that the target can take."""
    low, high = bounds(s)
    if s.grain:
        value = np.rint(value / s.grain) * s.grain + 0.0
    return min(max(value, low), high)
