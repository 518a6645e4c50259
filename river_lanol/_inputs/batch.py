"""A frame as a matrix of the values that its rows would give one by one."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from river_lanol._core import frames
from river_lanol._inputs.values import category_code
from river_lanol._inputs.vocabulary import Vocabulary


class Batch:
    """A frame, read in full before anything is learned from it."""

    def __init__(self, X: Any, vocabulary: Vocabulary, learned: Any = None) -> None:
        """`learned` marks the rows that will be learned: only those settle a new feature's kind."""
        self.frame = frames.read_frame(X)
        self.names: list[Hashable] = list(self.frame.columns)
        vocabulary.check_width(len(self.names))
        self.n_rows = len(self.frame)
        self.values = np.empty((len(self.names), self.n_rows))
        self.is_category: list[bool] = []
        for i, series in enumerate(self.frame.iter_columns()):
            self.values[i], is_category = _read(self.names[i], series, vocabulary, learned)
            self.is_category.append(is_category)

    def order(self, vocabulary: Vocabulary) -> tuple[list[int], list[int]]:
        """Return the columns in the order that kernels take, and their slots."""
        slots = [vocabulary.slots.get(name, -1) for name in self.names]
        order = sorted(range(len(slots)), key=lambda i: (self.is_category[i], slots[i]))
        return order, [slots[i] for i in order]


def _read(name: Hashable, series: Any, vocabulary: Vocabulary, learned: Any) -> tuple[Any, bool]:
    holds_words = vocabulary.holds_words(name)
    if not holds_words and name not in vocabulary.nominal:
        values = frames.read_column(series)
        if isinstance(values, np.ndarray) and not np.isinf(values).any():
            return values, False
    read: list[float] = []
    try:
        for row, value in enumerate(frames.read_values(series)):
            if holds_words and type(value) is str:
                read.append(category_code(value))
                continue
            number, is_category = vocabulary.read(name, value, holds_words)
            if learned is not None and learned[row] and not math.isnan(number):
                holds_words = is_category
            read.append(number)
    except (TypeError, ValueError) as error:
        raise frames.in_row(error, len(read)) from None
    return read, bool(holds_words)
