"""The paper's learner inside the forest: fixed-share Hedge over the means on a net's path."""

import math

import numpy as np

from river_lanol._forest.members import NETS, SINGLES, Members
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._math.outliers import least_noise
from river_lanol._net.balls import per_ball
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import maximum, minimum, total
from river_lanol._runtime.tables import real, scratch
from river_lanol.combiners._sharing import reweigh
from river_lanol.experts._means import Means, advise_means, learn_means

_SHARE = 0.003
_NET_ERROR_MEMORY = 200.0  # rows
_LEAST_PROBABILITY = 0.002


class MixedNets(Means, Members):
    net_error = real()  # the recent squared error of a mixed net
    trust = per_ball(np.float64, 4)
    net_answers = scratch(np.float64, "n_mixed")
    blended = scratch(np.float64, "outputs", 4)
    path_trust = scratch(np.float64, "depth", 4)
    path_likelihood = scratch(np.float64, "depth", 4)
    path_priors = scratch(np.float64, "depth", 4)

    def set_up(self) -> None:
        super().set_up()
        self.lean = 1.0
        self.horizons[0], self.horizon_priors[0] = (math.inf, 50, 10, 2), (0.8, 0.1, 0.05, 0.05)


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
            s.members[output, SINGLES, NETS] = math.log(mean + _LEAST_PROBABILITY)
        else:
            s.members[0, SINGLES, NETS] = standardised(s, TARGET, mean) if n_awake else 0.0


@kernel
def reweigh_path(s: MixedNets, net: int, y: float, w: float) -> None:
    """Multiply the awake weights by a likelihood: the label's probability, or a Gaussian."""
    length = s.path_length[net]
    if length == 0:
        return
    inverse, own_miss = s.inverse[TARGET], 0.0
    if not s.is_classifier:
        own_miss = (s.net_answers[net] - y) * inverse
        squared = min(own_miss * own_miss, 1e4)
        s.net_error += (squared - s.net_error) / min(s.now + 1.0, _NET_ERROR_MEMORY * s.n_mixed)
    rate = 0.5 / (s.net_error + least_noise(s.error_peak) + 1e-12)
    for level in range(length):
        if s.is_classifier:
            likelihood = s.advice[net, level, int(y)] + 0.01
        else:
            # e**-excess, near enough: only the small differences between experts decide.
            miss = (s.advice[net, level, 0] - y) * inverse
            excess = minimum(maximum((miss * miss - own_miss * own_miss) * rate, -3.0), 1e3)
            root = 1.0 / (1.0 + excess * 0.25)
            likelihood = root * root * root * root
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
