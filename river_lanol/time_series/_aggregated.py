"""A mix of forecasters, with weights for each step of the horizon."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from river import base
from river.time_series.base import Forecaster

from river_lanol._runtime import checks
from river_lanol._runtime.saving import public
from river_lanol._upgrade import labels as upgrade
from river_lanol.aggregation._members import Members, floor_below, read_forecast
from river_lanol.combiners._hosted import Mix, as_mix, load_mix, save_mix
from river_lanol.time_series._requests import LONGEST_HORIZON, Row, read_features, read_request

Advice = dict[int, float | None]
Said = tuple[Advice, list[float] | None]  # about one step, and the combiner's mixes of it


@public("river_lanol.time_series")
class AggregatedForecaster(Members, Forecaster):
    """A mix of River forecasters, weighted separately for each step of the horizon.

    Each forecast is kept until its value comes, and then judges the members for that step. A member
    that is not ready, fails on arithmetic, or gives None, NaN or infinity, sleeps. If all do, the
    forecast is the last value. No forecast is below both 0 and the lowest value so far.

    Parameters
    ----------
    models
        Forecasters, or pipelines that end in one. They learn in place.
    combiner
        The rule that weighs them, `combiners.MLPoly()` by default, or any River regressor over
        `{position: forecast}`. Each step gets its own copy.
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
        self, models: Iterable[Any], combiner: base.Regressor | None = None, horizon: int = 0
    ) -> None:
        checks.check_integer("horizon", horizon, 0, LONGEST_HORIZON)
        self.horizon = horizon
        super().__init__(models, combiner)
        self._mixes: list[Mix] = []  # by step
        self._issued: dict[int, list[Said]] = {}  # by the number of values learned at the time
        self._failed: list[int] = []  # the members that could not learn the last value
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

    def _ask(self, horizon: int, xs: list[Row] | None) -> list[float]:
        advice: list[Advice] = [{} for _ in range(horizon)]
        for i, model in enumerate(self):
            if i not in self._failed:
                # River's forecasters raise IndexError until they have seen a whole season.
                with contextlib.suppress(IndexError, ArithmeticError):
                    for step, forecast in zip(advice, model.forecast(horizon=horizon, xs=xs)):
                        step[i] = read_forecast(i, forecast)
        # A step that has not been judged yet borrows the weights of the farthest that has.
        mixes, floor = self._mixes or [as_mix(self._recipe.clone())], floor_below(self._lowest)
        said = [(x, mixes[min(step, len(mixes) - 1)]._issue(x)) for step, x in enumerate(advice)]
        issued = self._issued.setdefault(self._n_learned, [])
        issued += said[len(issued) :]  # the first forecast of a step is the one that counts
        return [
            self._last if all(each is None for each in x.values()) else max(mix[0], floor)
            for x, mix in said
        ]

    def learn_one(self, y: float, x: Row | None = None) -> None:
        """Judge every forecast of this value, and then let the members learn it."""
        y, features = checks.read_target(y), read_features(x)
        with self._lock:
            if self.horizon and not features and self._n_learned not in self._issued:
                self._ask(self.horizon, None)
            for origin, said in list(self._issued.items()):
                step = self._n_learned - origin
                if step < len(said):
                    while len(self._mixes) <= step:
                        self._mixes.append(as_mix(self._recipe.clone()))
                    advice, mixes = said[step]
                    self._mixes[step]._judge(advice, y, 1.0, mixes, step)
                if step + 1 >= len(said):
                    del self._issued[origin]
            self._n_learned += 1
            self._last, self._lowest = y, min(self._lowest, y)
            self._failed = []
            for i, model in enumerate(self):
                try:
                    model.learn_one(y=y, x=features)
                except ArithmeticError:
                    self._failed.append(i)

    def forecast(self, horizon: int, xs: Sequence[Row | None] | None = None) -> list[float]:
        """Forecast the next `horizon` values. `xs` holds the exogenous features of each."""
        rows = read_request(horizon, xs)
        with self._lock:
            return self._ask(horizon, None if xs is None else rows)

    def _save(self) -> Any:
        progress = self._n_learned, self._last, self._lowest
        mixes = list(map(save_mix, self._mixes))
        return {
            "combiners": mixes,
            "said": self._issued,
            "failed": self._failed,
            "progress": progress,
        }

    def _load(self, learned: Any) -> None:
        learned = upgrade.forecaster(learned)
        self._mixes, self._issued = list(map(load_mix, learned["combiners"])), dict(learned["said"])
        self._failed = list(learned["failed"])
        self._n_learned, self._last, self._lowest = learned["progress"]
