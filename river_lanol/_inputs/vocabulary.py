"""Which slot each feature name has, and how any dict becomes a row's entries."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from river_lanol._inputs.values import (
    DATE_TYPES,
    Clock,
    canonical,
    instant_and_clock,
    name_code,
    read_value,
)

_BYTES_PER_ENTRY = 136  # an empty name, and its share of the containers below
_CATEGORY, _CATEGORICAL, _SPARSE, _CLOCK = 1, 2, 4, 8  # saved marks; a part is above them

Unknown = dict[Hashable, bool]  # each feature without a slot, and whether it is a category


def name_bytes(name: Hashable) -> int:
    """Estimate the memory that a feature's name takes, alike in every process."""
    return _BYTES_PER_ENTRY + len(canonical(name))


class Vocabulary:
    """The features that a model knows."""

    def __init__(self, nominal: Iterable[Hashable], takes_text: bool) -> None:
        self.nominal, self.takes_text = frozenset(nominal), takes_text
        self.widest = 0  # the most features in a row
        self.slots: dict[Hashable, int] = {}  # in order of admission
        self.categories: set[Hashable] = set()
        # What the frame that brought a feature said of it, which then holds for dicts too.
        self.categorical: set[Hashable] = set()  # as if nominal
        self.sparse: set[Hashable] = set()  # a 0 is an absence
        self.name_bytes = self.n_removed = 0

    def add(self, name: Hashable, slot: int, is_category: bool) -> None:
        self.slots[name] = slot
        self.name_bytes += name_bytes(name)
        if is_category:
            self.categories.add(name)

    def remove(self, name: Hashable) -> None:
        del self.slots[name]
        self.name_bytes -= name_bytes(name)
        self.n_removed += 1
        for names in (self.categories, self.categorical, self.sparse):
            names.discard(name)

    def save(self) -> dict[str, Any]:
        """Return the features as plain data. A clock goes by its date's name, with a mark."""
        marks = [
            _CATEGORY * (name in self.categories)
            + _CATEGORICAL * (name in self.categorical)
            + _SPARSE * (name in self.sparse)
            + (_CLOCK | name.part << 4 if type(name) is Clock else 0)
            for name in self.slots
        ]
        return {
            "features": [name.feature if type(name) is Clock else name for name in self.slots],
            "slots": np.array(list(self.slots.values()), np.int64),
            "marks": np.array(marks, np.uint8),
        }

    def load(self, saved: Mapping[str, Any]) -> None:
        """Fill an empty vocabulary with what `save` gave."""
        features = zip(saved["features"], saved["slots"].tolist(), saved["marks"].tolist())
        for feature, slot, marks in features:
            name = Clock(feature, marks >> 4) if marks & _CLOCK else feature
            self.add(name, slot, bool(marks & _CATEGORY))
            if marks & _CATEGORICAL:
                self.categorical.add(name)
            if marks & _SPARSE:
                self.sparse.add(name)
        if not len(self.slots) == len(saved["features"]) == len(saved["slots"]):
            raise ValueError("the features do not fit their slots")

    def check_width(self, width: int) -> None:
        if width > self.widest:
            raise ValueError(
                f"The row has {width:,} features, but this model's limit is {self.widest:,}. "
                "Raise `max_size`, or select fewer features."
            )

    def is_nominal(self, name: Hashable) -> bool:
        return name in self.nominal or name in self.categorical

    def read(self, name: Hashable, value: Any, holds_words: bool | None) -> tuple[float, bool]:
        return read_value(name, value, holds_words, self.is_nominal(name), self.takes_text)

    def holds_words(self, name: Hashable) -> bool | None:
        return name in self.categories if name in self.slots else None

    def takes_as_category(self, name: Hashable) -> bool:
        return name in self.categories or name in self.nominal

    def encode(self, x: Mapping[Any, Any]) -> tuple[list[int], list[float], Unknown]:
        """Return any row's slots, values and new features, or refuse it. Nothing is stored."""
        if not hasattr(x, "items"):
            raise TypeError(f"x must be a dict of features, not a {type(x).__name__}.")
        self.check_width(len(x))
        row, new_categories = self._as_numbers(x)
        if self.sparse and not all(row.values()):
            row = {name: value for name, value in row.items() if value or name not in self.sparse}
        slots = [self.slots.get(name) or -1 - name_code(name) for name in row]
        unknown = {name: name in new_categories for name, slot in zip(row, slots) if slot < 0}
        return slots, list(row.values()), unknown

    def _as_numbers(self, x: Mapping[Any, Any]) -> tuple[Mapping[Any, Any], set[Hashable]]:
        """Return a row's values as finite numbers, without gaps, and its new categories."""
        categories, nominal = self.categories, self.nominal
        row, new_categories = {}, set()
        for name, value in x.items():
            kind = type(value)
            is_plain = (kind is float and value - value == 0.0) or (
                kind is int and -1e300 < value < 1e300
            )
            if is_plain and name not in categories and name not in nominal:
                row[name] = value
            elif value is not None:
                number, is_category = self.read(name, value, self.holds_words(name))
                if number != number:
                    continue
                row[name] = number
                if is_category:
                    if name not in categories:
                        new_categories.add(name)
                elif self.takes_text and isinstance(value, (str, *DATE_TYPES)):
                    row[Clock(name)] = instant_and_clock(value)[1]
        return row, new_categories
