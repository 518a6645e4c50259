"""The least that a prediction may be, for a target that is seldom or never negative.

A mix with negative weights can fall to 0 or below, where the mean of such a target cannot be. So a
low prediction is raised to what the targets of low predictions have averaged, in units of their
likely error. That holds for as long as it has not added to the squared error.
"""

from river_lanol._ensemble.board import MemberState
from river_lanol._inputs.columns import RARELY
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real

_LOW = 0.3  # of the likely error
_MEMORY = 500.0  # low predictions


class Positive(MemberState):
    predicts_mean = integer(at_most=1)  # a median may well be 0
    low_targets = real()  # sums over the rows of low predictions
    low_scales = real()
    raising_cost = real()  # what raising them to 0 has added to the squared error


@kernel
def raised(s: Positive, prediction: float, scale: float) -> float:
    if s.inputs.negative_share >= RARELY or s.raising_cost > 0.0:
        return prediction
    share = s.low_targets / s.low_scales if s.low_scales and s.predicts_mean else 0.0
    return max(prediction, min(max(share, 0.0), _LOW) * scale)


@kernel
def learn_positive(s: Positive, scale: float, w: float) -> None:
    y, unfloored, kept = s.board.y, s.board.unfloored, 1.0 - 1.0 / _MEMORY
    if unfloored < _LOW * scale:
        s.low_targets = s.low_targets * kept + w * y
        s.low_scales = s.low_scales * kept + w * scale
    if unfloored < 0.0:
        s.raising_cost = s.raising_cost * kept + w * unfloored * (2.0 * y - unfloored)
