"""The default forest as a forecaster."""

import copy
import math
from collections.abc import Sequence
from typing import Any

from river.time_series.base import Forecaster

from river_lanol._learners.forest import NetForestRegressor
from river_lanol._runtime import checks
from river_lanol._runtime.locks import check_is_between_rows, new_lock
from river_lanol._runtime.mutating import Mutable
from river_lanol._runtime.saving import public
from river_lanol.time_series._past import Past
from river_lanol.time_series._requests import Row, read_features, read_request

_LONGEST_PERIOD = 100_000


def _band(step: int) -> int:
    """Return which forest forecasts a step. Theirs are 1, 2, 3 to 4, 5 to 8, and so on."""
    return (step - 1).bit_length()


def _practised_step(band: int, t: int) -> int:
    """Return the one step of its band from which a forest learns value `t`."""
    width = max((1 << band) // 2, 1)
    # A hash, since a cycle would tie each step to one place in the season.
    return (1 << band) - (t * 2654435761 >> 16) % width


@public("river_lanol.time_series")
class NetForestForecaster(Mutable, Forecaster):
    """Forecasts each step directly, with forests over the series' own past and any features.

    One forest serves step 1, one step 2, one steps 3 and 4, one 5 to 8, and so on. Each is grown
    from the remembered past when its steps are first asked for. While no value has been negative,
    neither is any forecast.

    Parameters
    ----------
    period
        The number of steps in the shortest season, such as 24 for hourly values. The last seven
        seasons are used, so a daily period also finds a weekly pattern.
    regressor
        The recipe for each forest, `NetForestRegressor()` by default. It is not itself trained.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.time_series.NetForestForecaster(period=4)
    >>> for y in [10, 20, 40, 30] * 100:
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
        self.period, self.regressor = period, regressor
        self._past = Past(int(period or 1))
        self._forests = [self._new_forest()]  # by band
        self._lowest = math.inf
        self._lock = new_lock()

    def _new_forest(self) -> NetForestRegressor:
        return NetForestRegressor() if self.regressor is None else self.regressor.clone()

    def _teach(self, forest: NetForestRegressor, band: int, t: int, y: float, x: Row) -> None:
        step = _practised_step(band, t)
        if t - step >= self._past.first:
            row, level = self._past.describe(t - step, step, x)
            forest.learn_one(row, y - level)
        else:
            forest.learn_one(x, y, w=0.0)  # which only checks the features

    def _forest_for(self, step: int) -> NetForestRegressor:
        while (band := len(self._forests)) <= _band(step):
            forest = self._new_forest()
            for t, (y, x) in enumerate(zip(self._past.ys, self._past.xs), self._past.first):
                self._teach(forest, band, t, y, x)
            self._forests.append(forest)
        return self._forests[_band(step)]

    def learn_one(self, y: float, x: Row | None = None) -> None:
        """Learn the next value of the series, with its exogenous features."""
        y, features = checks.read_target(y), read_features(x)
        with self._lock:
            for band, forest in enumerate(self._forests):
                self._teach(forest, band, self._past.end, y, features)
            self._past.append(y, features)
            self._lowest = min(self._lowest, y)

    def forecast(self, horizon: int, xs: Sequence[Row | None] | None = None) -> list[float]:
        """Forecast the next `horizon` values. `xs` holds the exogenous features of each."""
        rows, forecasts = read_request(horizon, xs), []
        with self._lock:
            if not self._past.ys:
                return [0.0] * horizon
            for step, x in enumerate(rows, 1):
                row, level = self._past.describe(self._past.end - 1, step, x)
                forecasts.append(level + self._forest_for(step).predict_one(row))
            return [max(y, 0.0) for y in forecasts] if self._lowest >= 0 else forecasts

    def __getstate__(self) -> dict[str, Any]:
        check_is_between_rows(self._lock)
        with self._lock:  # a copy, since pickle reads it after the lock is released
            return copy.deepcopy(super().__getstate__())

    def _save(self) -> Any:
        return {"forests": self._forests, "past": vars(self._past), "lowest": self._lowest}

    def _load(self, learned: Any) -> None:
        self._forests, self._lowest = list(learned["forests"]), learned["lowest"]
        vars(self._past).update({name: learned["past"][name] for name in vars(self._past)})
