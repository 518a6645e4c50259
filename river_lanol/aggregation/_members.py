"""What the ensembles of regressors, classifiers and forecasters share: members and a recipe."""

import copy
import inspect
import math
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from river import base

from river_lanol._runtime import checks
from river_lanol._runtime.locks import check_is_between_rows, new_lock
from river_lanol._runtime.mutating import Mutable
from river_lanol.combiners import MLPoly
from river_lanol.combiners._compiled import CompiledCombiner


def read_forecast(position: int, value: Any) -> float | None:
    """Return a member's forecast as a finite float, or None if it sleeps."""
    if checks.is_missing(value) or (isinstance(value, dict) and not value):
        return None
    if not isinstance(value, checks.NUMBER_TYPES):
        raise TypeError(f"models[{position}] predicted {checks.shown(value)}, which is no number.")
    return number if math.isfinite(number := checks.as_float(value)) else None


def floor_below(lowest: float) -> float:
    """Return the least answer, given the lowest target so far: 0, unless one was lower."""
    return -math.inf if lowest == math.inf else min(lowest, 0.0)


class Members(Mutable, base.Ensemble[Any]):
    """A checked list of River models, and the recipe of the combiner that weighs them."""

    _member_kind: ClassVar[type]

    def __init__(self, models: Iterable[Any], combiner: base.Regressor | None) -> None:
        kind = self._member_kind.__name__.lower()
        if not isinstance(models, list | tuple) and not inspect.isgenerator(models):
            raise TypeError(f"models must be a list of River {kind}s, not {checks.shown(models)}.")
        super().__init__(iter(models))
        for i, model in enumerate(self):
            if not isinstance(checks.last_step(model), self._member_kind):
                raise TypeError(f"models[{i}] is {checks.shown(model)}, not a River {kind}.")
        if len({id(model) for model in self}) < len(self):
            raise ValueError("One model is listed twice, so it would learn twice. Use clone().")
        if combiner is not None and not isinstance(checks.last_step(combiner), base.Regressor):
            raise TypeError(
                "combiner must be one of lanol.combiners or any River regressor, not "
                f"{checks.shown(combiner)}."
            )
        self.combiner = combiner
        if isinstance(recipe := self._recipe, CompiledCombiner):
            if odd := [name for name in recipe.priors or () if name not in range(len(self))]:
                raise ValueError(
                    f"The priors name {odd}, but members are named by position from 0."
                )
            recipe._roster.check_width(len(self))
        self._lock = new_lock()

    @property
    def _recipe(self) -> base.Regressor:
        return MLPoly() if self.combiner is None else self.combiner

    @property
    def _min_number_of_models(self) -> int:
        return 1

    def _untrained(self, new_params: dict[str, Any]) -> Self:
        # River would copy the members with all that they have learned.
        models = [model.clone() for model in new_params.get("models", self)]
        return super()._untrained(new_params | {"models": models})

    def copy(self) -> Self:
        """Return an independent copy, with all that it and its members have learned."""
        return copy.deepcopy(self)

    __copy__ = copy

    def __getstate__(self) -> dict[str, Any]:
        check_is_between_rows(self._lock)
        with self._lock:  # a copy, since pickle reads it after the lock is released
            return copy.deepcopy(super().__getstate__())
