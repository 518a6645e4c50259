"""The balls of all of a model's nets, in one pool, and the routing of a row through them.

    roots[net] ─▶ ball ─next_sibling─▶ ball ─▶ -1        newest sibling first
                   └─first_child─▶ ball ─▶ ...

A ball's index is its row in every table declared with `per_ball`, and is reused when the ball
is recycled. Its `ball_id` never is. Centres are in the features' own units.
"""

import math
from typing import Any

import numpy as np

from river_lanol._net.pruning import keep_most_recent
from river_lanol._net.rules import Radii, scheduled_radius
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, scratch, size, table
from river_lanol._runtime.lanes import minimum, total

# The lanes of `tally`. SCATTER is the mean squared distance of a ball's rows from its centre, and
# SOLE_TARGET is NaN once two of them have differed.
MASS, SCATTER, SOLE_TARGET, VISITED = range(4)
_FARTHEST = 9.0  # the most that one standardised feature adds to a squared distance


def per_ball(dtype: Any, *axes: str | int, below: str | None = None) -> Any:
    """Declare a table with a row for each ball."""
    return table(dtype, "balls", *axes, used="n_balls", below=below)


class Balls(Radii):
    columns = size()
    outputs = size()
    nets = size()
    fours = size()  # the features of a net, in chunks of four
    balls = size()
    beam = size()  # the balls that routing follows on each level
    n_balls = integer(at_most="balls")
    balls_opened = integer()
    sweep = integer()  # where the search for a ball to recycle goes on
    roots = table(np.int32, "nets", below="n_balls")
    net_depth = table(np.int32, "nets")
    net_columns = table(np.int32, "nets", "fours", 4, below="columns")  # 0 pads
    # A squared distance is the sum of metric_weight * min((difference * metric_scale)², limit).
    metric_scale = table(np.float64, "nets", "fours", 4)
    metric_weight = table(np.float64, "nets", "fours", 4)
    metric_reach = table(np.float64, "nets", "fours", 4)  # the longest step of a centre
    ball_id = per_ball(np.int64)
    parent = per_ball(np.int32, below="n_balls")
    first_child = per_ball(np.int32, below="n_balls")
    next_sibling = per_ball(np.int32, below="n_balls")
    centres = per_ball(np.float64, "fours", 4)
    tally = per_ball(np.float64, 4)
    query = scratch(np.float64, "nets", "fours", 4)
    path = scratch(np.int64, "nets", "depth")
    path_length = scratch(np.int64, "nets")
    path_kept = scratch(np.int64, "nets")  # after growth: the balls below this many are new
    gaps = scratch(np.float64, "nets", "levels")  # the squared distance to the nearest ball
    n_siblings = scratch(np.int64, "nets", "levels")
    beam_balls = scratch(np.int64, 2, "beam_places")  # of two levels in turn
    beam_gaps = scratch(np.float64, 2, "beam_places")

    @property
    def beam_places(self) -> int:
        return int(self.beam) + 1

    @property
    def levels(self) -> int:
        return int(self.depth) + 1

    def shrink(self, room: int) -> None:
        keep_most_recent(self, room, self.tally[: self.n_balls, VISITED])

    def verify(self) -> None:
        ids, siblings = self.ball_id[: self.n_balls], self.next_sibling[: self.n_balls]
        if ((ids[siblings] >= ids) & (siblings >= 0)).any():
            raise ValueError("the balls' links form a cycle")
        if (
            min(self.nets, self.fours, self.depth, self.balls) < 1
            or self.net_depth.max() > self.depth
            or self.net_columns.min() < 0
        ):
            raise ValueError("the nets do not fit their tables")


@kernel
def fours_in_use(s: Balls) -> int:
    return min(s.fours, (s.inputs.n_columns + 3) >> 2)  # type: ignore[no-any-return]


@kernel
def read_query(s: Balls, net: int, fours: int) -> None:
    for four in range(fours):
        for lane in range(4):
            s.query[net, four, lane] = s.inputs.raw[s.net_columns[net, four, lane]]


@kernel
def gap_to(s: Balls, net: int, ball: int, fours: int) -> float:
    """Return the squared distance from the query to a ball's centre."""
    gap, limit = s.inputs.stray, math.inf if s.inputs.is_euclidean else _FARTHEST
    for four in range(fours):
        offset = (s.query[net, four] - s.centres[ball, four]) * s.metric_scale[net, four]
        gap += total(minimum(offset * offset, limit) * s.metric_weight[net, four])
    return gap  # type: ignore[no-any-return]


@kernel
def route(s: Balls, net: int) -> None:
    """Fill the net's `path` with the stored balls that are awake for the row in `raw`."""
    fours = fours_in_use(s)
    read_query(s, net, fours)
    ball, level = s.roots[net], 0
    while level < s.net_depth[net]:
        nearest, gap, n_siblings = -1, math.inf, 0
        while ball >= 0:
            distance = gap_to(s, net, ball, fours)
            if distance <= gap:  # the oldest wins a tie
                nearest, gap = ball, distance
            n_siblings += 1
            ball = s.next_sibling[ball]
        s.gaps[net, level], s.n_siblings[net, level] = gap, n_siblings
        if nearest < 0:
            break
        if s.inputs.is_euclidean:
            if math.sqrt(gap) > scheduled_radius(s, level, s.inputs.now + 1):
                break
        elif n_siblings == 1 and level > 0 and gap > s.gaps[net, level - 1]:
            break  # an only child shares the ball with its parent's centre
        s.path[net, level] = nearest
        ball = s.first_child[nearest]
        level += 1
    s.path_length[net] = level


@kernel
def set_metric(s: Balls, net: int) -> None:
    """Scale each of the net's features by its spread, and weigh it by its importance."""
    for four in range(s.fours):
        for lane in range(4):
            column = s.net_columns[net, four, lane]
            slot = s.inputs.slot_of[column]
            scale, weight, reach = 1.0, 1.0, 0.0
            if column == 0 or column >= s.inputs.n_columns:
                weight = 0.0
            elif s.inputs.is_category[slot]:
                scale, weight = _FARTHEST, s.inputs.importance[column] * 2.0 / _FARTHEST
            else:
                scale = s.inputs.inverse[slot] if s.inputs.inverse[slot] else 1.0
                weight, reach = s.inputs.importance[column], 6.0 / scale
            s.metric_scale[net, four, lane] = scale
            s.metric_weight[net, four, lane] = weight
            s.metric_reach[net, four, lane] = reach


@kernel
def clear_nets(s: Balls) -> None:
    s.n_balls = 0
    for net in range(s.nets):
        s.roots[net] = -1
