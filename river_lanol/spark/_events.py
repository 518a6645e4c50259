"""One key's rows of one micro-batch, through its model. Nothing here knows of Spark."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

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


class Task(NamedTuple):
    """How a model is asked, and how its answers are written."""

    label_type: Callable[[Any], Any] | None = None  # None for regression

    @property
    def batch_calls(self) -> tuple[str, str]:
        verb = "predict" if self.label_type is None else "predict_proba"
        return f"{verb}_learn_many", f"{verb}_many"

    def outcome(self, answer: Any) -> Outcome:
        """Take a regressor's prediction, or a classifier's probabilities."""
        if self.label_type is None:
            return Outcome(None if answer is None else float(answer))
        # A batch gives 0 to a class that comes later in it, so zeros would show where it was cut.
        proba = {self.label_type(label): float(p) for label, p in answer.items() if p > 0.0}
        return Outcome(max(proba, key=proba.__getitem__, default=None), proba)

    def predict(self, model: Any, x: dict[str, Any]) -> Outcome:
        if self.label_type is None:
            return self.outcome(model.predict_one(x))
        try:
            return self.outcome(model.predict_proba_one(x))
        except NotImplementedError:
            label = model.predict_one(x)
            return Outcome(None if label is None else self.label_type(label))


def present(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    """Return a row's features, without nulls and NaN, which River's own models cannot take."""
    return {
        name: value
        for name, value in zip(names, values)
        if value is not None and not (type(value) is float and math.isnan(value))
    }


def _run_row(model: Any, task: Task, event: Event) -> Outcome:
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


def _run_frame(model: Any, task: Task, events: Sequence[Event]) -> list[Outcome]:
    names = dict.fromkeys(name for event in events for name in event.x)
    columns = {name: [event.x.get(name) for event in events] for name in names}
    # Arrow's types keep whole numbers whole beside nulls, and pandas' columns keep labels' types.
    X = pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype).reindex(range(len(events)))
    predict_learn_many, predict_many = (getattr(model, name) for name in task.batch_calls)
    stand_in = next((event.y for event in events if event.y is not None), None)
    if stand_in is None:
        answers = predict_many(X)
    else:
        # A row of weight 0 is predicted and not learned, so any valid label will do for it.
        y = [stand_in if event.y is None else event.y for event in events]
        answers = predict_learn_many(X, y, [float(event.y is not None) for event in events])
    rows = answers.to_numpy().tolist()
    if task.label_type is not None:
        labels = list(answers.columns)
        rows = [dict(zip(labels, row)) for row in rows]
    return [
        Outcome() if event.learn_only else task.outcome(answer)
        for event, answer in zip(events, rows, strict=True)
    ]


def run_events(
    load: Callable[[], Any], task: Task, events: Sequence[Event]
) -> tuple[Any, list[Outcome]]:
    """Test, then train, the model that `load` gives. Return it, and each event's outcome."""
    model = load()
    if all(hasattr(model, name) for name in task.batch_calls):
        try:
            return model, _run_frame(model, task, events)
        except Exception:
            # The row loop finds the bad rows. A user's expert may have raised in mid-frame,
            # so it starts from the saved model.
            model = load()
    return model, [_run_row(model, task, event) for event in events]
