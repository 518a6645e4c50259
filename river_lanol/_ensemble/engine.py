"""One row at a time, under a lock."""

import copy
import threading
from collections.abc import Hashable, Iterable
from typing import Any, Self

from river_lanol._ensemble import batches
from river_lanol._ensemble.capacity import Capacity, State
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.reader import RowReader
from river_lanol._inputs.rows import ISSUED, LEARN, PREDICT
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress

Ends = tuple[float, float]


class Engine(Capacity[State]):
    """Runs a model's kernel on dicts. Callers hold `lock` around `predict` and its answers."""

    # (tables, rows, n_rows, mode). On the class, out of River's memory report.
    run: Any

    def __init__(self, max_size: float, nominal: Iterable[Hashable], is_euclidean: bool) -> None:
        super().__init__(max_size, nominal, is_euclidean)
        self.lock = threading.RLock()  # re-entrant, so that a signal handler can save the model
        self.target_range: tuple[float, float] | None = None
        self.is_binary = False
        self.primed: dict[Any, Any] | None = None  # the row whose prediction is in the scratch

    def refitted(self) -> None:
        self.primed = None
        self.address = self.tables.address
        self.reader = RowReader(self.vocabulary, self.tables.slots, max(self.tables.outputs, 3))

    def check_target(self, y: Any) -> None:
        """Refuse a well-formed target that these experts cannot take."""
        if self.is_binary and y not in self.classes:
            raise ValueError(
                f"The target y is {checks.shown(y)}, but this classifier is binary: its labels are "
                "False and True, or 0 and 1."
            )
        if self.target_range and not self.target_range[0] <= y <= self.target_range[1]:
            raise ValueError(
                f"The target y is {y}, outside the range {list(self.target_range)} that this model "
                "takes. Scale it into that range."
            )

    def predict(self, x: Any, mode: int = PREDICT) -> Any:
        """Return a view of the answers."""
        self.primed = None
        reader = self.reader
        is_known = reader.shortcut(x, reader.values) or not reader.read(x)
        self.run(self.address, reader.address, 1, mode)
        if is_known and type(x) is dict:
            self.primed = x.copy()
        return reader.answers

    def learn(self, x: Any, y: Any, w: float, issued: Ends | None = None) -> None:
        """Learn a row whose target and weight are well formed. `y` is a label or a float."""
        if self.is_binary or self.target_range:
            self.check_target(y)
        with self.lock:
            reader, unknown, primed = self.reader, None, self.primed
            self.primed = None
            try:
                is_primed = primed is not None and primed == x
            except (TypeError, ValueError):  # a value with no plain equality
                is_primed = False
            mode = LEARN
            if not is_primed:
                mode = PREDICT | LEARN
                if not reader.shortcut(x, reader.values):
                    unknown = reader.read(x)
            if w == 0.0:
                return
            target = self.classes.get(y) if self.is_classifier else y
            if unknown or target is None:
                self.admit(unknown or {}, reader.present_slots(), [y] if target is None else [])
                if reader is self.reader:
                    reader.resolve(unknown or {})
                else:
                    self.reader.read(x)
                reader, mode = self.reader, PREDICT | LEARN
                target = self.classes[y] if self.is_classifier else y
            reader.targets[0], reader.weights[0] = target, w
            if issued:
                reader.issued[0], reader.issued[1] = issued
                mode |= ISSUED
            self.step(x, y, mode)

    def step(self, x: Any, y: Any, mode: int) -> None:
        """Learn the row that the reader holds."""
        self.run(self.address, self.reader.address, 1, mode)

    def predict_batch(self, X: Any) -> tuple[Floats, list[Any]]:
        return batches.predict_batch(self, X)

    def learn_batch(
        self, X: Any, y: Any, w: Floats, progress: Progress, keeps_answers: bool
    ) -> tuple[Floats, list[Any]]:
        return batches.learn_batch(self, X, y, w, progress, keeps_answers)

    def start(self, tables: State) -> None:
        """Take empty tables, and size them to the budget."""
        self.tables, self.is_classifier = tables, bool(tables.is_classifier)
        tables.n_slots = tables.n_columns = 1
        tables.n_outputs = len(self.classes) if self.is_classifier else 1
        tables.roots[:] = -1
        self.refit(tables.slots, tables.outputs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        with self.lock:
            other = copy.copy(self)
            for name in vars(self).keys() - {"lock", "reader"}:
                setattr(other, name, copy.deepcopy(getattr(self, name), memo))
        other.lock = threading.RLock()
        other.refitted()
        return other
