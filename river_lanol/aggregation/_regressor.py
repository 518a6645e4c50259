"""A weighted ensemble of regressors."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from river import base

from river_lanol._inputs import frames
from river_lanol._runtime.chunks import Progress
from river_lanol._runtime.saving import public
from river_lanol.aggregation._ensemble import Aggregated, Row
from river_lanol.combiners import Combiner


@public("river_lanol")
class AggregatedRegressor(Aggregated, base.Regressor):
    """A mix of River regressors, weighted by how well each has predicted.

    A member that predicts None, NaN or infinity sleeps for that row. If all do, the prediction is
    the running mean of the target.

    Parameters
    ----------
    models
        Regressors or pipelines. They learn in place, and get each row as it came.
    combiner
        The rule that weighs them, `combiners.MLPoly()` by default. It serves as a recipe, and is
        not itself trained. Its `priors` name members by position.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing
    >>> import river_lanol as lanol
    >>> model = lanol.AggregatedRegressor(
    ...     [
    ...         preprocessing.StandardScaler() | linear_model.LinearRegression(intercept_lr=0.1),
    ...         preprocessing.StandardScaler() | linear_model.PARegressor(),
    ...     ]
    ... )
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE())
    MAE: 0.5...
    >>> max(model.weights, key=model.weights.get)
    0
    """

    _member_kind = base.Regressor

    def __init__(self, models: Iterable[base.Regressor], combiner: Combiner | None = None) -> None:
        super().__init__(models, combiner)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import linear_model, preprocessing

        learners = linear_model.LinearRegression(), linear_model.PARegressor()
        yield {"models": [preprocessing.StandardScaler() | learner for learner in learners]}

    @property
    def weights(self) -> dict[int, float]:
        """The weight of each member that has been awake, by position."""
        return dict(sorted(self._mix.weights.items()))

    def _ask(self, x: Row) -> dict[int, Any]:
        # One member that diverges must not stop the others.
        forecasts = enumerate(model.predict_one(x) for model in self)
        return {i: None if forecast in (np.inf, -np.inf) else forecast for i, forecast in forecasts}

    def _blend(self, advice: dict[int, Any]) -> float:
        return self._mix.predict_one(advice)

    def _judge(self, advice: dict[int, Any], y: float, w: float) -> None:
        self._mix.learn_one(advice, y, w)

    def learn_one(self, x: Row, y: Any, w: float = 1.0) -> None:
        """Weigh the members by their predictions for `x`, and then let them learn the row."""
        self._learn_row(x, self._mix._read_target(y), w)

    def predict_one(self, x: Row) -> float:
        """Return the mix of the members' predictions."""
        with self._lock:
            return self._blend(self._ask(x))

    def debug_one(self, x: Row, decimals: int = 5) -> str:
        """Return a table of each member's forecast, weight and part in the prediction."""
        with self._lock:
            return self._mix._tabulate(self._ask(x), decimals, self._label)

    def learn_many(self, X: Any, y: Any, w: Any = None, *, progress: Progress = None) -> None:
        """Learn from a frame row by row. A null reaches the members as an absent feature."""
        self.predict_learn_many(X, y, w, progress=progress)

    def predict_learn_many(
        self, X: Any, y: Any, w: Any = None, *, progress: Progress = None
    ) -> Any:
        """Do as `learn_many`, and return each row's prediction from before its target."""
        frame = frames.read_frame(X)
        targets = frames.read_targets(y, len(frame)).tolist()
        targets = frames.read_each(self._mix._read_target, targets)
        return frames.write_numbers(np.array(self._learn_rows(frame, targets, w, progress)), frame)

    def predict_many(self, X: Any) -> Any:
        """Return the prediction for each row of a frame."""
        frame = frames.read_frame(X)
        return frames.write_numbers(np.array(self._predict_rows(frame)), frame)
