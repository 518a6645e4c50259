"""The last combiner: a mix of the members, linear for a target and log-linear for classes.

A Kalman filter, on the kernel of `combiners.Ridge`, learns departures from a prior mix. Twenty
weights take long to learn, which costs most where a linear model is all that a stream needs. So
the kernel of `combiners.FixedShare` then blends four finalists: that mix, a cautious version of
it, and the two linear models.
"""

import math

import numpy as np
from numpy.typing import NDArray

from river_lanol._forest import members
from river_lanol._forest.members import FINALISTS, N_GROUPS, Members
from river_lanol._inputs.rows import POINT, Rows
from river_lanol._inputs.scales import TARGET
from river_lanol._math import least_squares
from river_lanol._math.outliers import least_noise
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import exp, least, log, total
from river_lanol._runtime.tables import real, scratch, table
from river_lanol.combiners._sharing import reweigh

N_MEMBERS = 4 * N_GROUPS
_PRIOR = (0.045, 0.03)  # the variance of a member's weight
_DRIFT = (4e-6, 3e-6)  # how much of that returns in a row
_CAUTION = 0.4  # how much of the departure the cautious finalist takes
_SHARE = 0.0005
_TEMPER = 0.3  # on the likelihood, so that Hedge blends finalists that are close
BOLD, CAUTIOUS, PLAIN, FORGETFUL = range(4)  # the lanes of FINALISTS
_NOISE_MEMORY = 300.0  # rows


class Pool(Members):
    pool_noise = real()
    prior_mix = table(np.float64, N_GROUPS, 4)
    pool_say = table(np.float64, N_GROUPS, 4)  # 1, or 0 for a member that an ablation mutes
    pool_weights = table(np.float64, 1, 1, N_GROUPS, 4)
    pool_covariance = table(np.float64, 1, N_MEMBERS, N_GROUPS, 4)
    finalist_priors = table(np.float64, 1, 4)
    finalist_trust = table(np.float64, 1, 4)
    finalist_likelihood = scratch(np.float64, 1, 4)
    pool_inputs = scratch(np.float64, N_GROUPS, 4)
    pool_gain = scratch(np.float64, N_GROUPS, 4)
    pooled = scratch(np.float64, "outputs")

    def set_up(self) -> None:
        super().set_up()
        self.prior_mix[members.SINGLES] = 0.15, 0.0, 0.05, 0.2
        self.prior_mix[members.SUMS], self.prior_mix[members.NEIGHBOURS] = 0.1, 0.05
        self.pool_say[:], self.finalist_priors[0] = 1.0, (0.4, 0.2, 0.2, 0.2)

    def member_weights(self) -> NDArray[np.float64]:
        """Return the weight that each member's answer has in the forest's."""
        trust, departure = self.finalist_trust[0], self.pool_weights[0, 0] * self.pool_say
        if not self.is_classifier:
            departure -= self.prior_mix * departure.sum()
        weights = trust[BOLD] * (self.prior_mix + departure)
        weights += trust[CAUTIOUS] * (self.prior_mix + departure * _CAUTION)
        weights[members.SUMS, members.WITHOUT_BALLS] += trust[PLAIN]
        weights[members.SINGLES, members.FAST_LINEAR] += trust[FORGETFUL]
        return np.asarray(weights)


@kernel
def begin_pool(s: Pool) -> None:
    s.pool_noise, s.error_peak = 1.0, 2.0
    s.finalist_trust[0] = s.finalist_priors[0]
    for group in range(N_GROUPS):
        s.pool_weights[0, 0, group] = 0.0
        for member in range(N_MEMBERS):
            s.pool_covariance[0, member, group] = 0.0
    least_squares.loosen(s.pool_covariance, 0, N_MEMBERS, _PRIOR[s.is_classifier], 1.0)


@kernel
def advise_pool(s: Pool, rows: Rows, row: int) -> None:
    """Write the row's answers."""
    top = -math.inf
    for output in range(s.n_outputs):
        terms = s.prior_mix[0] * s.members[output, 0]
        for group in range(1, N_GROUPS):
            terms += s.prior_mix[group] * s.members[output, group]
        # Around the prior mix, a regressor's weights sum to 1.
        origin = 0.0 if s.is_classifier else total(terms)
        for group in range(N_GROUPS):
            s.pool_inputs[group] = s.pool_say[group] * (s.members[output, group] - origin)
        departure = least_squares.fitted(s.pool_weights, 0, 0, s.pool_inputs, N_MEMBERS)
        s.members[output, FINALISTS, BOLD] = total(terms) + departure
        s.members[output, FINALISTS, CAUTIOUS] = total(terms) + departure * _CAUTION
        s.members[output, FINALISTS, PLAIN] = s.members[output, members.SUMS, members.WITHOUT_BALLS]
        s.members[output, FINALISTS, FORGETFUL] = s.members[
            output, members.SINGLES, members.FAST_LINEAR
        ]
        s.pooled[output] = total(s.finalist_trust[0] * s.members[output, FINALISTS])
        top = max(top, s.pooled[output])
    if s.is_classifier:
        mass = 0.0
        for output in range(s.n_outputs):
            s.pooled[output] = math.exp(max(s.pooled[output] - top, -30.0))
            mass += s.pooled[output]
        for output in range(s.n_outputs):
            rows.answers[row, output] = s.pooled[output] / mass
    else:
        rows.answers[row, POINT] = s.centre[TARGET] + s.spread[TARGET] * s.pooled[0]


@kernel
def disagreement(s: Pool) -> float:
    """Return how far a regressor's members are apart, in the target's units."""
    apart = abs(s.pool_inputs[0]) * s.prior_mix[0]
    for group in range(1, N_GROUPS):
        apart += abs(s.pool_inputs[group]) * s.prior_mix[group]
    return total(apart) * s.spread[TARGET]  # type: ignore[no-any-return]


@kernel
def learn_pool(s: Pool, target: float, w: float) -> None:
    """Learn from the `errors` of the finalists."""
    misses = s.errors[int(target) if s.is_classifier else 0, FINALISTS]
    if s.is_classifier:
        log_likelihood = log(1.01 - misses)
    else:
        squares = misses * misses * (0.5 / (s.pool_noise + least_noise(s.error_peak)))
        log_likelihood = least(squares) - squares
    s.finalist_likelihood[0] = exp(log_likelihood * (min(w, 4.0) * _TEMPER))
    reweigh(s.finalist_trust, s.finalist_likelihood, s.finalist_priors, 1, _SHARE)

    if s.is_classifier:
        if s.n_outputs < 2:
            return
        # An extended Kalman step on the logit of the label against all other classes.
        label, rest = int(target), 1e-12
        for output in range(s.n_outputs):
            rest -= s.errors[output, FINALISTS, BOLD] if output != label else 0.0
        for group in range(N_GROUPS):
            s.pool_inputs[group] = s.members[label, group]
        for output in range(s.n_outputs):
            share = -s.errors[output, FINALISTS, BOLD] / rest if output != label else 0.0
            for group in range(N_GROUPS):
                s.pool_inputs[group] -= s.members[output, group] * share
        for group in range(N_GROUPS):
            s.pool_inputs[group] *= s.pool_say[group]
        noise = 1.0 / (rest * max(1.0 - rest, 0.05))
        error = rest * noise
    else:
        error, usual = misses[BOLD], s.pool_noise
        noise = usual + least_noise(s.error_peak)
        rate = min(w, 1.0) / min(s.now / 2.0 + 1.0, _NOISE_MEMORY)
        s.pool_noise += (error * error + 1e-14 - usual) * rate
    covariance, task = s.pool_covariance, s.is_classifier
    step = least_squares.observe(covariance, 0, s.pool_inputs, N_MEMBERS, noise / w, s.pool_gain)
    least_squares.correct(s.pool_weights, 0, 0, s.pool_gain, N_MEMBERS, step * error)
    least_squares.loosen(covariance, 0, N_MEMBERS, _DRIFT[task] * min(w, 4.0), _PRIOR[task])
