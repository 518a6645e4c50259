"""Linear models on the columns, by Kalman filters that forget at different speeds."""

from collections.abc import Sequence

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import MemberState
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs import regressors
from river_lanol._inputs.regressors import Regressors
from river_lanol._math import least_squares
from river_lanol._math.outliers import least_noise
from river_lanol._math.scalars import followed_noise, turn_of
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import read_numbers
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import part, real, size, table
from river_lanol._runtime.saving import public
from river_lanol._timing.pace import pace

_SLOPE_VARIANCE = 0.5  # the prior's, of a standardised coefficient
_LOGIT_VARIANCE = 2.0
_FEW_COLUMNS = 5.0  # more share that variance, or the first logits would be wild
_LEVEL_DRIFT = 1e-3  # the intercept moves in all, so that a moving level spoils no slope
_LEAST_PACE = 0.01
# A step costs the square of the columns, so with more of them, settled models learn in turns.
_MANY_COLUMNS, _SETTLED_AGE = 16, 500


class LinearState(MemberState):
    row = part(Regressors)
    models = size()
    outputs = size()
    linear_fours = size()
    prior = real()
    drifts = table(np.float64, "models")
    noises = table(np.float64, "models")
    fits = table(np.float64, "models", "outputs", "linear_fours", 4)
    covariance = table(np.float64, "models", "linear_columns", "linear_fours", 4)

    @property
    def linear_columns(self) -> int:
        return 4 * int(self.linear_fours)


_open = opener(LinearState)


@kernel
def _begin(s: LinearState) -> None:
    if s.inputs.is_classifier:
        s.prior = _LOGIT_VARIANCE / (1.0 + s.inputs.n_columns / _FEW_COLUMNS)
    for model in range(s.models):
        s.noises[model] = 1.0
        for column in range(4 * s.linear_fours):
            regressors.reset_variance(s.row, s.covariance, model, column, s.prior)
            for output in range(s.outputs):
                s.fits[model, output, column >> 2, column & 3] = 0.0


@kernel
def _advise(s: LinearState) -> None:
    regressors.read_regressors(s.row, s.inputs)
    for output in range(s.inputs.n_outputs):
        for model in range(s.models):
            fitted = least_squares.fitted(s.fits, model, output, s.row.values, s.row.n)
            s.board.advice[output, s.first + model] = fitted


@kernel
def _learn(s: LinearState, model: int) -> None:
    """Take a Kalman step. Classes share one covariance."""
    board, inputs, row, w = s.board, s.inputs, s.row, s.board.w
    at = s.first + model if model or inputs.is_classifier else s.completion
    unit = error_unit = 1.0
    if inputs.is_classifier:
        curvature = 1e-6
        for output in range(inputs.n_outputs):
            size = abs(board.errors[output, at])
            curvature += size * max(1.0 - size, 0.1)
        noise = error_unit = inputs.n_outputs / (2.0 * curvature)
    else:
        unit = s.noises[model]
        noise = unit + least_noise(board.error_peak)
        s.noises[model] = followed_noise(unit, board.errors[0, at], w, float(s.age))
    step = least_squares.observe(s.covariance, model, row.values, row.n, noise / w, row.gain)
    for output in range(inputs.n_outputs):
        error = board.errors[output, at]
        if abs(error) > 1e-4 or not inputs.is_classifier:
            least_squares.correct(s.fits, model, output, row.gain, row.n, step * error_unit * error)
    forgets = pace(s.timing)
    drift = s.drifts[model] * (max(forgets * forgets, _LEAST_PACE) if model else 1.0)
    least_squares.loosen(s.covariance, model, row.n, drift * unit * w + 1e-14, s.prior)
    least_squares.loosen(s.covariance, model, 1, _LEVEL_DRIFT * forgets * unit * w, s.prior)


@stage
def run_linear(address: int, step: int, unused: int) -> None:
    s = _open(address)
    if step == steps.ADVISE:
        _advise(s)
    elif step == steps.LEARN or step == steps.REHEARSE:
        takes_turns = s.models > 1 and s.row.n > _MANY_COLUMNS and s.age > _SETTLED_AGE
        for model in range(s.models):
            if not takes_turns or model & 1 == turn_of(s.age, 2):
                _learn(s, model)
    elif step == steps.REFRAME:
        for model in range(s.models):
            noise = 1.0 if s.inputs.is_classifier else min(s.noises[model], s.board.error_peak**2.0)
            regressors.follow_changes(s.row, s.inputs, s.fits, s.covariance, model, s.prior, noise)
    elif step == steps.RESET:
        _begin(s)


@public("river_lanol.members")
class Linear(Member):
    """Least squares, or logistic regression, on the 63 most relevant numeric features.

    With a row z, its error e and the noise r, the gain is k = Pz / (z'Pz + r). The coefficients
    move by k · e, and their covariance P becomes P − kz'P plus the drift.

    Parameters
    ----------
    drifts
        One model for each: how far a coefficient may move in a row, as a variance in squared
        errors. In a regressor with `Additive`, the first is fitted jointly with the categories.
        Past 15 features, settled models learn in turns, each from every other row.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestRegressor(members=[lanol.members.Linear()], seed=1)
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE())
    MAE: 0.3...

    References
    ----------
    Kalman, A New Approach to Linear Filtering and Prediction Problems, 1960.
    """

    code = run_linear
    uses_errors = is_rehearsed = True

    def __init__(self, drifts: Sequence[float] = (1e-6, 1e-3)) -> None:
        self.drifts = read_numbers("drifts", drifts, 0.0, 1.0)

    def advice(self, task: Task) -> dict[str, float]:
        names = ["slow", "fast", *range(2, len(self.drifts))][: len(self.drifts)]
        return {f"Linear {name}": 0.05 if i else 0.01 for i, name in enumerate(names)}

    def new_state(self, task: Task) -> LinearState:
        prior = _LOGIT_VARIANCE if task.is_classifier else _SLOPE_VARIANCE
        s = LinearState(models=len(self.drifts), prior=prior)
        s.drifts[:] = self.drifts
        return s

    def sizes(self, shared: dict[str, int]) -> dict[str, int]:
        return {"linear_fours": shared["columns"] // 4}
