"""The forest's nets: the features that each one draws, and the Hedge along its path."""

import math

import numpy as np

from river_lanol._core.compiling import kernel
from river_lanol._core.lanes import maximum, total
from river_lanol._core.tables import integer, real, scratch, table
from river_lanol._forest.members import NETS, SINGLES, Members, uniform
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._net.balls import per_ball, set_metric
from river_lanol.combiners._sharing import reweigh
from river_lanol.experts._means import Means, advise_means, learn_means

_SHARE = 0.003
_NET_ERROR_MEMORY = 200.0
_DRAW_POWER = 1.0
_REVIEW_GROWTH = 0.1
_POOR = 0.15
_NETS_FLOOR = 0.002
_STAGGER = 6.0
_REPEAT_PENALTY = 0.5


class MixedNets(Means, Members):
    net_error = real()  # the recent squared error of a mixed net
    next_review = integer()
    net_width = table(np.int32, "nets")  # how many features each net draws
    full_depth = table(np.int32, "nets")  # `net_depth` is 0 until the net is planted
    trust = per_ball(np.float64, 4)
    net_answers = scratch(np.float64, "nets")
    blended = scratch(np.float64, "outputs", 4)
    path_trust = scratch(np.float64, "depth", 4)
    path_likelihood = scratch(np.float64, "depth", 4)
    path_priors = scratch(np.float64, "depth", 4)
    odds = scratch(np.float64, "columns")

    def verify(self) -> None:
        super().verify()
        if self.full_depth.max() > self.depth or self.net_width.max() > 4 * self.fours:
            raise ValueError("the nets do not fit their tables")


@kernel
def _plant(s: MixedNets, net: int) -> None:
    """Start the net anew, on features drawn by importance. Its old balls wait to be recycled."""
    s.roots[net], s.net_depth[net] = -1, s.full_depth[net]
    for column in range(1, s.n_columns):
        s.odds[column] = s.importance[column] ** _DRAW_POWER + 1e-9
    for other in range(s.nets):
        if other != net and s.net_depth[other] and s.net_width[other] == s.net_width[net]:
            for i in range(s.net_width[other]):
                s.odds[s.net_columns[other, i >> 2, i & 3]] *= _REPEAT_PENALTY ** (
                    4.0 / s.net_width[net] ** 2
                )
    for i in range(4 * s.fours):
        drawn, best = 0, 0.0
        for column in range(1, s.n_columns if i < s.net_width[net] else 0):
            # The largest of these keys falls on each column in proportion to its odds.
            key = s.odds[column] / -math.log(uniform(s))
            if key > best:
                drawn, best = column, key
        s.net_columns[net, i >> 2, i & 3], s.odds[drawn] = drawn, 0.0


@kernel
def tend_nets(s: MixedNets) -> None:
    """Plant nets one by one as importance firms up, and now and then redraw the poorest."""
    poorest, poorest_worth = -1, _POOR
    mean_importance = 0.0
    for column in range(1, s.n_columns):
        mean_importance += s.importance[column] ** 2
    norm = 1e-30
    for column in range(1, s.n_columns):
        norm += s.importance[column]
    mean_importance /= norm
    for net in range(s.nets):
        if s.net_depth[net] == 0:
            if s.now >= _STAGGER * net:
                _plant(s, net)
        elif s.now >= s.next_review:
            width, worth = min(s.net_width[net], s.n_columns - 1), 0.0
            for i in range(width):
                worth += s.importance[s.net_columns[net, i >> 2, i & 3]] / width
            worth = worth / mean_importance * _POOR / 0.5 if width else 1.0
            if width and s.net_columns[net, (width - 1) >> 2, (width - 1) & 3] == 0:
                worth = 0.0  # features have come since it drew
            if worth < poorest_worth:
                poorest, poorest_worth = net, worth
    if poorest >= 0:
        _plant(s, poorest)
    if s.now >= s.next_review:
        s.next_review = s.now + min(16 + int(s.now * _REVIEW_GROWTH), 500)
    for net in range(s.nets):
        set_metric(s, net)


@kernel
def advise_nets(s: MixedNets) -> None:
    """Answer with the mean over the mixed nets of what Hedge makes of each path."""
    n_awake = 0
    for output in range(s.n_outputs):
        s.blended[output] = 0.0
    for net in range(s.n_mixed):
        length = s.path_length[net]
        if length:
            n_awake += 1
            advise_means(s, net, length)
            trust = s.trust[s.path[net, 0]]
            for level in range(1, length):
                trust += s.trust[s.path[net, level]]
            scale = 1.0 / total(trust)
            for output in range(s.n_outputs):
                mix = s.trust[s.path[net, 0]] * s.advice[net, 0, output]
                for level in range(1, length):
                    mix += s.trust[s.path[net, level]] * s.advice[net, level, output]
                s.blended[output] += mix * scale
                s.net_answers[net] = total(mix) * scale
    for output in range(s.n_outputs):
        mean = total(s.blended[output]) / max(n_awake, 1)
        if s.is_classifier:
            s.members[output, SINGLES, NETS] = math.log(mean + _NETS_FLOOR)
        else:
            s.members[0, SINGLES, NETS] = standardised(s, TARGET, mean) if n_awake else 0.0


@kernel
def reweigh_path(s: MixedNets, net: int, y: float, w: float) -> None:
    """Multiply the awake weights by a likelihood: the label's probability, or Student's t."""
    length = s.path_length[net]
    if length == 0:
        return
    inverse = s.inverse[TARGET]
    if not s.is_classifier:
        error = min(((y - s.net_answers[net]) * inverse) ** 2, 25.0 * s.net_error + 1e-6)
        s.net_error += (error - s.net_error) / min(s.now + 1.0, _NET_ERROR_MEMORY * s.n_mixed)
        inverse /= math.sqrt(3.0 * s.net_error + 1e-12)
    for level in range(length):
        if s.is_classifier:
            likelihood = s.advice[net, level, int(y)] + 0.01
        else:
            miss = (s.advice[net, level, 0] - y) * inverse
            root = 1.0 / (1.0 + miss * miss)
            likelihood = maximum(root * root, 1e-30)
        s.path_likelihood[level] = likelihood
        s.path_trust[level] = s.trust[s.path[net, level]]
        s.path_priors[level] = s.horizon_priors[0]
    reweigh(s.path_trust, s.path_likelihood, s.path_priors, length, _SHARE)
    for level in range(length):
        # A light row moves the weights only part of the way.
        ball = s.path[net, level]
        s.trust[ball] += (s.path_trust[level] - s.trust[ball]) * min(w, 1.0)


@kernel
def teach_path(s: MixedNets, net: int, y: float, w: float) -> None:
    """Teach the experts on the grown path. A new ball is trusted at least as its parent is."""
    for level in range(s.path_kept[net], s.path_length[net]):
        inherited = min(total(s.trust[s.path[net, level - 1]]), 1e6) if level else 1.0
        s.trust[s.path[net, level]] = s.horizon_priors[0] * max(inherited, 1.0)
    learn_means(s, net, y, w)
