"""One dict at a time, under a lock."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from river_lanol._ensemble import assembly
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.capacity import Capacity
from river_lanol._ensemble.entries import run_rows, take_dict
from river_lanol._ensemble.member import Guest
from river_lanol._inputs.reader import RowReader
from river_lanol._inputs.rows import ASK, ISSUED, LEARN, PREDICT, QUANTILES, SHARES
from river_lanol._inputs.spellings import Spellings, note_spellings
from river_lanol._inputs.vocabulary import Unknown
from river_lanol._runtime import checks
from river_lanol._runtime.compiling import Direct
from river_lanol._runtime.locks import new_lock

Issued = tuple[float, float, float]  # an interval's ends, and how often each should be passed
_LEVELS_AT_ONCE = 15


def _decline(*arguments: Any) -> None:
    """Stand in for `take_dict` until a row has been read, so that nothing compiles before."""


class Engine(Capacity):
    """Runs the driver on dicts. Callers hold `lock` around `take`, `predict` and its answers.

    `take` does in one call what it can; see `take_dict`.
    """

    run: Any = Direct(run_rows)  # on the class, out of River's memory report
    reader: RowReader

    def __init__(
        self, recipe: Recipe, nominal: Iterable[Hashable], parts: dict[str, Any] | None = None
    ) -> None:
        super().__init__(recipe, nominal, parts)
        self.lock, self._address = new_lock(), 0
        self.has_limits = recipe.is_binary or recipe.target_range is not None
        self.guests: dict[str, Guest] = {
            seat.name: seat.member.new_guest(self, f"member {seat.name}")
            for seat in self.seats
            if seat.member.runs_in_python
        }
        self.spellings: Spellings = {}  # kept only for guests
        if parts is None:
            self.start()

    @property
    def address(self) -> int:
        """The driver's. The first use compiles the members."""
        if not self._address:
            reading = self.reader.reading
            self._address = reading.driver = assembly.wire(self.parts, self.seats)
            allowed = self.recipe.target_range or (-math.inf, math.inf)
            reading.least_target, reading.greatest_target = allowed
            reading.open_modes = 0 if self.guests else ASK | SHARES | LEARN * self.is_fitted
        return self._address

    def refitted(self) -> None:
        n_answers = max(self.inputs.outputs, 1 + _LEVELS_AT_ONCE)
        self._address, self.reader = 0, RowReader(self.vocabulary, self.inputs.slots, n_answers)
        self.take: Any = _decline

    def admitted(self, names: Iterable[Hashable]) -> None:
        self.reader.meet(names)
        self.parts["driver"].advised_key = 0

    def read(self, x: Any) -> Unknown:
        """Put `x` in the reader, and return its features that have no slot."""
        if self.take is _decline:
            self.take = take_dict(self.reader.reading)
        self.take(x, 0)
        return self.reader.finish(x)

    def check_target(self, y: Any) -> None:
        """Refuse a well-formed target that these experts cannot take."""
        if self.recipe.is_binary and y not in self.classes:
            raise ValueError(
                f"The target y is {checks.shown(y)}, but this classifier is binary: its labels are "
                "False and True, or 0 and 1."
            )
        if (allowed := self.recipe.target_range) and not allowed[0] <= y <= allowed[1]:
            raise ValueError(
                f"The target y is {y}, outside the range {list(allowed)} that this model takes. "
                "Scale it into that range."
            )

    def predict(self, x: Any, mode: int = ASK) -> Any:
        """Return a view of the answers. Only `ASK` notes the advice."""
        if self.take(x, mode) is None:
            self.read(x)
            if self.guests:
                self.ask_guests(x)
            self.run(self._address or self.address, self.reader.address, 1, mode)
        return self.reader.answers

    def quantiles(self, levels: Sequence[float]) -> list[float]:
        """Return quantiles of the target, for the row that was just predicted."""
        reader, found = self.reader, list[float]()
        for start in range(0, len(levels), _LEVELS_AT_ONCE):
            some = levels[start : start + _LEVELS_AT_ONCE]
            reader.rows.n_levels = len(some)
            for i, level in enumerate(some):
                reader.levels[i] = level
            self.run(self.address, reader.address, 1, QUANTILES)
            found += reader.answers[1 : 1 + len(some)]
        return found

    def learn(self, x: Any, y: Any, w: float, issued: Issued | None = None) -> None:
        """Learn a row whose target and weight are well formed. `y` is a label or a float."""
        if self.has_limits:
            self.check_target(y)
        with self.lock:
            unknown = self.read(x)
            if w:
                is_new = self.is_classifier and y not in self.classes
                self._make_ready(x, unknown, [y] if is_new else [])
                self._learn_read_row(x, y, w, issued)

    def _make_ready(self, x: Any, unknown: Unknown, labels: list[Any]) -> None:
        if unknown or labels or not self.is_fitted:
            self.admit(unknown, self.reader.present_slots(), labels)
            self.read(x)

    def _learn_read_row(self, x: Any, y: Any, w: float, issued: Issued | None) -> None:
        reader = self.reader
        reader.targets[0], reader.weights[0] = self.classes[y] if self.is_classifier else y, w
        if issued:
            reader.issued[0], reader.issued[1], reader.issued[2] = issued
        if self.guests:
            self.ask_guests(x)
        self.run(
            self._address or self.address, reader.address, 1, LEARN | ISSUED if issued else LEARN
        )
        if self.guests:
            for guest in self.guests.values():
                guest.teach(x, y, w)
            note_spellings(self.spellings, self.vocabulary, x, self.recipe.task.budget)

    def ask_guests(self, x: Any) -> None:
        """Have River models advise on `x`, which the reader holds."""
        if any(guest.needs_route for guest in self.guests.values()):
            self.run(self.address, self.reader.address, 1, PREDICT)
        for guest in self.guests.values():
            guest.ask(x)

    def check_weight(self, w: float) -> None:
        for guest in self.guests.values():
            if w not in (0.0, 1.0) and not checks.takes_weight(guest.model):
                raise ValueError(
                    f"The weight w is {checks.shown(w)}, but {guest.model} takes no weights. Leave "
                    "w out, or choose a model whose learn_one takes it."
                )


class HostingEngine(Engine):
    """An engine with River models among its members or experts."""

    def learn(self, x: Any, y: Any, w: float, issued: Issued | None = None) -> None:
        self.check_weight(w)
        with self.lock:
            if hasattr(x, "keys") and not self.vocabulary.slots.keys() >= x.keys():
                # If the models refuse a new feature, they must do so before its kind is settled.
                self.predict(x, PREDICT)
            super().learn(x, y, w, issued)


def engine_class(recipe: Recipe) -> type[Engine]:
    return HostingEngine if any(member.runs_in_python for member in recipe.members) else Engine
