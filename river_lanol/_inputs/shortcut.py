"""A quick reader, made for the rows that have one set of known keys."""

import math
import operator
import struct
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from river_lanol._inputs.values import NOMINAL_CODES, WORD_CODES, Clock, instant_and_clock
from river_lanol._inputs.vocabulary import Vocabulary, getter

# Writes a row's values into a buffer, or returns False to leave the row to `Vocabulary.encode`.
Shortcut = Callable[[Any, Any], bool]

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32})
_UNFIT = (KeyError, OverflowError, TypeError, ValueError, struct.error)


def make_shortcut(vocabulary: Vocabulary, example: dict[Any, Any]) -> tuple[Shortcut, list[int]]:
    """Return a reader for rows with most of the keys of `example`, and the slots that it fills."""
    names = sorted(example, key=vocabulary.ranks.__getitem__)
    worded = [name for name in names if name in vocabulary.categories]
    dated = [name for name in names if Clock(name) in vocabulary.slots and name not in worded]
    others = {*worded, *dated}
    numeric = [name for name in names if name not in others]
    gathered = [*numeric, *(each for name in dated for each in (name, Clock(name))), *worded]
    entries = sorted(gathered, key=vocabulary.ranks.__getitem__)

    n_keys, gaps = len(names), dict.fromkeys(names, math.nan) | dict.fromkeys(others)
    get_numbers, get_words = getter(numeric), getter(worded)
    in_order = getter(list(map({name: i for i, name in enumerate(gathered)}.__getitem__, entries)))
    tables = [NOMINAL_CODES if vocabulary.is_nominal(name) else WORD_CODES for name in worded]
    memos = [table.recent for table in tables]
    recent = memos[0] if len(set(tables)) == 1 else None
    has_one_word, itemgetter = len(worded) == 1, operator.itemgetter
    # NumPy's scalars add slowly, and warn if they overflow.
    add = _no_sum if any(isinstance(example[name], np.generic) for name in numeric) else sum
    pack_into: Callable[..., None] = struct.Struct(f"{len(entries)}d").pack_into

    def read(x: Any, buffer: Any) -> bool:
        # A subclass of dict may invent values for absent keys.
        if type(x) is not dict:
            return False
        if len(x) != n_keys and not (
            len(x) < n_keys <= 2 * len(x) and len(x := gaps | x) == n_keys
        ):
            return False
        try:
            values = get_numbers(x)
            try:
                total = add(values, 0.0)
            except TypeError:
                total = None
            # Only finite Python numbers add up to a finite float, and adding is the quickest test.
            if type(total) is not float or total - total:
                values = _checked(values, are_numbers=type(total) is float)
            if dated:
                for name in dated:
                    values += instant_and_clock(x[name])
            if worded:
                try:
                    if recent is None:
                        values += tuple(map(operator.getitem, memos, get_words(x)))
                    elif has_one_word:
                        values += (recent[x[worded[0]]],)
                    else:
                        values += itemgetter(*get_words(x))(recent)
                except KeyError:
                    values += tuple(map(operator.getitem, tables, get_words(x)))
            # Joining tuples is quicker than unpacking one among other arguments.
            pack_into(*((buffer, 0) + (in_order(values) if dated else values)))
        except _UNFIT:
            return False
        return True

    return read, [vocabulary.slots[name] for name in entries]


def _no_sum(values: Iterable[Any], start: float) -> None:
    return None


def _checked(values: tuple[Any, ...], are_numbers: bool) -> tuple[Any, ...]:
    """Return the values with NaN for None. Raise unless each is then a finite number or NaN."""
    if not are_numbers and not _PLAIN_NUMBERS.issuperset(map(type, values)):
        values = tuple([math.nan if value is None else value for value in values])
        if not _PLAIN_NUMBERS.issuperset(map(type, values)):
            raise TypeError
    if any(map(math.isinf, values)):
        raise ValueError
    return values
