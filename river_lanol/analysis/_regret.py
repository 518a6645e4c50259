"""How far a run of predictions fell behind what could have been chosen in hindsight."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from river_lanol._inputs import frames
from river_lanol._inputs.frames import Floats
from river_lanol._runtime.checks import read_target
from river_lanol._runtime.compiling import entry
from river_lanol._runtime.saving import public
from river_lanol.combiners._forecasts import PROBABILITIES, Allowed
from river_lanol.combiners._losses import LOG, PINBALL, Loss, judge, read_loss


@public("river_lanol.analysis")
@dataclass(frozen=True)
class Regret:
    """A comparison with fixed weights on the experts.

    Attributes
    ----------
    weights
        The comparator. The best single expert has weight 1.
    loss
        The total loss of the predictions.
    comparator_loss
        The total loss of the comparator.
    curve
        The regret up to and including each round.
    """

    weights: dict[Any, float]
    loss: float
    comparator_loss: float
    curve: Floats = field(repr=False, compare=False)

    @property
    def total(self) -> float:
        """The regret after the last round. It is negative if the predictions did better."""
        return self.loss - self.comparator_loss


@entry
def _judge_all(kind: int, level: float, forecasts: Any, y: Any, losses: Any, slopes: Any) -> None:
    for t in range(len(y)):
        losses[t], slopes[t] = judge(kind, level, forecasts[t], y[t])


def _losses_and_slopes(loss: Loss, forecasts: Floats, y: Floats) -> tuple[Floats, Floats]:
    losses, slopes = np.empty(len(y)), np.empty(len(y))
    _judge_all(loss.kind, loss.level, np.array(forecasts), y, losses, slopes)
    return loss.factor * losses, loss.factor * slopes


def _columns(forecasts: Any) -> dict[Any, Any]:
    frame = nw.from_native(forecasts, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return {column.name: frames.read_column(column) for column in frame.iter_columns()}
    if isinstance(forecasts, np.ndarray) and forecasts.ndim == 2:
        return dict(enumerate(map(list, forecasts.T)))
    rows: list[Any] = list(forecasts) if isinstance(forecasts, Iterable) else [None]
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("forecasts must be a frame, a 2-D array or a list of {expert: forecast}.")
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


class _Run:
    """Checked forecasts, targets and predictions."""

    def __init__(self, forecasts: Any, y: Any, predictions: Any, loss: Any) -> None:
        self.loss, columns = read_loss(loss), _columns(forecasts)
        allowed = PROBABILITIES if self.loss.kind == LOG else Allowed()
        self.names = list(columns)
        self.y = np.array(frames.read_each(read_target, frames.read_values(y)))
        self.predictions = np.array(
            allowed.read_column("(the mix)", frames.read_values(predictions))
        )
        lengths = {len(self.y), len(self.predictions), *map(len, columns.values())}
        if len(lengths) > 1 or not columns or not len(self.y):
            raise ValueError("forecasts, y and predictions need the same rounds, at least one.")
        if np.isnan(self.predictions).any():
            raise ValueError("A prediction is missing. Leave out the rounds without one.")
        if self.loss.kind == LOG and not np.isin(self.y, (0, 1)).all():
            raise ValueError("Under the log loss, y must be 0 or 1.")
        given = np.column_stack([allowed.read_column(*column) for column in columns.items()])
        self.forecasts = np.where(np.isnan(given), self.predictions[:, None], given)

    def losses(self, forecasts: Floats) -> Floats:
        return _losses_and_slopes(self.loss, forecasts, self.y)[0]

    def expert_losses(self) -> Floats:
        return np.array([self.losses(column).sum() for column in self.forecasts.T])

    def against(self, weights: Floats) -> Regret:
        ours, theirs = self.losses(self.predictions), self.losses(self.forecasts @ weights)
        named = dict(zip(self.names, weights.tolist()))
        return Regret(named, float(ours.sum()), float(theirs.sum()), np.cumsum(ours - theirs))


def regret_to_best_expert(forecasts: Any, y: Any, predictions: Any, loss: Any = None) -> Regret:
    """Compare predictions with the single expert that did best.

    While an expert sleeps it is taken to forecast the prediction itself, so only the rounds in
    which it was awake add to the regret.

    Parameters
    ----------
    forecasts
        A frame with a column for each expert, a 2-D array, or a list of `{expert: forecast}`.
    y
        The targets.
    predictions
        What was predicted in each round, before its target was known.
    loss
        A loss object, as for the combiners. The default is ½(ŷ−y)².

    Examples
    --------
    >>> from river_lanol import analysis
    >>> forecasts = [{"high": 2, "low": -1}] * 3
    >>> regret = analysis.regret_to_best_expert(forecasts, [0, 0, 0], [2, 1, 0])
    >>> regret.weights, regret.total, regret.curve
    ({'high': 0.0, 'low': 1.0}, 1.0, array([1.5, 1.5, 1. ]))
    """
    run = _Run(forecasts, y, predictions, loss)
    return run.against(1.0 * (np.arange(len(run.names)) == run.expert_losses().argmin()))


def regret_to_best_mix(forecasts: Any, y: Any, predictions: Any, loss: Any = None) -> Regret:
    """Compare predictions with the fixed convex mix of the experts that did best.

    The parameters, and the treatment of sleepers, are those of `regret_to_best_expert`.

    Examples
    --------
    >>> from river_lanol import analysis
    >>> forecasts = [{"high": 2, "low": -1}] * 3
    >>> regret = analysis.regret_to_best_mix(forecasts, [0, 0, 0], [2, 1, 0])
    >>> round(regret.weights["high"], 4), round(regret.total, 4)
    (0.3333, 2.5)
    """
    run = _Run(forecasts, y, predictions, loss)
    if run.loss.kind == LOG:
        weights = _likeliest_mix(run)
    else:
        # On the simplex, the mix's error is the mix of the errors. Columns of unit size keep
        # the solvers accurate at any scale, and beside an expert that is far out.
        errors = run.forecasts - run.y[:, None]
        sizes = np.abs(errors).max(axis=0)
        if not sizes.all():
            return run.against(1.0 * (np.arange(len(sizes)) == sizes.argmin()))
        errors, worth = errors / sizes, sizes.min() / sizes
        if run.loss.kind == PINBALL:
            weights = _least_pinball(errors, worth, run.loss.level) * worth
        else:
            weights = _least_squares(errors, worth) * worth
    return run.against(weights / weights.sum())


def _least_squares(errors: Floats, worth: Floats) -> Floats:
    """Return a multiple of the v ≥ 0 that minimises ‖errors v‖² under worth·v = 1."""
    from scipy.optimize import nnls

    # With the constraint as one more equation, the solution is only scaled.
    system = np.vstack([errors / np.sqrt(len(errors)), worth])
    target = np.append(np.zeros(len(errors)), 1.0)
    return np.asarray(nnls(system, target, maxiter=100 * len(worth))[0])


def _least_pinball(errors: Floats, worth: Floats, level: float) -> Floats:
    """Return the v ≥ 0 with worth·v = 1 whose errors have the least pinball loss."""
    from scipy.optimize import linprog

    # The dual has a constraint for each expert, not each round. Its multipliers are v.
    result = linprog(
        np.append(np.zeros(len(errors)), -1.0),
        A_ub=np.column_stack([-errors.T, worth]),
        b_ub=np.zeros(len(worth)),
        bounds=[(-level, 1 - level)] * len(errors) + [(None, None)],
    )
    if not result.success:
        raise RuntimeError(f"The search for the best mix failed: {result.message}")
    return np.asarray(np.maximum(-result.ineqlin.marginals, 0.0))


def _likeliest_mix(run: _Run) -> Floats:
    from scipy.optimize import minimize

    def mean_loss(weights: Floats) -> tuple[float, Floats]:
        losses, slopes = _losses_and_slopes(run.loss, run.forecasts @ weights, run.y)
        return float(losses.mean()), slopes @ run.forecasts / len(losses)

    n = len(run.names)
    result = minimize(
        mean_loss,
        np.full(n, 1 / n),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * n,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    return np.asarray(np.maximum(result.x, 0.0))
