"""Room for features and classes, and what is left of `max_size` for balls."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from river_lanol._inputs.values import canonical
from river_lanol._inputs.vocabulary import Vocabulary, name_bytes
from river_lanol._inputs.zeros import Habits
from river_lanol._net.balls import Balls
from river_lanol._net.pruning import keep_most_recent
from river_lanol._runtime.checks import shown
from river_lanol._runtime.chunks import uninterrupted
from river_lanol._runtime.saving import checksum

State = TypeVar("State", bound=Balls)

MIB = 2**20
LARGEST_SIZE = 2**14  # MiB
FEATURES_PER_MIB = 512
CLASSES_PER_MIB = 40
_BYTES_PER_NAME = 256  # a longer name counts as several
_BYTES_PER_CLASS = 200
_PYTHON_BYTES = 24_000
_SEALED = ("slots", "marks", "takes_clocks", "budget")


class Capacity(Generic[State]):
    """A model's tables, with the names of its features and classes.

    A subclass sets `tables` and says, in `sizes_for`, how its parts share the room.
    """

    tables: State
    # The scalars on which saved tables must agree with the constructor's arguments.
    recipe: tuple[str, ...] = ("is_classifier", "is_euclidean")

    def __init__(self, max_size: float, nominal: Iterable[Hashable], is_euclidean: bool) -> None:
        self.vocabulary = Vocabulary(nominal, takes_text=not is_euclidean)
        self._set_limits(int(max_size * MIB))
        self.classes: dict[Any, int] = {}
        self.labels: list[Any] = []  # the classes again, by index
        self.free_slots: list[int] = []  # lowest last

    def _set_limits(self, budget: int) -> None:
        self.budget = budget
        widest = self.vocabulary.widest = budget * FEATURES_PER_MIB // MIB
        # Beyond the widest row, room for the features that hold columns, which are never evicted.
        self.most_slots = 8 * ((widest + max(widest // 4, 40)) // 8 + 1)
        self.most_classes = max(budget * CLASSES_PER_MIB // MIB, 16)

    def sizes_for(self, slots: int, outputs: int) -> dict[str, int]:
        """Return every size but `balls` that depends on these, and any count that must fall."""
        raise NotImplementedError

    def bytes_beside_ball(self) -> int:
        return 0

    def refitted(self) -> None:
        """Called when `tables` is a new object, or slots have changed hands."""

    def habits(self) -> Habits:
        s = self.tables
        return Habits(s.held_zero, s.was_absent | (s.last_seen < s.now))

    def set_classes(self, labels: Iterable[Any]) -> None:
        self.labels = list(labels)
        self.classes = {label: i for i, label in enumerate(self.labels)}
        if len(self.classes) < len(self.labels):
            raise ValueError("a class is listed twice")

    def plan(self, slots: int, outputs: int) -> dict[str, int]:
        sizes = self.sizes_for(slots, outputs) | {"slots": slots, "outputs": outputs}
        fixed = self.tables.nbytes(**sizes, balls=0)
        per_ball = self.tables.nbytes(**sizes, balls=1) - fixed + self.bytes_beside_ball()
        fixed += _PYTHON_BYTES + slots * _BYTES_PER_NAME + outputs * _BYTES_PER_CLASS
        return sizes | {"balls": max((self.budget - fixed) // per_ball, 1)}

    def refit(self, slots: int, outputs: int) -> None:
        sizes = self.plan(slots, outputs)
        keep_most_recent(self.tables, sizes["balls"])
        self.tables = self.tables.resized(**sizes)
        self.refitted()

    def check_room(self, n_features: int, labels: list[Any]) -> None:
        """Refuse new features or classes past the limits."""
        if len(self.classes) + len(labels) > self.most_classes:
            raise ValueError(
                f"The label {shown(labels[self.most_classes - len(self.classes)])} is past this "
                f"model's limit of {self.most_classes:,} classes. Raise `max_size`, or use a "
                "regressor if the target is a quantity."
            )
        n_features += len(self.vocabulary.slots)
        if n_features > self.vocabulary.widest and self.tables.is_euclidean:
            raise ValueError(
                f"This would make {n_features:,} features, past this model's limit of "
                f"{self.vocabulary.widest:,}: the paper's radius rules forget none. Raise "
                "`max_size`, or use `radii.Adaptive()`."
            )

    @uninterrupted()  # half done, it would leave names and tables that disagree
    def admit(self, unknown: Mapping[Hashable, bool], present: set[int], labels: list[Any]) -> None:
        """Give slots to a row's new features and outputs to its new label."""
        self.check_room(len(unknown), labels)
        n_names = len(self.vocabulary.slots) + len(unknown)
        n_bytes = self.vocabulary.name_bytes + sum(map(name_bytes, unknown))
        needed = 1 + max(n_names, n_bytes // _BYTES_PER_NAME)
        if needed > self.most_slots and not self.tables.is_euclidean:
            self._evict(needed - self.most_slots + self.most_slots // 8, present)
        slots, outputs = self.tables.slots, self.tables.outputs
        while slots < min(needed, self.most_slots):
            slots = min(2 * slots, self.most_slots)
        if len(self.classes) + len(labels) > outputs:
            outputs = min(outputs + 1 + outputs // 4, self.most_classes)
        if (slots, outputs) != (self.tables.slots, self.tables.outputs):
            self.refit(slots, outputs)

        s = self.tables
        for label in labels:
            self.classes[label] = len(self.classes)
            self.labels.append(label)
            s.n_outputs = len(self.classes)
        is_category = s.is_category
        # By name, so that the order of a dict's keys changes nothing.
        for name in sorted(unknown, key=canonical):
            slot = self.free_slots.pop() if self.free_slots else s.n_slots
            s.n_slots = max(s.n_slots, slot + 1)
            self.vocabulary.add(name, slot, unknown[name])
            is_category[slot] = unknown[name]
            if s.n_columns < s.columns:
                s.column_of[slot], s.slot_of[s.n_columns] = s.n_columns, slot
                s.n_columns += 1

    def _evict(self, count: int, present: set[int]) -> None:
        """Free the slots of the features that have been absent longest."""
        s, slots = self.tables, self.vocabulary.slots
        last_seen, column_of = s.last_seen.tolist(), s.column_of.tolist()
        idle = [name for name, slot in slots.items() if not column_of[slot] and slot not in present]
        idle.sort(key=lambda name: (last_seen[slots[name]], slots[name]))
        freed = [slots[name] for name in idle[:count]]
        for name in idle[:count]:
            self.vocabulary.remove(name)
        for name, field in s.tables.items():
            if field.used == "n_slots":
                getattr(s, name)[freed] = 0
        self.free_slots = sorted(self.free_slots + freed, reverse=True)
        self.refitted()

    def save(self) -> dict[str, Any]:
        tables, saved = self.tables.save(), self.vocabulary.save() | {"budget": self.budget}
        sealed = checksum(tables, {name: saved[name] for name in _SEALED})
        return saved | {"tables": tables, "classes": list(self.classes), "checksum": sealed}

    def load(self, saved: Mapping[str, Any]) -> None:
        sealed = {name: saved[name] for name in _SEALED if name in saved}
        if checksum(saved["tables"], sealed) != saved["checksum"]:
            raise ValueError("its tables do not match their checksum")
        unrecorded = np.zeros(len(saved["tables"]["last_seen"]), bool)
        habits = {"held_zero": ~unrecorded, "was_absent": unrecorded}
        s = type(self.tables).load(habits | saved["tables"])
        for name in self.recipe:
            if getattr(s, name) != getattr(self.tables, name):
                raise ValueError(f"its tables were made with other parameters ({name})")
        self._set_limits(saved["budget"])
        slots = saved["slots"].tolist()
        free = set(range(1, s.n_slots)) - set(slots)
        if len(slots) != s.n_slots - 1 - len(free):
            raise ValueError("the features do not fit their slots")
        self.set_classes(saved["classes"])
        if len(self.classes) != (s.n_outputs if s.is_classifier else 0):
            raise ValueError("the classes do not fit the outputs")
        self.tables, self.free_slots = s, sorted(free, reverse=True)
        self.vocabulary.load({"marks": s.is_category[slots], "takes_clocks": False, **saved})
        self.refitted()
