"""Two global linear models on the columns: one that remembers and one that forgets."""

import numpy as np

from river_lanol._core import least_squares
from river_lanol._core.compiling import kernel
from river_lanol._core.tables import table
from river_lanol._forest.members import SINGLES, SLOW_LINEAR, Members
from river_lanol._inputs import regressors
from river_lanol._inputs.regressors import Regressors

_PRIOR_R = 0.3
_PRIOR_C = 2.0
_SLOW_LINEAR_DRIFT = 1e-6
_FAST_LINEAR_DRIFT_R = 1e-3
_FAST_LINEAR_DRIFT_C = 2e-3
_LINEAR_CURVE = 1.0
_LINEAR_NOISE_MEMORY = 200.0


class Lines(Members, Regressors):
    lines = table(np.float64, 2, "outputs", "linear_fours", 4)
    line_covariance = table(np.float64, 2, "linear_columns", "linear_fours", 4)
    line_noise = table(np.float64, 2)


@kernel
def _prior(s: Lines) -> float:
    return _PRIOR_C if s.is_classifier else _PRIOR_R


@kernel
def begin_lines(s: Lines) -> None:
    for model in range(2):
        s.line_noise[model] = 1.0
        for column in range(s.linear_columns):
            regressors.reset_variance(s, s.line_covariance, model, column, _prior(s))
            s.lines[model, 0, column >> 2, column & 3] = 0.0


@kernel
def advise_lines(s: Lines) -> None:
    n = regressors.read_regressors(s)
    for output in range(s.n_outputs):
        for model in range(2):
            answer = least_squares.fitted(s.lines, model, output, s.regressors, n)
            s.members[output, SINGLES, SLOW_LINEAR + model] = answer


@kernel
def learn_lines(s: Lines, w: float) -> None:
    """Take a Kalman step, given the group's `errors`. Classes share one covariance."""
    n = min(s.n_columns, s.linear_columns)
    for model in range(2):
        lane = SLOW_LINEAR + model
        if s.is_classifier:
            curvature = 1e-6
            for output in range(s.n_outputs):
                size = abs(s.errors[output, SINGLES, lane])
                curvature += size * max(1.0 - size, 0.1)
            noise = s.n_outputs / (curvature * 2.0 * _LINEAR_CURVE)
            error_unit, drift = noise, _FAST_LINEAR_DRIFT_C if model else _SLOW_LINEAR_DRIFT
        else:
            squared, usual = s.errors[0, SINGLES, lane] ** 2, s.line_noise[model]
            noise = 0.9 * usual + 0.1 * squared + 1e-10
            rate = min(w, 1.0) / min(s.now + 2.0, _LINEAR_NOISE_MEMORY)
            s.line_noise[model] += (min(squared, 25.0 * usual + 1e-8) - usual) * rate
            error_unit, drift = 1.0, usual * (_FAST_LINEAR_DRIFT_R if model else _SLOW_LINEAR_DRIFT)
        step = error_unit * least_squares.observe(
            s.line_covariance, model, s.regressors, n, noise / w, s.linear_gain
        )
        for output in range(s.n_outputs):
            error = s.errors[output, SINGLES, lane]
            least_squares.correct(s.lines, model, output, s.linear_gain, n, step * error)
        least_squares.loosen(s.line_covariance, model, n, drift * w + 1e-14, _prior(s))


@kernel
def reframe_lines(s: Lines) -> None:
    for model in range(2):
        regressors.follow_changes(s, s.lines, s.line_covariance, model, _prior(s))
