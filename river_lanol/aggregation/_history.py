"""Rows that were learned but never predicted: a sample of them, and whether they came in order."""

import random
from collections.abc import Callable
from typing import Any

_SAMPLE = 256  # rows
_MEMORY = 500.0  # rows
_ODDS = 3.0  # that the last target is nearer than a random earlier one; 1 in a shuffled table
_CHANCE = 4.0  # rows

Example = tuple[dict[Any, Any], Any, dict[str, Any]]  # features, target and keyword arguments


class History:
    """In a table sorted by its target, the next row is no fair test. An earlier one is."""

    def __init__(self) -> None:
        self.sample: list[Example] = []
        self.n_rows = 0
        self.last_target: Any = None
        self.last_was_nearer = 0.0
        self.earlier_was_nearer = 0.0

    def add(self, example: Example, distance: Callable[[Any, Any], float]) -> Example | None:
        """Take in a row. If rows are in order, return a uniform draw from the earlier ones."""
        x, y, keywords = example
        rng, earlier = random.Random(self.n_rows), None
        if self.sample:
            earlier = rng.choice(self.sample)
            lead = distance(y, earlier[1]) - distance(y, self.last_target)
            self.last_was_nearer += (lead > 0) - self.last_was_nearer / _MEMORY
            self.earlier_was_nearer += (lead < 0) - self.earlier_was_nearer / _MEMORY
        self.n_rows, self.last_target = self.n_rows + 1, y
        place = rng.randrange(self.n_rows) if self.n_rows > _SAMPLE else len(self.sample)
        if place < _SAMPLE:
            self.sample[place : place + 1] = [(dict(x), y, keywords)]
        is_in_order = self.last_was_nearer > _ODDS * self.earlier_was_nearer + _CHANCE
        return earlier if is_in_order else None

    def save(self) -> dict[str, Any]:
        """Return plain data."""
        return dict(vars(self))

    def load(self, saved: dict[str, Any]) -> None:
        """Take back what `save` gave."""
        vars(self).update({name: saved[name] for name in vars(self)})
