"""What the two ensembles share: their members, the order of a round, batches and saving."""

import abc
import copy
import inspect
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from river import base

from river_lanol._inputs import frames
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress, learn_in_chunks
from river_lanol._runtime.locks import new_lock
from river_lanol._runtime.saving import Saved
from river_lanol.combiners import Combiner, MLPoly

Row = dict[Any, Any]


def _rows(frame: frames.Frame) -> list[Row]:
    rows = frame.iter_rows(named=True) if frame.columns else [{}] * len(frame)
    return [{k: value for k, value in row.items() if not checks.is_missing(value)} for row in rows]


class Aggregated(Saved, base.Ensemble[Any]):
    """Members that all learn every row, and a private copy of `combiner` that weighs them."""

    _member_kind: ClassVar[type]

    def __init__(self, models: Iterable[Any], combiner: Combiner | None) -> None:
        kind = self._member_kind.__name__.lower()
        if not isinstance(models, list | tuple) and not inspect.isgenerator(models):
            raise TypeError(f"models must be a list of River {kind}s, not {checks.shown(models)}.")
        super().__init__(iter(models))
        for i, model in enumerate(self):
            if not isinstance(checks.last_step(model), self._member_kind):
                raise TypeError(f"models[{i}] is {checks.shown(model)}, not a River {kind}.")
        if len({id(model) for model in self}) < len(self):
            raise ValueError("One model is listed twice, so it would learn twice. Use clone().")
        if combiner is not None and not isinstance(combiner, Combiner):
            raise TypeError(
                f"combiner must come from river_lanol.combiners, not {checks.shown(combiner)}."
            )
        self.combiner = combiner
        recipe = MLPoly() if combiner is None else combiner
        if odd := [name for name in recipe.priors or () if name not in range(len(self))]:
            raise ValueError(f"The priors name {odd}, but members are named by position from 0.")
        self._mix = self._own_copy(recipe)
        self._mix._roster.check_width(len(self))
        self._lock = new_lock()

    @property
    def _min_number_of_models(self) -> int:
        return 1

    def _own_copy(self, recipe: Combiner) -> Combiner:
        return recipe.clone()

    @abc.abstractmethod
    def _ask(self, x: Row) -> Any:
        """Return the members' advice."""

    @abc.abstractmethod
    def _blend(self, advice: Any) -> Any:
        """Return the prediction that the advice gives."""

    @abc.abstractmethod
    def _judge(self, advice: Any, y: Any, w: float) -> None:
        """Let the combiner learn from the advice."""

    def _check_members_take(self, w: float) -> None:
        for i, model in enumerate(self if w not in (0.0, 1.0) else ()):
            if not checks.takes_weight(model):
                raise ValueError(
                    f"The weight w is {w}, but models[{i}] ({model}) takes no weights. Give 0 or "
                    "1, or replace that member."
                )

    def _teach(self, x: Row, advice: Any, y: Any, w: float) -> None:
        if w > 0:
            self._judge(advice, y, w)
            weight = {} if w == 1 else {"w": w}
            for model in self:
                model.learn_one(x, y, **weight)

    def _learn_row(self, x: Row, y: Any, w: Any) -> None:
        weight = checks.read_weight(w)
        self._check_members_take(weight)
        with self._lock:
            self._teach(x, self._ask(x), y, weight)

    def _predict_rows(self, frame: frames.Frame) -> list[Any]:
        with self._lock:
            return [self._blend(self._ask(x)) for x in _rows(frame)]

    def _learn_rows(
        self, frame: frames.Frame, targets: list[Any], w: Any, progress: Progress
    ) -> list[Any]:
        """Learn checked targets, and return each row's prediction from before its own."""
        rows, weights = _rows(frame), frames.read_weights(w, len(frame)).tolist()
        self._check_members_take(next((w for w in weights if w not in (0.0, 1.0)), 1.0))
        predictions: list[Any] = []

        def learn_from(start: int) -> int:
            for i in range(start, min(start + 100, len(rows))):
                try:
                    with self._lock:
                        advice = self._ask(rows[i])
                        predictions.append(self._blend(advice))
                        self._teach(rows[i], advice, targets[i], weights[i])
                except Exception as error:
                    error.add_note(f"Row {i} of the batch failed. Those before it were learned.")
                    raise
            return len(predictions)

        learn_in_chunks(learn_from, len(rows), progress)
        return predictions

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return an ensemble with the same parameters and untrained members."""
        params = dict(new_params or {})
        if include_attributes:
            twin = super().clone(params)
            twin._load(copy.deepcopy(self._save()))
            return twin
        # River would copy the members with all that they have learned.
        params["models"] = [model.clone() for model in params.get("models", self)]
        return super().clone(params)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:  # a copy, since pickle reads it after the lock is released
            return copy.deepcopy(super().__getstate__())

    def _save(self) -> Any:
        return {"combiner": self._mix}

    def _load(self, learned: Any) -> None:
        if not isinstance(learned["combiner"], Combiner):
            raise ValueError("its combiner is missing")
        self._mix = learned["combiner"]

    def _label(self, i: int) -> str:
        return f"{i}: {self[i]}"
