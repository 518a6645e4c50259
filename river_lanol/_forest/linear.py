"""Two global linear models on the columns: one that remembers and one that forgets."""

import numpy as np

from river_lanol._forest import members
from river_lanol._forest.members import SINGLES, SUMS, Members
from river_lanol._inputs import regressors
from river_lanol._inputs.regressors import Regressors
from river_lanol._math import least_squares
from river_lanol._math.outliers import least_noise
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.tables import table

_PRIOR = (0.5, 2.0)  # the variance of a standardised coefficient
_SLOW_DRIFT = 1e-6  # how much of that returns in a row
_FAST_DRIFT = 1e-3
_LEVEL_DRIFT = 1e-3  # the intercept moves in both, so that a moving level spoils no slope
_NOISE_MEMORY = 300.0  # rows


class Lines(Members, Regressors):
    lines = table(np.float64, 2, "outputs", "linear_fours", 4)
    line_covariance = table(np.float64, 2, "linear_columns", "linear_fours", 4)
    line_noise = table(np.float64, 2)


@kernel
def begin_lines(s: Lines) -> None:
    for model in range(2):
        s.line_noise[model] = 1.0
        for column in range(s.linear_columns):
            regressors.reset_variance(s, s.line_covariance, model, column, _PRIOR[s.is_classifier])
            s.lines[model, 0, column >> 2, column & 3] = 0.0


@kernel
def advise_lines(s: Lines) -> None:
    n = regressors.read_regressors(s)
    for output in range(s.n_outputs):
        for model in range(2):
            answer = least_squares.fitted(s.lines, model, output, s.regressors, n)
            s.members[output, SINGLES, members.SLOW_LINEAR + model] = answer


@kernel
def learn_lines(s: Lines, w: float) -> None:
    """Take a Kalman step, given the `errors`. Classes share one covariance."""
    n, prior = min(s.n_columns, s.linear_columns), _PRIOR[s.is_classifier]
    for model in range(2):
        # The slow one is fitted jointly with the sum that adds the categories to it.
        group, lane = (SINGLES, members.FAST_LINEAR) if model else (SUMS, members.WITHOUT_BALLS)
        drift, unit = _FAST_DRIFT if model else _SLOW_DRIFT, 1.0
        if s.is_classifier:
            curvature = 1e-6
            for output in range(s.n_outputs):
                size = abs(s.errors[output, group, lane])
                curvature += size * max(1.0 - size, 0.1)
            noise = error_unit = s.n_outputs / (2.0 * curvature)
        else:
            error, usual = s.errors[0, group, lane], s.line_noise[model]
            noise, error_unit = usual + least_noise(s.error_peak), 1.0
            rate = min(w, 1.0) / min(s.now + 2.0, _NOISE_MEMORY)
            s.line_noise[model] += (error * error + 1e-12 - usual) * rate
            unit = usual
        step = error_unit * least_squares.observe(
            s.line_covariance, model, s.regressors, n, noise / w, s.linear_gain
        )
        for output in range(s.n_outputs):
            error = s.errors[output, group, lane]
            if abs(error) > 1e-4 or not s.is_classifier:
                least_squares.correct(s.lines, model, output, s.linear_gain, n, step * error)
        least_squares.loosen(s.line_covariance, model, n, drift * unit * w + 1e-14, prior)
        least_squares.loosen(s.line_covariance, model, 1, _LEVEL_DRIFT * unit * w, prior)


@kernel
def reframe_lines(s: Lines) -> None:
    for model in range(2):
        regressors.follow_changes(s, s.lines, s.line_covariance, model, _PRIOR[s.is_classifier])
