"""One row through its key's model. Nothing here knows of Spark."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from river_lanol._runtime import checks


class Event(NamedTuple):
    """A row. Its features leave out what is null, and a label of None means predict only."""

    x: dict[str, Any]
    y: Any
    learn_only: bool = False


class Outcome(NamedTuple):
    prediction: Any = None
    probabilities: dict[Any, float] | None = None
    error: str | None = None
    lower: float | None = None
    upper: float | None = None


class Task(NamedTuple):
    """How a model is asked, and how its answers are written."""

    label_type: Callable[[Any], Any] | None = None  # None for regression
    with_interval: bool = False

    def predict(self, model: Any, x: dict[str, Any]) -> Outcome:
        if self.label_type is None:
            return self._predict_number(model, x)
        try:
            answer = model.predict_proba_one(x)
        except NotImplementedError:
            label = model.predict_one(x)
            return Outcome(None if label is None else self.label_type(label))
        proba = {self.label_type(label): float(p) for label, p in answer.items() if p > 0.0}
        return Outcome(max(proba, key=proba.__getitem__, default=None), proba)

    def _predict_number(self, model: Any, x: dict[str, Any]) -> Outcome:
        if (answer := model.predict_one(x)) is None:
            return Outcome()
        if not self.with_interval:
            return Outcome(float(answer))
        interval = model.predict_one(x, with_interval=True)
        return Outcome(float(answer), lower=float(interval.lower), upper=float(interval.upper))


def present(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    """Return a row's features, without nulls and NaN, which River's own models cannot take."""
    return {
        name: value
        for name, value in zip(names, values)
        if value is not None and not (type(value) is float and math.isnan(value))
    }


def run_event(model: Any, task: Task, event: Event) -> Outcome:
    """Test, then train. Rows come as Python objects, so a frame of them would be no quicker."""
    try:
        y = event.y
        if y is not None:
            y = checks.read_target(y) if task.label_type is None else checks.read_label(y)
        outcome = Outcome() if event.learn_only else task.predict(model, event.x)
        if y is not None:
            model.learn_one(event.x, y)
    except MemoryError:
        raise  # no fault of the row's: Spark must run the task again
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")
    return outcome
