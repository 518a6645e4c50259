"""A mix of forecasters, with weights for each step of the horizon."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from river.time_series.base import Forecaster

from river_lanol._runtime import checks
from river_lanol._runtime.saving import public
from river_lanol.aggregation._members import Members, read_forecast
from river_lanol.combiners import Combiner
from river_lanol.time_series._requests import LONGEST_HORIZON, Row, read_features, read_request

Advice = dict[int, float | None]


@public("river_lanol.time_series")
class AggregatedForecaster(Members, Forecaster):
    """A mix of River forecasters, weighted separately for each step of the horizon.

    Each forecast is kept until its value comes, and then judges the members for that step. A member
    that is not ready, or gives None, NaN or infinity, sleeps. If all do, the forecast is the last
    value. While no value has been negative, neither is any forecast.

    Parameters
    ----------
    models
        Forecasters, or pipelines that end in one. They learn in place.
    combiner
        The rule that weighs them, `combiners.MLPoly()` by default. Each step gets its own copy.
    horizon
        The steps that the model forecasts for itself after each value, if nobody else has asked,
        so that history teaches the weights too. It does so only for values that come without `x`.

    Examples
    --------
    >>> from river import datasets, time_series
    >>> import river_lanol as lanol
    >>> model = lanol.time_series.AggregatedForecaster(
    ...     [
    ...         time_series.HoltWinters(0.9),
    ...         time_series.HoltWinters(0.3, 0.1, 0.6, seasonality=12, multiplicative=True),
    ...     ],
    ...     horizon=6,
    ... )
    >>> for _, y in datasets.AirlinePassengers():
    ...     model.learn_one(y)
    >>> model.weights[6][1] > 0.9
    True
    """

    _member_kind = Forecaster

    def __init__(
        self, models: Iterable[Any], combiner: Combiner | None = None, horizon: int = 0
    ) -> None:
        checks.check_integer("horizon", horizon, 0, LONGEST_HORIZON)
        self.horizon = horizon
        super().__init__(models, combiner)
        self._mixes: list[Combiner] = []  # by step
        self._issued: dict[int, list[Advice]] = {}  # by the number of values learned at the time
        self._n_learned = 0
        self._last, self._lowest = 0.0, math.inf

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river.time_series import HoltWinters

        yield {"models": [HoltWinters(0.1), HoltWinters(0.9)]}

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"horizon"}

    @property
    def weights(self) -> dict[int, dict[int, float]]:
        """For each step ahead, from 1, the weights of the members by position."""
        with self._lock:
            return {h: dict(sorted(mix.weights.items())) for h, mix in enumerate(self._mixes, 1)}

    def _ask(self, horizon: int, xs: list[Row] | None) -> list[Advice]:
        advice: list[Advice] = [{} for _ in range(horizon)]
        for i, model in enumerate(self):
            # River's forecasters raise IndexError until they have seen a whole season.
            with contextlib.suppress(IndexError, OverflowError):
                for step, forecast in zip(advice, model.forecast(horizon=horizon, xs=xs)):
                    step[i] = read_forecast(i, forecast)
        issued = self._issued.setdefault(self._n_learned, [])
        issued += advice[len(issued) :]  # the first forecast of a step is the one that counts
        return advice

    def learn_one(self, y: float, x: Row | None = None) -> None:
        """Judge every forecast of this value, and then let the members learn it."""
        y, features = checks.read_target(y), read_features(x)
        with self._lock:
            if self.horizon and not features and self._n_learned not in self._issued:
                self._ask(self.horizon, None)
            for origin, advice in list(self._issued.items()):
                step = self._n_learned - origin
                if step < len(advice):
                    self._mixes += [self._recipe.clone() for _ in range(len(self._mixes), step + 1)]
                    self._mixes[step].learn_one(advice[step], y)
                if step + 1 >= len(advice):
                    del self._issued[origin]
            self._n_learned += 1
            self._last, self._lowest = y, min(self._lowest, y)
            for model in self:
                with contextlib.suppress(OverflowError):
                    model.learn_one(y=y, x=features)

    def forecast(self, horizon: int, xs: Sequence[Row | None] | None = None) -> list[float]:
        """Forecast the next `horizon` values. `xs` holds the exogenous features of each."""
        rows = read_request(horizon, xs)
        with self._lock:
            floor = 0.0 if 0 <= self._lowest < math.inf else -math.inf
            # A step that has not been judged yet borrows the weights of the farthest that has.
            mixes = self._mixes or [self._recipe.clone()]
            return [
                max(mixes[min(step, len(mixes) - 1)].predict_one(advice), floor)
                if any(forecast is not None for forecast in advice.values())
                else self._last
                for step, advice in enumerate(self._ask(horizon, None if xs is None else rows))
            ]

    def _save(self) -> Any:
        progress = self._n_learned, self._last, self._lowest
        return {"combiners": self._mixes, "issued": self._issued, "progress": progress}

    def _load(self, learned: Any) -> None:
        self._mixes, self._issued = list(learned["combiners"]), dict(learned["issued"])
        self._n_learned, self._last, self._lowest = learned["progress"]
