"""What Spark runs for each key: order the rows, load the model, run it and store it."""

import datetime as dt
import itertools
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark import cloudpickle
from pyspark.sql import Row
from pyspark.sql.streaming import StatefulProcessor

from river_lanol._runtime.checks import is_missing
from river_lanol.spark._events import Event, Outcome, Task, present, run_event


def _instant(value: Any) -> Any:
    """Put a timestamp in UTC. Within one zone, Python compares datetimes by their wall clocks."""
    is_aware = isinstance(value, dt.datetime) and value.tzinfo is not None
    return value.astimezone(dt.UTC) if is_aware else value


@dataclass(frozen=True)
class Layout:
    """The user's names of the input columns, and the place of those that have a role."""

    names: list[str]
    keys: list[int]
    order: int
    features: list[int]
    label: int
    learn_only: int | None

    def key(self, row: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(_instant(row[place]) for place in self.keys)

    def is_learn_only(self, row: Sequence[Any]) -> bool:
        return self.learn_only is not None and bool(row[self.learn_only])

    def fault(self, row: Sequence[Any]) -> str | None:
        """Say why a row cannot go to any model, if so."""
        for place in self.keys:
            if row[place] is None or row[place] != row[place]:
                return f"The key {self.names[place]!r} is missing, so the row has no model."
        if is_missing(row[self.order]):
            return f"The order {self.names[self.order]!r} is missing, so the row has no turn."
        if row[self.label] is None and self.is_learn_only(row):
            return f"The row is learn-only, but its label {self.names[self.label]!r} is null."
        return None

    def ordered(self, rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        """Sort rows. Ties go by content, so that a batch that is run again gives the same."""
        if len({_instant(row[self.order]) for row in rows}) < len(rows):
            rows = sorted(rows, key=repr)
        return sorted(rows, key=lambda row: (_instant(row[self.order]), self.is_learn_only(row)))

    def events(self, rows: list[tuple[Any, ...]]) -> list[Event]:
        names = [self.names[place] for place in self.features]
        return [
            Event(
                present(names, [row[place] for place in self.features]),
                row[self.label],
                self.is_learn_only(row),
            )
            for row in rows
        ]


class KeyedModels(StatefulProcessor):  # type: ignore[misc]
    def __init__(
        self, model: Any, task: Task, layout: Layout, fields: list[str], lifetime_ms: int | None
    ) -> None:
        """`fields` names the output: the input's columns, then the parts of an `Outcome`."""
        self.first_state: bytes = cloudpickle.dumps(model)
        self.task, self.layout, self.fields, self.lifetime_ms = task, layout, fields, lifetime_ms

    def init(self, handle: Any) -> None:
        self.handle = handle
        self.state = handle.getValueState("model", "pickled binary", self.lifetime_ms)

    def handleInputRows(self, key: Any, rows: Iterator[Any], timerValues: Any) -> Iterator[Any]:
        sound, done = [], []
        for row in map(tuple, rows):
            if fault := self.layout.fault(row):
                done.append((row, Outcome(error=fault)))
            else:
                sound.append(row)
        for own_key, own_rows in itertools.groupby(sound, self.layout.key):
            if own_key != tuple(map(_instant, key)):
                # PySpark hands over as one key two timestamps that share a wall clock. It has no
                # public way to part them, and a key of another type would orphan checkpoints.
                self.handle._statefulProcessorApiClient.set_implicit_key(own_key)
            ordered = self.layout.ordered(list(own_rows))
            done += zip(ordered, self._advance(self.layout.events(ordered)))
        write, added = Row(*self.fields), self.fields[len(self.layout.names) :]
        return (write(*row, *[getattr(outcome, name) for name in added]) for row, outcome in done)

    def _advance(self, events: list[Event]) -> list[Outcome]:
        (before,) = self.state.get() or (self.first_state,)
        model = pickle.loads(before)
        outcomes = [run_event(model, self.task, event) for event in events]
        after = cloudpickle.dumps(model)
        # Predicting can change a model, so the bytes decide. Only a write puts off expiry.
        if after != before or self.lifetime_ms:
            self.state.update((after,))
        return outcomes
