"""One dict at a time, under a lock."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from river_lanol._ensemble import assembly, contest
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.capacity import Capacity
from river_lanol._ensemble.entries import run_rows, take_dict
from river_lanol._ensemble.member import External
from river_lanol._ensemble.rival import Rival
from river_lanol._inputs.reader import RowReader
from river_lanol._inputs.rows import ASK, ISSUED, LEARN, PREDICT, QUANTILES, SHARES
from river_lanol._inputs.spellings import Spellings, note_spellings
from river_lanol._inputs.vocabulary import Unknown
from river_lanol._runtime import checks
from river_lanol._runtime.compiling import Direct
from river_lanol._runtime.locks import new_lock
from river_lanol._runtime.signals import uninterrupted
from river_lanol._timing.health import watched_class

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
        self.spellings: Spellings = {}  # kept only for externals
        if parts is None:
            self.start()

    @property
    def address(self) -> int:
        """The driver's. The first use compiles the members."""
        if not self._address:
            reading = self.reader.reading
            self._address = reading.driver = self.wire([each.parts for each in self.accounts])
            self._watch_class()
            allowed = self.recipe.target_range or (-math.inf, math.inf)
            reading.least_target, reading.greatest_target = allowed
            reading.open_modes = 0 if self.externals else ASK | SHARES | LEARN * self.is_fitted
        return self._address

    def wire(self, accounts: list[dict[str, Any]]) -> int:
        """Return the driver of the first parts, with any second as its rival."""
        driver, *rival = (assembly.wire(parts, self.spans) for parts in accounts)
        accounts[0]["contest"].rival = rival[0] if rival else 0
        return driver

    def rewire(self) -> None:
        self._address = self.reader.reading.open_modes = 0

    def tend_rival(self) -> None:
        """Do what the contest has asked for, if anything."""
        state = self.parts["contest"]
        if request := state.request:
            with uninterrupted():
                state.request = 0
                if self.parts["waiting"].must_relearn:
                    return self._relearn()
                if request == contest.PROMOTE and self.rival:
                    self.rival.parts["timing"].health = self.parts["timing"].health
                    self.rival.succeed()
                self.rival = None
                if request == contest.START:
                    self.rival = self._new_rival()
                    self.rival.refit(self.inputs.slots, self.inputs.outputs)
                self.rewire()

    def _new_rival(self) -> Rival:
        """It gets the early labels that wait, or it would win by their dates alone."""
        rival, waiting = Rival(self), self.parts["waiting"]
        if waiting.n_dated:
            waiting.must_relearn = 0
            rival.parts["waiting"] = waiting.resized()
            rival.inputs.weight_unit = self.inputs.weight_unit
            assembly.join(rival.parts)
        return rival

    def _relearn(self) -> None:
        """Give way to a new model, and to the queue, which holds every row learned so far."""
        self.rival = self._new_rival()
        self.rival.succeed()
        self.parts["contest"].rows_before = self.parts["contest"].promoted_at = 0

    @property
    def all_externals(self) -> list[External]:
        return [external for each in self.accounts for external in each.externals.values()]

    def refitted(self) -> None:
        n_answers = max(self.inputs.outputs, 1 + _LEVELS_AT_ONCE)
        self._address, self.reader = 0, RowReader(self.vocabulary, self.inputs.slots, n_answers)
        self.take: Any = _decline

    def admitted(self, names: Iterable[Hashable]) -> None:
        self.reader.meet(names)
        self.parts["timing"].absence.meet(map(self.vocabulary.slots.__getitem__, names))
        if self.is_classifier:
            self._watch_class()
        for account in self.accounts:
            account.parts["driver"].advised_key = 0

    def _watch_class(self) -> None:
        self.parts["timing"].watched = watched_class(self.labels)

    def with_id(self, code: int, call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Make a call about one row, whose id has this code."""
        with self.lock:
            timing = self.parts["timing"]
            try:
                timing.id = code
                return call(*arguments, **keywords)
            finally:
                timing.id = 0

    def warn(self) -> None:
        """Log what the driver has found. A handler may take its time, so no row is half done."""
        timing = self.parts["timing"]
        timing.health.warn(self.parts["ledger"])
        timing.absence.warn(self.vocabulary.slots)

    def health(self) -> dict[str, Any]:
        """A part adds keys of its own with a method `report(engine)`."""
        timing, state, alarm = (self.parts[name] for name in ("timing", "contest", "alarm"))
        waiting = self.parts["waiting"]
        health = timing.health.summary(self.parts["ledger"], self.is_classifier) | {
            "rows_learned": self.inputs.now + state.rows_before,
            "is_history": bool(timing.is_history),
            "absent_features": timing.absence.names(self.vocabulary.slots),
            "last_drift": alarm.changed_at + state.rows_before if alarm.changed_at else None,
            "has_rival": self.rival is not None,
            "follows_rival": self.rival is not None and state.lead > 0.0,
            "last_takeover": state.promoted_at or None,
        }
        if self.is_classifier:
            watched = str(self.labels[watched_class(self.labels)]) if self.labels else None
            health["watched_class"] = watched
            health["labels_held_back"] = (
                waiting.queue.n_rows - waiting.n_released - waiting.n_copies
            )
        for part in self.parts.values():
            health |= part.report(self) if hasattr(part, "report") else {}
        return health  # type: ignore[no-any-return]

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
            self.warn()
            self.read(x)
            if self.externals:
                self.ask_externals(x)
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
            self.warn()
            unknown = self.read(x)
            if w:
                is_new = self.is_classifier and y not in self.classes
                self._make_ready(x, unknown, [y] if is_new else [])
                self._learn_read_row(x, y, w, issued)

    def finish(self, request: int | None, x: Any, y: Any, w: float) -> None:
        """Do what `take` has left of learning a row: all of it, or the contest's request."""
        if request is None:
            self.learn(x, y, w)
        else:
            self.tend_rival()

    def _make_ready(self, x: Any, unknown: Unknown, labels: list[Any]) -> None:
        if unknown or labels or not self.is_fitted:
            self.admit(unknown, self.reader.present_slots(), labels)
            self.read(x)

    def _learn_read_row(self, x: Any, y: Any, w: float, issued: Issued | None) -> None:
        reader = self.reader
        reader.targets[0], reader.weights[0] = self.classes[y] if self.is_classifier else y, w
        if issued:
            reader.issued[0], reader.issued[1], reader.issued[2] = issued
        if self.externals:
            self.ask_externals(x)
        self.run(
            self._address or self.address, reader.address, 1, LEARN | ISSUED if issued else LEARN
        )
        if self.externals:
            for external in self.all_externals:
                external.teach(x, y, w)
            note_spellings(self.spellings, self.vocabulary, x, self.recipe.task.budget)
        self.tend_rival()

    def ask_externals(self, x: Any) -> None:
        """Have River models advise on `x`, which the reader holds."""
        if any(external.needs_route for external in self.externals.values()):
            self.run(self.address, self.reader.address, 1, PREDICT)
        for external in self.all_externals:
            external.ask(x)

    def check_weight(self, w: float) -> None:
        for external in self.externals.values():
            takes_any = external.model is None or w in (0.0, 1.0)
            if not takes_any and not checks.takes_weight(external.model):
                raise ValueError(
                    f"The weight w is {checks.shown(w)}, but {external.model} takes no weights. "
                    "Leave w out, or choose a model whose learn_one takes it."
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
