"""Which features each of a forest's nets works on, and when it starts anew on others."""

import math

import numpy as np

from river_lanol._math.scalars import uniform
from river_lanol._net.paths import Paths
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, scratch, table

_STAGGER = 6  # rows between first plantings, so that later nets draw on more evidence
_NEGLIGIBLE = 0.03  # the importance below which a feature is not drawn
_REPEAT_PENALTY = 0.06  # on the odds of a lone feature that another such net has
_POOR = 0.3  # a net's importance, as a share of the best that its width allows
_REVIEW_GROWTH = 0.1
_LONGEST_REVIEW = 500  # rows


class Planting(Paths):
    next_review = integer()
    net_width = table(np.int32, "nets")  # the most features that each net draws
    full_depth = table(np.int32, "nets")  # `net_depth` is 0 until the net is planted
    odds = scratch(np.float64, "columns")
    best_importance = scratch(np.float64, 4)

    def verify(self) -> None:
        super().verify()
        if self.full_depth.max() > self.depth or not np.isin(self.net_width, (1, 2, 3, 4)).all():
            raise ValueError("the nets do not fit their tables")


@kernel
def _plant(s: Planting, net: int) -> None:
    """Start the net anew, on features drawn by importance. Its old balls wait to be recycled."""
    s.roots[net], s.net_depth[net] = -1, 1
    width = s.net_width[net]
    for column in range(1, s.inputs.n_columns):
        s.odds[column] = (
            s.inputs.importance[column] if s.inputs.importance[column] > _NEGLIGIBLE else 0.0
        )
    for other in range(s.nets):
        if other != net and s.net_width[other] == width:
            for lane in range(width):
                s.odds[s.net_columns[other, 0, lane]] *= _REPEAT_PENALTY ** (1.0 / (width * width))
    for lane in range(width):
        drawn, best = 0, 0.0
        for column in range(1, s.inputs.n_columns):
            # The largest of these keys falls on each column in proportion to its odds.
            key = s.odds[column] / -math.log(uniform(s.board))
            if key > best:
                drawn, best = column, key
        s.net_columns[net, 0, lane], s.odds[drawn] = drawn, 0.0


@kernel
def _poorest(s: Planting) -> int:
    """Return the net whose features fall furthest short, or -1 if all will do."""
    for rank in range(4):
        s.best_importance[rank] = 0.0
    for column in range(1, s.inputs.n_columns):
        value = s.inputs.importance[column]
        for rank in range(4):
            held = s.best_importance[rank]
            s.best_importance[rank], value = max(held, value), min(held, value)
    poorest, least = -1, _POOR
    for net in range(s.nets):
        drawn, possible, missing = 0.0, 1e-30, 0.0
        for lane in range(s.net_width[net]):
            column = s.net_columns[net, 0, lane]
            drawn += s.inputs.importance[column]
            possible += s.best_importance[lane]
            if column == 0:  # a feature may have come since it drew
                missing += s.best_importance[lane]
            elif s.inputs.importance[column] < _NEGLIGIBLE:  # it wastes most of the balls
                missing += s.best_importance[s.net_width[net] - 1]
        share = drawn / possible if missing < _POOR else 0.0
        if share < least and s.net_depth[net] and s.inputs.n_columns > 1:
            poorest, least = net, share
    return poorest


@kernel
def tend_nets(s: Planting) -> None:
    """Plant the nets that are due, and now and then redraw the poorest."""
    poorest = -1
    if s.age >= s.next_review:
        s.next_review = s.age + min(16 + int(s.age * _REVIEW_GROWTH), _LONGEST_REVIEW)
        poorest = _poorest(s)
    for net in range(s.nets):
        if net == poorest or (s.net_depth[net] == 0 and s.age > _STAGGER * net):
            _plant(s, net)
