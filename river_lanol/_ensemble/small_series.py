"""Leaning on `Series` for the rows of small series.

The stacker's weights suit the large series, whose errors are the large ones. Most members err by
about as much on every row, and even a small weight on them swamps a series a hundredth the size.
So for each octave of size below the mean, least squares finds how far to move from the stacker's
answer to the advice of a member whose errors are relative.
"""

import math
from typing import Any

import numpy as np

from river_lanol._inputs.columns import Inputs
from river_lanol._inputs.scales import TARGET
from river_lanol._math.outliers import WILD
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, table
from river_lanol._runtime.tables import Tables

_OCTAVES = 8
_LARGEST = 0.7  # of the mean target
_MEMORY = 200.0  # rows of an octave
_PRODUCT, _SQUARE = range(2)


class SmallSeries(Tables):
    inputs = link(Inputs)
    first_piece = integer()  # that member's, and
    n_pieces = integer(at_most=4)  # how many it has, or 0
    sums = table(np.float64, _OCTAVES, 2)


@kernel
def _advice_and_octave(s: SmallSeries, values: Any) -> tuple[float, int]:
    """The octave is -1 if the row's series is not small, or the member is asleep."""
    inputs, advice = s.inputs, 0.0
    for i in range(s.n_pieces):
        advice += values[0, s.first_piece + i] / s.n_pieces
    size = (inputs.centre[TARGET] + inputs.spread[TARGET] * advice) / inputs.mean[TARGET]
    if s.n_pieces == 0 or not size < _LARGEST or abs(advice) > 0.5 * WILD:
        return advice, -1
    return advice, min(int(math.log2(_LARGEST / max(size, 1e-9))), _OCTAVES - 1)


@kernel
def leaned(s: SmallSeries, values: Any, answer: float) -> float:
    """Return the stacker's standardised `answer`, given the advice that it mixed."""
    advice, octave = _advice_and_octave(s, values)
    if octave < 0 or not s.sums[octave, _SQUARE] > 0.0:
        return answer
    share = s.sums[octave, _PRODUCT] / s.sums[octave, _SQUARE]
    return answer + (advice - answer) * min(max(share, 0.0), 1.0)


@kernel
def learn_lean(s: SmallSeries, values: Any, answer: float, target: float, w: float) -> None:
    advice, octave = _advice_and_octave(s, values)
    gap, kept = advice - answer, 1.0 - 1.0 / _MEMORY
    if octave >= 0 and abs(gap * target) < math.inf:
        s.sums[octave, _PRODUCT] = s.sums[octave, _PRODUCT] * kept + w * gap * (target - answer)
        s.sums[octave, _SQUARE] = s.sums[octave, _SQUARE] * kept + w * gap * gap


@kernel
def begin_lean(s: SmallSeries) -> None:
    for octave in range(_OCTAVES):
        s.sums[octave, _PRODUCT] = s.sums[octave, _SQUARE] = 0.0
