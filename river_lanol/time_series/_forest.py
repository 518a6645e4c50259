"""The default forest as a forecaster."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any

from river.time_series.base import Forecaster

from river_lanol import members
from river_lanol._learners.forest import N_NETS, NetForestRegressor
from river_lanol._runtime import checks
from river_lanol._runtime.locks import check_is_between_rows, new_lock
from river_lanol._runtime.mutating import Mutable
from river_lanol._runtime.saving import public
from river_lanol.time_series._requests import Row, read_features, read_request

_LONGEST_PERIOD = 100_000
_STEP, _PLACE, _SINE, _COSINE = (("series", name) for name in ("step", "place", "sine", "cosine"))


@public("river_lanol.time_series")
class NetForestForecaster(Mutable, Forecaster):
    """Forecasts one series with a `NetForestRegressor`, whose rows are the series' steps.

    Parameters
    ----------
    period
        The number of steps in the shortest season, such as 24 for hourly values. A multiple of 24
        is taken for a day, and has a weekly season too.
    regressor
        The recipe for the forest, `NetForestRegressor()` by default. It is not itself trained.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.time_series.NetForestForecaster(period=4)
    >>> for y in [10, 20, 40, 30] * 50:
    ...     model.learn_one(y)
    >>> [round(y) for y in model.forecast(horizon=4)]
    [10, 20, 40, 30]
    """

    def __init__(
        self, period: int | None = None, regressor: NetForestRegressor | None = None
    ) -> None:
        if period is not None:
            checks.check_integer("period", period, 1, _LONGEST_PERIOD)
        if regressor is not None and not isinstance(regressor, NetForestRegressor):
            raise TypeError(
                f"regressor must be a NetForestRegressor, not {checks.shown(regressor)}."
            )
        self.period, self.regressor, length = period, regressor, int(period or 1)
        self._seasons = [length, 7 * length][: (length > 1) + (length % 24 == 0)]
        recipe = NetForestRegressor() if regressor is None else regressor.clone()
        listed = recipe.members or members.default(recipe.n_nets)
        own = members.Series(key=[], time=_STEP, seasons=self._seasons)
        others = [each for each in listed if not isinstance(each, members.Series)]
        changed: Row = {"members": [*others, own], "n_nets": N_NETS, "series": None}
        self._forest = NetForestRegressor(**recipe._arguments() | changed)
        self._n_steps, self._lock = 0, new_lock()

    def _row(self, step: int, x: Row) -> Row:
        row = x | {_STEP: step}
        if self._seasons:
            angle = math.tau * (step % self._seasons[0]) / self._seasons[0]
            row[_PLACE] = step % self._seasons[-1]
            row[_SINE], row[_COSINE] = math.sin(angle), math.cos(angle)
        return row

    def _rows_ahead(self, horizon: int, xs: Sequence[Row | None] | None) -> list[Row]:
        return [self._row(*each) for each in enumerate(read_request(horizon, xs), self._n_steps)]

    def learn_one(self, y: float | None, x: Row | None = None) -> None:
        """Learn the next value, with its exogenous features. None or NaN is a missing value."""
        features = read_features(x)
        with self._lock:
            if not checks.is_missing(y):
                self._forest.learn_one(self._row(self._n_steps, features), y)
            self._n_steps += 1

    def forecast(
        self, horizon: int, xs: Sequence[Row | None] | None = None, with_interval: Any = False
    ) -> list[Any]:
        """Forecast the next `horizon` values. `xs` holds the exogenous features of each.

        `with_interval` gives a `conf.Interval` for each, at the regressor's `confidence_level`.
        """
        with self._lock:
            rows = self._rows_ahead(horizon, xs)
            return [self._forest.predict_one(row, with_interval) for row in rows]

    def forecast_quantiles(
        self, horizon: int, levels: Iterable[float], xs: Sequence[Row | None] | None = None
    ) -> list[dict[float, float]]:
        """Return `{level: value}` for each of the next `horizon` values."""
        levels = list(levels) if isinstance(levels, Iterable) else levels
        with self._lock:
            rows = self._rows_ahead(horizon, xs)
            return [self._forest.predict_quantiles_one(row, levels) for row in rows]

    def __getstate__(self) -> dict[str, Any]:
        check_is_between_rows(self._lock)
        with self._lock:  # a copy, since pickle reads it after the lock is released
            return copy.deepcopy(super().__getstate__())

    def _save(self) -> Any:
        return {"forest": self._forest, "n_steps": self._n_steps}

    def _load(self, learned: Any) -> None:
        if past := learned.get("past"):  # before format 5, each forest was grown from these
            self._n_steps = past["first"]
            for y, x in zip(past["ys"], past["xs"]):
                self.learn_one(y, x)
        else:
            self._forest, self._n_steps = learned["forest"], learned["n_steps"]
