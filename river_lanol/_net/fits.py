"""The rule of `Linear`: least squares in each ball, starting from its parent's fit.

A ball's `means` hold its recent squared error and its largest error, in the target's frame.
"""

import numpy as np

from river_lanol._inputs import regressors
from river_lanol._inputs.regressors import Regressors
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._math import least_squares
from river_lanol._math.outliers import least_noise, tamed
from river_lanol._net.balls import MASS, per_ball
from river_lanol._net.means import Means
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import part, real, size

_PRIOR = 1.0  # the variance of a standardised coefficient, around its parent's
_ERROR_MEMORY = 100.0
_USUAL, _PEAK = range(2)


class LocalFits(Means):
    regressors = part(Regressors)
    linear_fours = size()
    fit_drift = real()
    fits = per_ball(np.float64, 1, "linear_fours", 4)
    fit_covariance = per_ball(np.float64, "linear_columns", "linear_fours", 4)

    @property
    def linear_columns(self) -> int:
        return 4 * int(self.linear_fours)


@kernel
def advise_fits(s: LocalFits, net: int, n_awake: int) -> None:
    row, z = s.regressors, 0.0
    regressors.read_regressors(row, s.inputs)
    for level in range(n_awake):
        if level < s.path_length[net]:
            z = least_squares.fitted(s.fits, s.path[net, level], 0, row.values, row.n)
        s.advice[net, level, 0] = s.inputs.centre[TARGET] + s.inputs.spread[TARGET] * z


@kernel
def _inherit(s: LocalFits, ball: int, parent: int) -> None:
    s.means[ball, 0] = 1.0
    if parent >= 0:
        s.means[ball, 0] = s.means[parent, 0]
    for four in range(s.linear_fours):
        s.fits[ball, 0, four] = 0.0
        if parent >= 0:
            s.fits[ball, 0, four] = s.fits[parent, 0, four]
    for column in range(4 * s.linear_fours):
        regressors.reset_variance(s.regressors, s.fit_covariance, ball, column, _PRIOR)


@kernel
def learn_fits(s: LocalFits, net: int, y: float, w: float) -> None:
    row, z = s.regressors, standardised(s.inputs, TARGET, y)
    for level in range(s.path_length[net]):
        ball, parent = s.path[net, level], s.path[net, level - 1] if level else -1
        error = z - least_squares.fitted(s.fits, ball, 0, row.values, row.n)
        if level >= s.path_kept[net] or not abs(error) < 1e5:
            _inherit(s, ball, parent)
            error = z - least_squares.fitted(s.fits, ball, 0, row.values, row.n)
        if level:  # a small ball has seen too little to call an error wild, so the root judges
            limit = s.means[s.path[net, 0], 0, _PEAK]
            s.means[ball, 0, _PEAK] = max(s.means[ball, 0, _PEAK], min(abs(error), limit))
        error, peak = tamed(error, s.means[ball, 0, _PEAK] + 1e-5, s.tally[ball, MASS])
        usual, s.means[ball, 0, _PEAK] = s.means[ball, 0, _USUAL], peak
        noise = (usual + least_noise(peak)) / w
        step = least_squares.observe(s.fit_covariance, ball, row.values, row.n, noise, row.gain)
        least_squares.correct(s.fits, ball, 0, row.gain, row.n, step * error)
        least_squares.loosen(s.fit_covariance, ball, row.n, s.fit_drift * usual + 1e-14, _PRIOR)
        rate = w / (min(s.tally[ball, MASS], _ERROR_MEMORY + w) + w)
        s.means[ball, 0, _USUAL] += (error * error + 1e-12 - usual) * rate


@kernel
def reframe_fits(s: LocalFits) -> None:
    for ball in range(s.n_balls):
        regressors.follow_changes(s.regressors, s.inputs, s.fits, s.fit_covariance, ball, _PRIOR)
