"""A model's answers to rows that take some features from one row and the rest from another."""

import contextlib
import copy
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from river_lanol._ensemble.capacity import users_name
from river_lanol._ensemble.engine import Engine
from river_lanol._explain.examples import Numbers
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import PREDICT, Rows
from river_lanol._inputs.spellings import spelt
from river_lanol._inputs.values import Clock
from river_lanol._inputs.zeros import Flags

_HEIGHT = 256
_FEWEST_ENTRIES = 2**13


@contextlib.contextmanager
def unchanged(engine: Engine) -> Iterator[Engine]:
    """Hold the lock, and ask copies of River members, since some remember each question."""
    with engine.lock:
        models = {external: external.model for external in engine.externals.values()}
        try:
            for external, model in models.items():
                external.model = copy.deepcopy(model)
            yield engine
        finally:
            for external, model in models.items():
                external.model = model


class Pair(NamedTuple):
    """Two rows over the same slots, with NaN for a gap."""

    features: list[Hashable]  # the user's, on which the rows differ
    slots: list[int]
    feature_of: list[int]  # each slot's place in `features`; 0 where the rows agree
    own: list[float]
    other: list[float]


class Prober:
    """Asks a model about made-up rows. It notes no prediction and changes nothing."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.driver = engine, engine.address
        known = engine.vocabulary.slots
        self.names: dict[int, Hashable] = dict(zip(known.values(), known))
        self.x: Mapping[Any, Any] | None = None
        self._allocate(_FEWEST_ENTRIES)

    def _allocate(self, n_entries: int) -> None:
        n_answers = max(self.engine.inputs.n_outputs, 1)
        self.rows = Rows(height=_HEIGHT, n_entries=n_entries, n_answers=n_answers)

    def read(self, x: Mapping[Any, Any]) -> Numbers:
        """Take `x` as the own row of every pair to come."""
        slots, values, unknown = self.engine.vocabulary.encode(x)
        self.names |= zip((slot for slot in slots if slot < 0), unknown)
        self.x = x
        return dict(zip(slots, map(float, values)))

    def pair(self, own: Numbers, other: Numbers) -> Pair:
        names = self.names
        slots = sorted(own | other)
        mine, theirs = ([row.get(slot, math.nan) for slot in slots] for row in (own, other))
        places: dict[Hashable, int] = {}
        feature_of = [
            0 if a == b else places.setdefault(users_name(names[slot]), len(places))
            for slot, a, b in zip(slots, mine, theirs)
        ]
        return Pair(list(places), slots, feature_of, mine, theirs)

    def answers(self, pair: Pair, is_own: Flags) -> Floats:
        """Answer one row for each row of `is_own`, which has a flag for each of `pair.features`."""
        engine, width = self.engine, len(pair.slots)
        if width > self.rows.n_entries:
            self._allocate(width)
        rows = self.rows
        height = 1 if engine.externals else min(_HEIGHT, rows.n_entries // max(width, 1))
        dicts = self._dicts(pair) if engine.externals else None
        own, other, slots, feature_of = map(
            np.array, (pair.own, pair.other, pair.slots, pair.feature_of)
        )
        answers = np.empty((len(is_own), engine.inputs.n_outputs))
        for start in range(0, len(is_own), height):
            flags = is_own[start : start + height]
            n = len(flags)
            rows.starts[: n + 1] = np.arange(n + 1) * width
            rows.slots[: n * width].reshape(n, width)[:] = slots
            rows.values[: n * width].reshape(n, width)[:] = (
                np.where(flags[:, feature_of], own, other) if pair.features else own
            )
            if dicts:
                self._ask_externals(*dicts, {k for k, f in zip(pair.features, flags[0]) if not f})
            engine.run(self.driver, rows.address, n, PREDICT)
            answers[start : start + n] = rows.answers[:n, : answers.shape[1]]
        return answers

    def _dicts(self, pair: Pair) -> tuple[Mapping[Any, Any], Mapping[Any, Any]]:
        spellings, categories = self.engine.spellings, self.engine.vocabulary.categories

        def as_dict(numbers: list[float]) -> dict[Hashable, Any]:
            values = (
                (name, spelt(spellings.get(name, {}), number, name in categories))
                for name, number in zip(map(self.names.get, pair.slots), numbers)
                if number == number and type(name) is not Clock
            )
            return {name: value for name, value in values if value is not None}

        return as_dict(pair.own) if self.x is None else self.x, as_dict(pair.other)

    def _ask_externals(
        self, own: Mapping[Any, Any], other: Mapping[Any, Any], swapped: set[Hashable]
    ) -> None:
        engine = self.engine
        if any(external.needs_route for external in engine.externals.values()):
            engine.run(self.driver, self.rows.address, 1, PREDICT)
        row = {name: value for name, value in own.items() if name not in swapped}
        row |= {name: value for name, value in other.items() if name in swapped}
        for external in engine.externals.values():
            try:
                external.ask(row)
            except KeyError:  # it cannot do without a feature that the other row lacks
                external.ask({**own, **row})
