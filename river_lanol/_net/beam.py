"""Routing that looks past the nearest child: a beam search for the nearest leaf."""

import math

from river_lanol._net.balls import MASS, VISITED, Balls, fours_in_use, gap_to, read_query
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import kernel, stage

_SLACK = 2.0  # a ball is not followed if its squared distance is this many times the nearest's
_PATIENCE = 100.0  # of its parent's rows, before a child is idle
_IDLE_COUNT = 0.25

_open = opener(Balls)


@kernel
def _enter(s: Balls, side: int, n: int, ball: int, gap: float) -> int:
    """Put a ball among the `n` that a level keeps, nearest first, and return how many there are."""
    at = n
    while at and gap <= s.beam_gaps[side, at - 1]:
        s.beam_balls[side, at] = s.beam_balls[side, at - 1]
        s.beam_gaps[side, at] = s.beam_gaps[side, at - 1]
        at -= 1
    s.beam_balls[side, at], s.beam_gaps[side, at] = ball, gap
    return min(n + 1, s.beam)


@kernel
def _nearest_leaf(s: Balls, net: int, fours: int) -> tuple[int, int]:
    """Return the nearest ball that the search ends in, and the length of its path."""
    leaf, least, length, n = -1, math.inf, 0, int(s.roots[net] >= 0)
    if n:
        s.beam_balls[0, 0], s.beam_gaps[0, 0] = s.roots[net], gap_to(s, net, s.roots[net], fours)
    for level in range(s.net_depth[net]):
        side, n_next = level & 1, 0
        for i in range(n):
            ball, gap = s.beam_balls[side, i], s.beam_gaps[side, i]
            if gap > _SLACK * s.beam_gaps[side, 0]:
                break
            child = s.first_child[ball]
            is_leaf = child < 0 or level + 1 == s.net_depth[net]
            if not is_leaf and s.next_sibling[child] < 0:  # an only child shares the ball
                is_leaf = gap_to(s, net, child, fours) > gap
            if is_leaf and gap < least:
                leaf, least, length = ball, gap, level + 1
            while child >= 0 and not is_leaf:
                n_next = _enter(s, 1 - side, n_next, child, gap_to(s, net, child, fours))
                child = s.next_sibling[child]
        n = n_next
    return leaf, length


@kernel
def _count_children(s: Balls, ball: int) -> int:
    """Count the children against `max_children`. Those that the stream has left count for less.

    Otherwise one child would get all the rows of a region that has moved, and so on down.
    """
    since = s.inputs.now * (1.0 - _PATIENCE / s.tally[ball, MASS])
    child, count = s.first_child[ball], 0.0
    while child >= 0:
        count += 1.0 if s.tally[child, VISITED] > since else _IDLE_COUNT
        child = s.next_sibling[child]
    return math.ceil(count)


@stage
def route_by_beam(address: int, net: int, unused: int) -> None:
    """Fill what `route` does, for the path to the nearest leaf found."""
    s = _open(address)
    fours = fours_in_use(s)
    read_query(s, net, fours)
    ball, length = _nearest_leaf(s, net, fours)
    s.path_length[net] = length
    child = s.first_child[ball] if length else -1
    s.n_siblings[net, length] = child >= 0
    s.gaps[net, length] = gap_to(s, net, child, fours) if child >= 0 else math.inf
    for level in range(length - 1, -1, -1):
        s.path[net, level], s.gaps[net, level] = ball, gap_to(s, net, ball, fours)
        ball = s.parent[ball]
        s.n_siblings[net, level] = _count_children(s, ball) if level else 1
