"""Any River regressor in the place of a combiner, for an ensemble that keeps its own notes."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from river_lanol._runtime import checks
from river_lanol.combiners._base import Combiner
from river_lanol.combiners._compiled import CompiledCombiner, runs_compiled


class Hosted(Combiner):
    """The regressor gets those awake. If it has no finite answer, their plain average stands in."""

    def __init__(self, regressor: Any, mean: float = 0.0, mass: float = 0.0) -> None:
        self.regressor, self._mean, self.mass = regressor, mean, mass

    @property
    def weights(self) -> dict[Any, float]:
        return dict(getattr(checks.last_step(self.regressor), "weights", {}))

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        if not (awake := self._allowed.awake(x)):
            return self._mean
        with contextlib.suppress(ArithmeticError):
            answer = self.regressor.predict_one(dict(awake))
            if not checks.is_missing(answer) and math.isfinite(answer):
                return float(answer)
        return sum(forecast / len(awake) for forecast in awake.values())

    def learn_one(self, x: Mapping[Any, Any], y: float, w: float = 1.0) -> None:
        self.mass += w
        self._mean += (y - self._mean) * (w / self.mass)
        if awake := self._allowed.awake(x):
            with contextlib.suppress(ArithmeticError):
                self.regressor.learn_one(awake, y, **({} if w == 1.0 else {"w": w}))

    def _read_target(self, y: Any) -> float:
        return checks.read_target(y)

    def _issue(self, x: Mapping[Any, Any]) -> list[float]:
        return [self.predict_one(x)]

    def _judge(
        self, x: Mapping[Any, Any], y: float, w: float, issued: Sequence[float] | None, delay: int
    ) -> None:
        self.learn_one(x, y, w)


Mix = CompiledCombiner | Hosted


def as_mix(regressor: Any) -> Mix:
    return regressor if runs_compiled(regressor) else Hosted(regressor)


def save_mix(mix: Mix) -> Any:
    return (mix.regressor, mix._mean, mix.mass) if isinstance(mix, Hosted) else mix


def load_mix(saved: Any) -> Mix:
    if not isinstance(saved, tuple | Combiner):
        raise ValueError("its combiner is missing")
    return Hosted(*saved) if isinstance(saved, tuple) else as_mix(saved)
