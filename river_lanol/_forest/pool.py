"""The last combiner: Kalman weights on the members, linear for a target and log-linear for classes.

It runs on the least-squares kernel of `combiners.Ridge`, and learns departures from a prior mix.
"""

import math

import numpy as np

from river_lanol._core import least_squares
from river_lanol._core.compiling import kernel
from river_lanol._core.lanes import total
from river_lanol._core.tables import real, scratch, table
from river_lanol._forest import members
from river_lanol._forest.members import N_GROUPS, Members
from river_lanol._inputs.rows import POINT, Rows
from river_lanol._inputs.scales import TARGET

N_MEMBERS = 4 * N_GROUPS
_POOL_PRIOR_R = 0.03
_POOL_PRIOR_C = 0.01
_POOL_DRIFT_R = 1e-5
_POOL_DRIFT_C = 3e-6
_POOL_TAIL = 0.05
_POOL_MEMORY = 100.0
_P_NETS = 0.15
_P_LINE = 0.05
_P_MLP = 0.15
_P_SUM = 0.1
_P_NEAR = 0.05
_POOL_FLOOR = 0.05
_RECENT_PRIOR = 0.5


class Pool(Members):
    pool_noise = real()
    prior_mix = table(np.float64, N_GROUPS, 4)
    pool_weights = table(np.float64, 1, 1, N_GROUPS, 4)
    pool_covariance = table(np.float64, 1, N_MEMBERS, N_GROUPS, 4)
    pool_inputs = scratch(np.float64, N_GROUPS, 4)
    pool_gain = scratch(np.float64, N_GROUPS, 4)
    pooled = scratch(np.float64, "outputs")  # the standardised answer, or each probability
    disagreement = scratch(np.float64, 1)


@kernel
def begin_pool(s: Pool) -> None:
    s.pool_noise = 1.0
    s.prior_mix[members.SINGLES] = _P_LINE
    s.prior_mix[members.SINGLES, members.NETS] = _P_NETS
    s.prior_mix[members.SINGLES, members.PERCEPTRON] = _P_MLP
    s.prior_mix[members.SUMS], s.prior_mix[members.NEIGHBOURS] = _P_SUM, _P_NEAR
    mass = total(s.prior_mix[0] + s.prior_mix[1] + s.prior_mix[2])
    for group in range(N_GROUPS):
        s.prior_mix[group] *= 1.0 / mass
        s.pool_weights[0, 0, group] = 0.0
        for member in range(N_MEMBERS):
            s.pool_covariance[0, member, group] = 0.0
    for member in range(N_MEMBERS):
        prior = _POOL_PRIOR_C if s.is_classifier else _POOL_PRIOR_R
        s.pool_covariance[0, member, member >> 2, member & 3] = prior * (
            _RECENT_PRIOR if member >= 12 else 1.0
        )


@kernel
def advise_pool(s: Pool, rows: Rows, row: int) -> None:
    """Write the row's answers."""
    top = -math.inf
    for output in range(s.n_outputs):
        terms = s.prior_mix[0] * s.members[output, 0]
        for group in range(1, N_GROUPS):
            terms += s.prior_mix[group] * s.members[output, group]
        anchor = total(terms)
        for group in range(N_GROUPS):
            # Around the prior mix, a regressor's weights sum to 1.
            s.pool_inputs[group] = s.members[output, group] - (0.0 if s.is_classifier else anchor)
        s.pooled[output] = anchor + least_squares.fitted(
            s.pool_weights, 0, 0, s.pool_inputs, N_MEMBERS
        )
        top = max(top, s.pooled[output])
    if s.is_classifier:
        mass = 0.0
        for output in range(s.n_outputs):
            s.pooled[output] = math.exp(max(s.pooled[output] - top, -30.0))
            mass += s.pooled[output]
        for output in range(s.n_outputs):
            rows.answers[row, output] = s.pooled[output] = s.pooled[output] / mass
    else:
        rows.answers[row, POINT] = s.centre[TARGET] + s.spread[TARGET] * s.pooled[0]
        apart = abs(s.pool_inputs[0]) * s.prior_mix[0]
        for group in range(1, N_GROUPS):
            apart += abs(s.pool_inputs[group]) * s.prior_mix[group]
        s.disagreement[0] = total(apart) * s.spread[TARGET]


@kernel
def learn_pool(s: Pool, target: float, w: float) -> None:
    if s.is_classifier:
        # An extended Kalman step on the logit of the label against all other classes.
        label = int(target)
        if s.n_outputs < 2:
            return
        rest = 0.0
        for output in range(s.n_outputs):
            rest += s.pooled[output] if output != label else 0.0
        for group in range(N_GROUPS):
            s.pool_inputs[group] = s.members[label, group]
            for output in range(s.n_outputs):
                if output != label:
                    s.pool_inputs[group] -= s.members[output, group] * (s.pooled[output] / rest)
        noise = 1.0 / (rest * max(1.0 - rest, _POOL_FLOOR))
        error, drift, ceiling = rest * noise, _POOL_DRIFT_C, _POOL_PRIOR_C
    else:
        error, usual = target - s.pooled[0], s.pool_noise
        noise = (1.0 - _POOL_TAIL) * usual + _POOL_TAIL * error * error + 1e-12
        rate = min(w, 1.0) / min(s.now / 2.0 + 1.0, _POOL_MEMORY)
        s.pool_noise += (min(error * error, 25.0 * usual + 1e-10) - usual) * rate
        drift, ceiling = _POOL_DRIFT_R, _POOL_PRIOR_R
    step = least_squares.observe(
        s.pool_covariance, 0, s.pool_inputs, N_MEMBERS, noise / w, s.pool_gain
    )
    least_squares.correct(s.pool_weights, 0, 0, s.pool_gain, N_MEMBERS, step * error)
    least_squares.loosen(s.pool_covariance, 0, N_MEMBERS, drift * w, ceiling)
