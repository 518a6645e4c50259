"""A frame as a matrix of the values that its rows would give one by one."""

import itertools
import math
from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from river.utils import dataframe

from river_lanol._inputs import frames
from river_lanol._inputs.rows import Rows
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
        self.values = np.zeros((self.n_rows, len(self.names)))
        self.is_category = np.zeros(len(self.names), dtype=bool)
        # Narwhals takes long over each column, so the plain numbers come out in one call.
        is_plain = np.array(
            [
                frames.is_numeric(dtype) and not vocabulary.takes_as_category(name)
                for name, dtype in self.frame.schema.items()
            ],
            dtype=bool,
        )
        if is_plain.all() and self.values.size:
            self.values = dataframe.to_numpy(self.frame)
        elif is_plain.any() and self.n_rows:
            plain = np.flatnonzero(is_plain).tolist()
            self.values[:, plain] = dataframe.to_numpy(self.frame[:, plain])
        for i in np.flatnonzero(~is_plain | np.isinf(self.values).any(axis=0)).tolist():
            name = self.names[i]
            series = self.frame.get_column(name)  # type: ignore[arg-type]
            self.values[:, i], self.is_category[i] = _read(name, series, vocabulary, learned)

    def slots(self, vocabulary: Vocabulary) -> NDArray[np.int64]:
        """Return each column's slot, or -1."""
        found = map(vocabulary.slots.get, self.names, itertools.repeat(-1))
        return np.fromiter(found, np.int64, len(self.names))

    def copy_into(self, rows: Rows, part: slice, slots: NDArray[np.int64]) -> None:
        """Lay some rows out in the order that `Vocabulary.encode` gives."""
        order = np.lexsort((slots, self.is_category))
        values = rows.values[: part.stop - part.start]
        rows.slots[:], values[:] = slots[order], self.values[part, order]
        values[:, : np.sum((slots < 0) & ~self.is_category)].sort(axis=1)


def _exact_seconds(series: Any) -> frames.Floats | None:
    """Return a column of datetimes as timestamps, if they round just as they would one by one."""
    if series.dtype != nw.Datetime or series.dtype.time_unit == "ns":
        return None
    microseconds = np.asarray(frames.read_column(series.dt.timestamp("us")))
    return None if (np.abs(microseconds) >= 2**53).any() else microseconds / 1e6


def _read(name: Hashable, series: Any, vocabulary: Vocabulary, learned: Any) -> tuple[Any, bool]:
    if not vocabulary.takes_as_category(name) and (seconds := _exact_seconds(series)) is not None:
        return seconds, False
    holds_words = vocabulary.holds_words(name)
    read: list[float] = []
    try:
        for row, value in enumerate(series.to_list()):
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
