"""Room for features and classes, and what is left of `max_size` for the parts that can grow."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from river_lanol._ensemble import assembly
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.member import External
from river_lanol._inputs.calendar import (
    FIXED_FRAMES,
    HALF_HOUR,
    INSTANT,
    N_ROLES,
    is_slot_of_time,
)
from river_lanol._inputs.values import Clock, canonical, name_code
from river_lanol._inputs.vocabulary import Vocabulary, name_bytes
from river_lanol._inputs.zeros import Habits
from river_lanol._runtime.checks import shown
from river_lanol._runtime.layout import aligned
from river_lanol._runtime.signals import uninterrupted

MIB = 2**20
LARGEST_SIZE = 2**14  # MiB
FEATURES_PER_MIB = 512
CLASSES_PER_MIB = 40
_BYTES_PER_NAME = 256  # a longer name counts as several
_BYTES_PER_CLASS = 200
_BYTES_PER_SHORT_NAME = 152
_PYTHON_BYTES, _BYTES_PER_TABLES = 5000, 750  # of Python's own objects
_FIRST_SLOTS = 8
RIVAL_PORTION = 1 / 12  # of the room, which is kept free for one
_LEAST_FOR_TWO = MIB  # below it, that portion is nothing beside a rival's fixed tables
_FEW_CLASSES = 32  # up to here room for classes doubles, since resizing costs more than the room


def users_name(name: Hashable) -> Hashable:
    """Return the feature that a name stands for, or is derived from."""
    return name.feature if isinstance(name, Clock) else name


def _room_for_names(slots: int, n_bytes: int) -> int:
    are_short = n_bytes <= slots * _BYTES_PER_SHORT_NAME
    return slots * (_BYTES_PER_SHORT_NAME if are_short else _BYTES_PER_NAME)


class Capacity:
    """A model's parts, with the names of its features and classes."""

    def __init__(
        self, recipe: Recipe, nominal: Iterable[Hashable], parts: dict[str, Any] | None = None
    ) -> None:
        """Saved `parts` are taken at the sizes that they have."""
        self.recipe, self.is_classifier = recipe, recipe.task.is_classifier
        self.spans, self.width = assembly.lay_out_members(recipe)
        parts = parts or assembly.new_parts(recipe, self.spans, self.width)
        self.parts: dict[str, Any] = dict(parts)
        assembly.join(self.parts)
        self.inputs: Any = self.parts["inputs"]
        self.board: Any = self.parts["board"]
        self.bytes_beside: dict[str, int] = {}  # by part: for each unit of its elastic size
        self.vocabulary = Vocabulary(nominal, takes_text=recipe.most_columns is not None)
        widest = self.vocabulary.widest = recipe.task.budget * FEATURES_PER_MIB // MIB
        # Beyond the widest row, room for a calendar, and for the features that hold columns, which
        # are never evicted.
        spare = max(widest // 4, (recipe.most_columns or 0) + N_ROLES + 1)
        self.most_slots = max(aligned(widest + spare, 8), self.inputs.slots)
        self.most_classes = max(recipe.task.budget * CLASSES_PER_MIB // MIB, 16)
        self.free_slots: list[int] = []  # lowest last
        self.set_classes([False, True] if recipe.is_binary else [])
        self.is_fitted = False  # to the budget
        keeps_room = recipe.has_rivals and recipe.task.budget >= _LEAST_FOR_TWO
        self.portion = 1.0 - RIVAL_PORTION * keeps_room
        self.rival: Any = None
        self.externals: dict[str, External] = {
            name: external
            for span in self.spans
            if span.member.runs_in_python
            for name, external in span.member.new_externals(self, f"member {span.name}").items()
        }

    @property
    def accounts(self) -> list[Any]:
        """The model, and any rival."""
        return [self, self.rival] if self.rival else [self]

    @property
    def leader(self) -> Any:
        """The one of those that answers."""
        return self.rival if self.rival and self.parts["contest"].lead > 0.0 else self

    def start(self) -> None:
        """Size new parts."""
        self.refit(_FIRST_SLOTS, 2 if self.is_classifier else 1)
        self.inputs.n_outputs = len(self.classes) if self.is_classifier else 1

    def state_of(self, span: assembly.Span) -> Any:
        return self.parts[f"member {span.name}"]

    def refitted(self) -> None:
        """Called when tables have been resized, or slots have changed hands."""

    def rewire(self) -> None:
        """Called when a rival has come, gone or been resized."""

    def admitted(self, names: Iterable[Hashable]) -> None:
        """Called when features or a class have been admitted."""

    def habits(self) -> Habits:
        s = self.inputs
        return Habits(s.held_zero, s.was_absent | (s.last_seen < s.now))

    def set_classes(self, labels: Iterable[Any]) -> None:
        self.labels = list(labels)  # the classes again, by index
        self.classes = {label: i for i, label in enumerate(self.labels)}
        if len(self.classes) < len(self.labels):
            raise ValueError("a class is listed twice")

    def planned_sizes(self, slots: int, outputs: int) -> dict[str, dict[str, int]]:
        """Return each part's sizes, but for the elastic ones."""
        columns = min(slots, self.recipe.most_columns or slots)
        shared = {"slots": slots, "columns": columns, "outputs": outputs}
        shared["budget"] = self.recipe.task.budget
        sizes = dict.fromkeys(self.parts, shared)
        return sizes | {f"member {s.name}": shared | s.member.sizes(shared) for s in self.spans}

    @uninterrupted()  # or a kernel could be left with the address of freed tables
    def refit(self, slots: int, outputs: int, new_name_bytes: int = 0) -> None:
        parts, driver, sizes = self.parts, self.parts["driver"], self.planned_sizes(slots, outputs)
        unused = set() if driver.keeps_notes else {"ledger", "holdout"}
        unused |= set() if driver.keeps_notes and self.is_classifier else {"waiting"}
        unused |= set() if driver.keeps_notes or parts["store"].is_searched else {"store"}
        beside = {name: self.bytes_beside.get(name, 0) for name in parts if name not in unused}
        python = _PYTHON_BYTES + outputs * _BYTES_PER_CLASS
        python += _room_for_names(slots, self.vocabulary.name_bytes + new_name_bytes)
        for part in parts.values():
            python += sum(_BYTES_PER_TABLES + 8 * each.n_words for each in part.with_parts())
        budget = self.recipe.task.budget - python
        rooms = assembly.share_out(parts, sizes, budget, beside, self.portion)
        for name, part in parts.items():
            if name in rooms:
                part.shrink(rooms[name])
            part.resize(sizes[name] | ({part.elastic.size: rooms[name]} if name in rooms else {}))
        for span in self.spans:
            span.member.fit(self.state_of(span))
        self.is_fitted = True
        if self.rival:
            self.rival.refit(slots, outputs)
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
        if n_features > self.vocabulary.widest and self.inputs.is_euclidean:
            raise ValueError(
                f"This would make {n_features:,} features, past this model's limit of "
                f"{self.vocabulary.widest:,}: the paper's radius rules forget none. Raise "
                "`max_size`, or use `radii.Adaptive()`."
            )

    def _with_calendars(self, unknown: Mapping[Hashable, bool]) -> dict[Hashable, int]:
        """Return the names that are to get slots, each with its role in a date's calendar."""
        # By name, so that the order of a dict's keys changes nothing.
        roles = dict.fromkeys(sorted(unknown, key=canonical), 0)
        if Clock not in map(type, roles):
            return roles
        room = self.most_slots - self.vocabulary.widest - len(unknown) // 2 - self.inputs.columns
        for clock in [name for name in roles if type(name) is Clock]:
            roles[clock] = HALF_HOUR
            if (room := room - N_ROLES) >= 0:
                parts = {Clock(clock.feature, k): k for k in range(HALF_HOUR + 1, N_ROLES)}
                roles |= {k: role for k, role in parts.items() if k not in self.vocabulary.slots}
        return roles

    def _make_room(self, names: Iterable[Hashable], present: Iterable[int], n_labels: int) -> None:
        sizes = list(map(name_bytes, names))
        n_bytes = self.vocabulary.name_bytes + sum(sizes)
        needed = 1 + max(len(self.vocabulary.slots) + len(sizes), n_bytes // _BYTES_PER_NAME)
        if needed > self.most_slots and not self.inputs.is_euclidean:
            self._evict(needed - self.most_slots + self.most_slots // 8, set(present))
        slots, outputs = before = self.inputs.slots, self.inputs.outputs
        while slots < min(needed, self.most_slots):
            slots = min(2 * slots, self.most_slots)
        if len(self.classes) + n_labels > outputs:
            is_cheap = outputs < min(_FEW_CLASSES, self.most_classes // 8)
            outputs = min(outputs + (outputs if is_cheap else 1 + outputs // 4), self.most_classes)
        held = self.vocabulary.name_bytes
        are_longer = _room_for_names(slots, held + sum(sizes)) > _room_for_names(slots, held)
        if (slots, outputs) != before or are_longer or not self.is_fitted:
            self.refit(slots, outputs, sum(sizes))

    @uninterrupted()  # half done, it would leave names and tables that disagree
    def admit(
        self, unknown: Mapping[Hashable, bool], present: Iterable[int], labels: list[Any]
    ) -> None:
        """Give slots to a row's new features and outputs to its new label."""
        self.check_room(len(unknown), labels)
        roles, s = self._with_calendars(unknown), self.inputs
        self._make_room(roles, present, len(labels))
        for label in labels:
            self.classes[label] = len(self.classes)
            self.labels.append(label)
            s.n_outputs = len(self.classes)
        # A stream of words brings some in most rows, so fields are read and written sparingly.
        n_slots, free_columns = s.n_slots, s.columns - s.n_columns
        is_category, name_codes = s.is_category.data, s.name_code.data
        for name, role in roles.items():
            slot = self.free_slots.pop() if self.free_slots else n_slots
            n_slots += slot == n_slots
            self.vocabulary.add(name, slot, holds_words := unknown.get(name, False))
            is_category[slot], name_codes[slot] = bool(holds_words), name_code(name)
            if role:
                self._take_role(slot, role)
            if free_columns and not is_slot_of_time(role):
                s.column_of[slot], s.slot_of[s.n_columns] = s.n_columns, slot
                s.n_columns, free_columns = s.n_columns + 1, free_columns - 1
        s.n_slots = n_slots
        for clock in [name for name, role in roles.items() if role == HALF_HOUR]:
            self._chain_calendar(clock)
        self.parts["store"].widen()
        if self.rival:
            self.rival.meet_features()
        if HALF_HOUR in roles.values():  # series take room only once there are dates
            self.refit(s.slots, s.outputs)
        self.admitted(roles)

    def _take_role(self, slot: int, role: int) -> None:
        s = self.inputs
        s.role[slot], s.is_category[slot] = role, is_slot_of_time(role)
        if role in FIXED_FRAMES:
            # A week of a year looks like any other trend if it is scaled to its own spread.
            s.centre[slot], s.spread[slot] = FIXED_FRAMES[role]
            s.inverse[slot] = 1.0 / s.spread[slot]

    def _chain_calendar(self, clock: Any) -> None:
        slots = self.vocabulary.slots
        names = [clock, *(Clock(clock.feature, k) for k in range(HALF_HOUR + 1, N_ROLES))]
        chain = [slots[name] for name in names if name in slots]
        self.inputs.next_part[chain] = [*chain[1:], 0]
        if clock.feature in slots:
            self.inputs.role[slots[clock.feature]] = INSTANT

    def _evict(self, count: int, present: set[int]) -> None:
        """Free the slots of the features that have been absent longest."""
        s, slots = self.inputs, self.vocabulary.slots
        kept = present.union(*(each.inputs.slot_of.tolist() for each in self.accounts))
        idle, last_seen = [k for k, slot in slots.items() if slot not in kept], s.last_seen.tolist()
        idle.sort(key=lambda name: (last_seen[slots[name]], slots[name]))
        freed = [slots[name] for name in idle[:count]]
        for name in idle[:count]:
            self.vocabulary.remove(name)
        for account in self.accounts:
            for part in account.parts.values():
                part.forget_slots(freed)
        self.free_slots = sorted(self.free_slots + freed, reverse=True)
        self.refitted()
