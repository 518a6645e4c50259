"""How a net learns a row: centres follow it, balls open, and at the cap old ones make room."""

import math

from river_lanol._math.outliers import LULL
from river_lanol._net.balls import MASS, SCATTER, SOLE_TARGET, VISITED, Balls, fours_in_use
from river_lanol._net.rules import opens_child
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import above, maximum, minimum

_CANDIDATES = 8  # leaves compared for each one recycled


@kernel
def plan_growth(s: Balls, net: int, y: float, predicts_means: bool) -> None:
    """Cut the net's path where the row is to get a new ball, and protect what is left.

    Every net is planned before any grows, so that none recycles another's path.
    """
    length = kept = s.path_length[net]
    wanted = s.net_depth[net] if s.inputs.is_euclidean else max(length, 1)
    for level in range(length):
        ball = s.path[net, level]
        s.tally[ball, VISITED] = s.inputs.now + 1
        if s.tally[ball, SOLE_TARGET] != y:
            # A ball that began with a rare event would take it for the rule.
            is_event = predicts_means and s.tally[ball, MASS] > LULL
            is_event &= not math.isnan(s.tally[ball, SOLE_TARGET])
            s.tally[ball, SOLE_TARGET] = math.nan
            if not s.inputs.is_euclidean and not is_event and level + 1 < s.net_depth[net]:
                mass, scatter = s.tally[ball, MASS], s.tally[ball, SCATTER]
                scatter = scatter if scatter > 0.0 else s.gaps[net, level]
                n_children, nearest = s.n_siblings[net, level + 1], s.gaps[net, level + 1]
                if opens_child(s, mass + 1.0, scatter, n_children, nearest):
                    kept, wanted = level + 1, level + 2
                    break
    s.path_kept[net], s.path_length[net] = kept, min(wanted, s.net_depth[net])


@kernel
def _vacancy(s: Balls) -> int:
    """Return a free index: a new one, or that of a leaf with few rows and none of late."""
    if s.n_balls < s.balls:
        s.n_balls += 1
        return s.n_balls - 1  # type: ignore[no-any-return]
    victim, worst, n_candidates = -1, 0.0, 0
    for _ in range(s.n_balls):
        ball = s.sweep = s.sweep + 1 if s.sweep + 1 < s.n_balls else 0
        if s.first_child[ball] < 0 and s.tally[ball, VISITED] <= s.inputs.now:
            idle = s.inputs.now + 1.0 - s.tally[ball, VISITED]
            staleness = idle * idle / (1.0 + s.tally[ball, MASS])
            if staleness > worst:
                victim, worst = ball, staleness
            n_candidates += 1
            if n_candidates == _CANDIDATES:
                break
    if victim >= 0:
        # Only a lone net has live top-level balls that a row can miss.
        parent, after = s.parent[victim], s.next_sibling[victim]
        ball = s.roots[0] if parent < 0 else s.first_child[parent]
        if ball == victim and parent < 0:
            s.roots[0] = after
        elif ball == victim:
            s.first_child[parent] = after
        while ball >= 0:
            if s.next_sibling[ball] == victim:
                s.next_sibling[ball] = after
            ball = s.next_sibling[ball]
    return victim


@kernel
def grow(s: Balls, net: int, y: float, w: float) -> None:
    """Open the planned balls, and count the row in every ball of the new path."""
    for level in range(s.path_kept[net], s.path_length[net]):
        ball = _vacancy(s)
        if ball < 0:
            s.path_length[net] = level
            break
        parent = s.parent[ball] = s.path[net, level - 1] if level else -1
        if level:
            s.next_sibling[ball], s.first_child[parent] = s.first_child[parent], ball
        else:
            s.next_sibling[ball], s.roots[net] = s.roots[net], ball
        s.first_child[ball], s.ball_id[ball] = -1, s.balls_opened
        s.balls_opened += 1
        for four in range(s.fours):
            s.centres[ball, four] = s.query[net, four]
        s.tally[ball] = 0.0
        s.tally[ball, SOLE_TARGET], s.tally[ball, VISITED] = y, s.inputs.now + 1
        s.path[net, level], s.gaps[net, level] = ball, 0.0
    for level in range(s.path_length[net]):
        ball = s.path[net, level]
        mass = s.tally[ball, MASS] = s.tally[ball, MASS] + w
        if not s.inputs.is_euclidean:
            # In sorted rows, a centre that followed the last ones would leave its own behind.
            rate = w / (mass if s.inputs.is_sorted else min(mass, s.centre_memory + w))
            s.tally[ball, SCATTER] += (s.gaps[net, level] - s.tally[ball, SCATTER]) * rate
            # A category has no mean, so its centre takes the row's at random, at the same rate.
            adopts = ((s.inputs.now + 97 * ball) * 40503 & 0xFFFF) < rate * 0x10000
            for four in range(fours_in_use(s)):
                # A centre that is out of reach jumps there first.
                reach, centre = s.metric_reach[net, four], s.centres[ball, four]
                behind = minimum(maximum(s.query[net, four] - centre, 0.0 - reach), reach)
                moves = above(reach, -1.0 if adopts else 0.0)
                moved = s.query[net, four] - behind * (1.0 - rate)
                s.centres[ball, four] = moved * moves + centre * (1.0 - moves)
