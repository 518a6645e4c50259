"""One column of a frame that is not plain numbers, as its values would be read one by one."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas

from river_lanol._inputs import frames, values
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.vocabulary import Vocabulary


class Column(NamedTuple):
    """A feature's value in every row, NaN where it is missing."""

    name: Hashable
    values: Floats
    is_category: bool = False
    is_categorical: bool = False  # declared by its type
    placeholders: tuple[float, ...] = ()  # codes that are gaps while the feature has no slot


def read_series(name: Hashable, series: Any, vocabulary: Vocabulary, learned: Any) -> list[Column]:
    """Return a column's feature, and its clock if it has dates. Refuse what a row would refuse."""
    dtype, holds_words = series.dtype, vocabulary.holds_words(name)
    if not vocabulary.takes_as_category(name):
        times = _exact_times(series) if dtype in (nw.Datetime, nw.Date) else None
        if dtype == nw.String and vocabulary.takes_text:
            times = values.text_times(series.to_list())
        if times:
            return _with_clock(Column(name, times[0]), times[1], vocabulary)
    # A feature that has held numbers stays one, whatever the column's type.
    is_categorical = (
        dtype in (nw.Categorical, nw.Enum) and vocabulary.takes_text and holds_words is not False
    )
    is_nominal, cells = is_categorical or vocabulary.is_nominal(name), series.to_list()

    def read(row: int, holds_words: bool | None) -> tuple[float, bool]:
        try:
            return values.read_value(
                name, cells[row], holds_words, is_nominal, vocabulary.takes_text
            )
        except (TypeError, ValueError) as error:
            raise frames.in_row(error, row) from None

    # Only a learned row settles a new feature's kind. Once it holds words, the rest is quick.
    numbers, clocks = np.full((2, len(cells)), math.nan)
    row, is_category = 0, bool(is_nominal or holds_words)
    while row < len(cells) and not (is_nominal or holds_words):
        number, is_code = read(row, holds_words)
        if number == number:
            numbers[row], is_category = number, is_code
            if learned is not None and learned[row]:
                holds_words = is_code
            if not is_code and isinstance(cells[row], (str, *values.DATE_TYPES)):
                clocks[row] = values.instant_and_clock(cells[row])[1]
        row += 1
    if not is_category:
        return _with_clock(Column(name, numbers), clocks, vocabulary)
    rest = cells[row:]
    try:
        codes = {
            cell: values.read_value(name, cell, True, is_nominal, True)[0] for cell in set(rest)
        }
    except (TypeError, ValueError):
        codes = {cells[at]: read(at, True)[0] for at in range(row, len(cells))}  # names the row
    numbers[row:] = np.fromiter(map(codes.__getitem__, rest), np.float64, len(rest))
    placeholders = set() if is_nominal else set(filter(values.is_placeholder, codes))
    for at in range(row):  # a late label can bring these rows back when the feature holds words
        if values.is_placeholder(cells[at]):
            numbers[at] = values.category_code(cells[at])
            placeholders.add(cells[at])
    gaps = tuple(map(values.category_code, placeholders))
    return [Column(name, numbers, True, is_categorical, gaps)]


def _with_clock(column: Column, clocks: Floats, vocabulary: Vocabulary) -> list[Column]:
    if not vocabulary.takes_text or np.isnan(clocks).all():
        return [column]
    return [column, Column(values.Clock(column.name), clocks)]


def _exact_times(series: Any) -> tuple[Floats, Floats] | None:
    """Return instants and wall-clock times, if they round just as they would one by one."""
    instants = frames.microseconds(series)
    if (np.abs(instants) >= 2**53 - 2**37).any():  # with room for a zone's offset
        return None
    seconds = instants / 1e6
    if getattr(series.dtype, "time_zone", None) is None:
        return seconds, seconds
    if series.implementation.is_pandas():  # pandas 2 drops the zone of an Arrow column as if UTC
        native = series.to_native().astype(
            get_pandas().DatetimeTZDtype("us", series.dtype.time_zone)
        )
        series = nw.from_native(native, series_only=True)
    offsets = frames.microseconds(series.dt.replace_time_zone(None)) - instants
    return seconds, seconds + offsets / 1e6
