"""Several nets in one pool, and a weight in each ball for what other members leave unexplained.

Each level's prior is learned, so a net answers mostly at the radius that suits the stream.
"""

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._math import terms
from river_lanol._math.terms import CERTAINTY, WEIGHT, Terms
from river_lanol._net.balls import per_ball
from river_lanol._net.paths import open_paths, take_step
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import part, table
from river_lanol._runtime.tables import Elastic
from river_lanol._timing.pace import pace
from river_lanol.members._nets.planting import Planting, tend_nets

_LEVEL_DECAY = 0.9
_LEAST_DEPTH = 3
_USEFUL = 1.3  # a level's prior, over its first


class NetsState(Planting):
    elastic = Elastic("balls", share=0.1, least=16, most=2**14)

    row = part(Terms)
    top_priors = table(np.float32, 1, 4)  # the first lane is the path's combiner's, and has none
    level_priors = table(np.float32, "nets", "depth", 4)
    ball_terms = per_ball(np.float32, "outputs", 2, 4)


_open = opener(NetsState)


@kernel
def _add_terms(s: NetsState) -> None:
    advice, n = s.board.advice, 0
    for net in range(s.nets):
        for level in range(s.path_length[net]):
            s.row.places[n], s.row.values[n] = s.path[net, level], s.level_priors[net, level]
            n += 1
    s.row.n = n
    for output in range(s.inputs.n_outputs):
        for lane in range(1, 4):
            advice[output, s.first + lane] = advice[output, s.bases[lane - 1]]
    terms.add_terms(s.row, s.ball_terms, advice, s.first, s.inputs.n_outputs)


@kernel
def _learn_priors(s: NetsState) -> None:
    i = 0
    for net in range(s.nets):
        for level in range(s.path_length[net]):
            s.level_priors[net, level] = terms.nudged(
                s.row.values[i], s.row.pulls[i] * s.row.values[i], s.age
            )
            i += 1


@kernel
def _open_terms(s: NetsState, net: int) -> None:
    """Clear the terms of the net's new balls, and its priors if the root is one of them."""
    if s.path_kept[net] == 0:
        prior = s.top_priors[0]
        for level in range(s.depth):
            s.level_priors[net, level] = prior
            prior *= _LEVEL_DECAY
    for level in range(s.path_kept[net], s.path_length[net]):
        ball = s.path[net, level]
        for output in range(s.outputs):
            s.ball_terms[ball, output, WEIGHT] = s.ball_terms[ball, output, CERTAINTY] = 0.0


@kernel
def _set_depths(s: NetsState) -> None:
    """Let each net go one level past the deepest that still corrects the last base."""
    for net in range(s.nets):
        depth, first_prior = _LEAST_DEPTH, s.top_priors[0, 3]
        for level in range(s.net_depth[net]):
            if s.level_priors[net, level, 3] > _USEFUL * first_prior:
                depth = max(depth, level + 2)
            first_prior *= _LEVEL_DECAY
        if s.net_depth[net] and s.roots[net] >= 0:
            s.net_depth[net] = min(depth, s.full_depth[net])


@stage
def run_nets(address: int, step: int, is_heard: int) -> None:
    s = _open(address)
    if step == steps.LEARN or step == steps.REHEARSE:
        terms.learn_terms(s.row, s.ball_terms, s, pace(s.timing))
        if step == steps.REHEARSE:  # the balls have counted this row
            return
        _learn_priors(s)
    elif step == steps.REVIEW and s.board.is_rated:
        tend_nets(s)
        _set_depths(s)
    take_step(open_paths(address), step, is_heard)
    if step == steps.ADVISE:
        _add_terms(s)
    elif step == steps.LEARN:
        for net in range(s.nets):
            _open_terms(s, net)
    elif step == steps.REFRAME and s.inputs.changed[0] == 0:
        terms.rescale_terms(s.row, s.ball_terms, s.n_balls, s.inputs.change_ratio[0])
    elif step == steps.RESET:
        s.row.noise[0], s.next_review = 1.0, 0
