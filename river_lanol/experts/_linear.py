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
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.tables import real
from river_lanol.experts._means import Means

_PRIOR = 1.0  # the variance of a standardised coefficient, around its parent's
_ERROR_MEMORY = 100.0
_USUAL, _PEAK = range(2)


class LocalFits(Means, Regressors):
    fit_drift = real()
    fits = per_ball(np.float64, 1, "linear_fours", 4)
    fit_covariance = per_ball(np.float64, "linear_columns", "linear_fours", 4)


@kernel
def advise_linear(s: LocalFits, n_awake: int) -> None:
    n, z = regressors.read_regressors(s), 0.0
    for level in range(n_awake):
        if level < s.path_length[0]:
            z = least_squares.fitted(s.fits, s.path[0, level], 0, s.regressors, n)
        s.advice[0, level, 0] = s.centre[TARGET] + s.spread[TARGET] * z


@kernel
def learn_linear(s: LocalFits, y: float, w: float) -> None:
    n, z = min(s.n_columns, s.linear_columns), standardised(s, TARGET, y)
    for level in range(s.path_length[0]):
        ball = s.path[0, level]
        if level >= s.path_kept[0]:
            s.means[ball, 0] = 1.0
            if level:
                s.means[ball, 0] = s.means[s.path[0, level - 1], 0]
            for four in range(len(s.regressors)):
                s.fits[ball, 0, four] = 0.0
                if level:
                    s.fits[ball, 0, four] = s.fits[s.path[0, level - 1], 0, four]
            for column in range(s.linear_columns):
                regressors.reset_variance(s, s.fit_covariance, ball, column, _PRIOR)
        error = z - least_squares.fitted(s.fits, ball, 0, s.regressors, n)
        if level:  # a small ball has seen too little to call an error wild, so the root judges
            limit = s.means[s.path[0, 0], 0, _PEAK]
            s.means[ball, 0, _PEAK] = max(s.means[ball, 0, _PEAK], min(abs(error), limit))
        error, peak = tamed(error, s.means[ball, 0, _PEAK] + 1e-5, s.tally[ball, MASS])
        usual, s.means[ball, 0, _PEAK] = s.means[ball, 0, _USUAL], peak
        noise = (usual + least_noise(peak)) / w
        step = least_squares.observe(s.fit_covariance, ball, s.regressors, n, noise, s.linear_gain)
        least_squares.correct(s.fits, ball, 0, s.linear_gain, n, step * error)
        least_squares.loosen(s.fit_covariance, ball, n, s.fit_drift * usual + 1e-14, _PRIOR)
        rate = w / (min(s.tally[ball, MASS], _ERROR_MEMORY + w) + w)
        s.means[ball, 0, _USUAL] += (error * error + 1e-12 - usual) * rate


@kernel
def reframe_linear(s: LocalFits) -> None:
    for ball in range(s.n_balls):
        regressors.follow_changes(s, s.fits, s.fit_covariance, ball, _PRIOR)
