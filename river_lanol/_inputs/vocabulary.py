"""Which slot each feature name has, and how a dict becomes values in slot order."""

import math
import operator
import struct
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from river_lanol._inputs.values import canonical, category_code, read_value

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32})
_PLAIN_TEXT = frozenset({str, np.str_})
_BYTES_PER_ENTRY = 170  # an empty name, and its share of the containers below


class Encoded(NamedTuple):
    """A row's values in the order that kernels take: numbers by slot, then categories by slot."""

    slots: list[int]
    values: list[float]
    unknown: dict[Hashable, bool]  # each feature without a slot, and whether it is a category


def name_bytes(name: Hashable) -> int:
    """Estimate the memory that a feature's name takes, alike in every process."""
    return _BYTES_PER_ENTRY + len(canonical(name))


class Vocabulary:
    """The features that a model knows."""

    def __init__(self, nominal: Iterable[Hashable], takes_text: bool) -> None:
        self.nominal, self.takes_text = frozenset(nominal), takes_text
        self.widest = 0  # the most features in a row
        self.slots: dict[Hashable, int] = {}
        self.categories: set[Hashable] = set()
        self.name_bytes = 0

    def add(self, name: Hashable, slot: int, is_category: bool) -> None:
        self.slots[name] = slot
        self.name_bytes += name_bytes(name)
        if is_category:
            self.categories.add(name)

    def remove(self, name: Hashable) -> None:
        del self.slots[name]
        self.name_bytes -= name_bytes(name)
        self.categories.discard(name)

    def check_width(self, width: int) -> None:
        if width > self.widest:
            raise ValueError(
                f"The row has {width:,} features, but this model's limit is {self.widest:,}. "
                "Raise `max_size`, or select fewer features."
            )

    def read(self, name: Hashable, value: Any, holds_words: bool | None) -> tuple[float, bool]:
        return read_value(name, value, holds_words, name in self.nominal, self.takes_text)

    def holds_words(self, name: Hashable) -> bool | None:
        return name in self.categories if name in self.slots else None

    def takes_as_category(self, name: Hashable) -> bool:
        return name in self.categories or name in self.nominal

    def encode(self, x: Mapping[Any, Any]) -> Encoded:
        """Read any row, or refuse it. Nothing is stored."""
        if not hasattr(x, "items"):
            raise TypeError(f"x must be a dict of features, not a {type(x).__name__}.")
        self.check_width(len(x))
        known, categories, nominal = self.slots, self.categories, self.nominal
        numbers: list[tuple[int, float]] = []
        codes: list[tuple[int, float]] = []
        unknown = {}
        for name, value in x.items():
            slot = known.get(name, -1)
            kind = type(value)
            is_plain = (kind is float and value - value == 0.0) or (
                kind is int and -1e300 < value < 1e300
            )
            if is_plain and name not in categories and name not in nominal:
                is_category = False
            elif value is None:
                continue
            else:
                value, is_category = self.read(name, value, self.holds_words(name))
                if value != value:
                    continue
            (codes if is_category else numbers).append((slot, value))
            if slot < 0:
                unknown[name] = is_category
        entries = sorted(numbers) + sorted(codes)
        return Encoded([slot for slot, _ in entries], [value for _, value in entries], unknown)

    def shortcut(self, example: dict[Any, Any]) -> tuple[Callable[[Any, Any], bool], list[int]]:
        """Return a quick reader for rows with the keys of `example`, and the slots that it fills.

        The reader writes the values into a buffer, or returns False to leave the row to `encode`.
        """
        names = sorted(example, key=lambda name: (name in self.categories, self.slots[name]))
        n_features, worded = len(names), [name for name in names if name in self.categories]
        get_numbers, get_words = _getter(names[: n_features - len(worded)]), _getter(worded)
        is_pure_python = not any(isinstance(value, np.generic) for value in example.values())
        word_types = _PLAIN_TEXT | {int} if self.nominal.issuperset(worded) else _PLAIN_TEXT
        are_numbers, are_words = _PLAIN_NUMBERS.issuperset, word_types.issuperset
        pack_into, isinf = struct.Struct(f"{n_features}d").pack_into, math.isinf

        def read(x: Any, buffer: Any) -> bool:
            # A subclass of dict may invent values for absent keys.
            if type(x) is not dict or len(x) != n_features:
                return False
            try:
                numbers = get_numbers(x)
                # Only finite Python numbers add up to a finite float, and adding is the quickest
                # test. NumPy's scalars add slowly, and warn if they overflow.
                sum_ = sum(numbers, 0.0) if is_pure_python else None
                if type(sum_) is not float or sum_ - sum_:
                    if not are_numbers(map(type, numbers)) or any(map(isinf, numbers)):
                        return False
                if not worded:
                    pack_into(buffer, 0, *numbers)
                elif are_words(map(type, words := get_words(x))):
                    pack_into(buffer, 0, *numbers, *map(category_code, words))
                else:
                    return False
            except (KeyError, OverflowError, TypeError, ValueError, struct.error):
                return False
            return True

        return read, [self.slots[name] for name in names]


def _getter(names: list[Hashable]) -> Callable[[Any], tuple[Any, ...]]:
    if len(names) > 1:
        return operator.itemgetter(*names)
    return lambda x: (x[names[0]],) if names else ()
