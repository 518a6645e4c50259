"""One dict into the kernels' buffer.

Python's own loop over a dict would take a third of a row's time. So a kernel takes the entries
that need no thought: a plain number or date, or a recent category. It lists the other names for
`Vocabulary.encode`, which alone decides what is odd or refused.
"""

import datetime
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas

from river_lanol._inputs.rows import Rows
from river_lanol._inputs.values import (
    EPOCH,
    FIRST_DAY,
    FIRST_WORDS,
    NOMINAL_CODES,
    UTC_EPOCH,
    WORD_CODES,
    Clock,
    instant_and_clock,
    name_code,
)
from river_lanol._inputs.vocabulary import Unknown, Vocabulary
from river_lanol._runtime import objects
from river_lanol._runtime.access import opener
from river_lanol._runtime.chunks import uninterrupted
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import link, scratch, scratch_integer, scratch_real, size
from river_lanol._runtime.tables import Tables

_NUMBER, _SPARSE, _WORD, _NOMINAL = range(4)
_CRC_POLYNOMIAL, _CRC_MASK, _TEXT_MARK = 0xEDB88320, 0xFFFFFFFF, name_code("")
_DICT, _NONE, _TEXT, _DATETIME, _DATE, _FLOAT, _WHOLE = range(7)  # places in `types`
_NUMBERS = (float, int, bool, np.float64, np.int64, np.float32, np.int32)
_TYPES = (dict, type(None), str, datetime.datetime, datetime.date, *_NUMBERS)
_EXACT_DAYS = 100_000  # from 1970: a float holds each microsecond of these
_N_TYPES = len(_TYPES)


class Reading(Tables):
    """What the kernel needs, with each Python object as its `id`."""

    rows = link(Rows)
    slots = size()
    widest = scratch_integer()
    slot_of = scratch_integer()
    word_codes = scratch_integer()
    nominal_codes = scratch_integer()
    first_words = scratch_integer()  # 0 if the model takes no text
    nominal = scratch_integer()
    left_over = scratch_integer()
    has_left_over = scratch_integer()
    strangers = scratch_integer()  # the names that were taken, but have no slot
    has_strangers = scratch_integer()
    # What is done with a row that is read in full.
    open_modes = scratch_integer()  # those that need no help from Python
    lock_holder = scratch_integer()  # the address of the id of the lock's thread, or of 0
    least_target = scratch_real()
    greatest_target = scratch_real()
    none = scratch_integer()
    driver = scratch_integer()
    rows_address = scratch_integer()
    types = scratch(np.int64, _N_TYPES)
    stamp_type = scratch_integer()  # pandas' subclass of datetime, or 0
    epochs = scratch(np.int64, 3)  # as a date, as a datetime, and as one in UTC
    kinds = scratch(np.uint8, "slots")
    clock_slots = scratch(np.int32, "slots")  # 0 for a feature that is no date
    # Most rows have the very names of the last, in the same order, and then need no lookup.
    names = scratch(np.int64, "slots")  # the vocabulary keeps them alive
    next_slots = scratch(np.int32, "slots")


open_reading = opener(Reading)


@kernel
def _plain_value(s: Reading, kind: int, value: int) -> float:
    """Return a value as a number, NaN if it is missing, or infinity to leave it over."""
    its_type = objects.type_of(value)
    if kind >= _WORD:
        if its_type != s.types[_TEXT] and (kind == _WORD or its_type != s.types[_WHOLE]):
            return math.inf
        codes = s.word_codes if its_type == s.types[_TEXT] else s.nominal_codes
        code = objects.dict_get(codes, value)
        return objects.as_float(code) if code else math.inf
    for place in range(_FLOAT, _N_TYPES):
        if its_type == s.types[place]:
            number = objects.value_of_float(value) if place == _FLOAT else objects.as_float(value)
            return math.nan if kind == _SPARSE and number == 0.0 else number
    return math.inf


@kernel
def _plain_date(s: Reading, value: int) -> float:
    """Return what `instant_and_clock` gives twice for a date in UTC or no zone, or infinity."""
    its_type = objects.type_of(value)
    has_time = its_type == s.types[_DATETIME] or its_type == s.stamp_type
    if not has_time and its_type != s.types[_DATE]:
        return math.inf
    has_zone = has_time and objects.has_zone(value) != 0
    if has_zone and objects.zone_of(value) != objects.zone_of(s.epochs[2]):
        return math.inf
    days, seconds, micro = objects.time_between(value, s.epochs[int(has_time) + int(has_zone)])
    if abs(days) >= _EXACT_DAYS:
        return math.inf
    return ((days * 86_400 + seconds) * 1_000_000 + micro) / 1e6  # type: ignore[no-any-return]


@kernel
def _slot_of(s: Reading, name: int, slot_before: int) -> int:
    """Return a name's slot, or 0."""
    slot = int(s.next_slots[slot_before])
    if s.names[slot] == name:
        return slot
    # Comparing any other name could run a user's code.
    is_plain = objects.type_of(name) == s.types[_TEXT] or objects.type_of(name) == s.types[_WHOLE]
    found = objects.dict_get(s.slot_of, name) if is_plain else 0
    s.next_slots[slot_before] = slot = objects.as_integer(found) if found else 0
    return slot


@kernel
def _text_code(name: int) -> int:
    """Return what `name_code` gives for text, or -1 if UTF-8 cannot hold it."""
    start, length = objects.utf8(name)
    crc = _TEXT_MARK ^ _CRC_MASK
    for i in range(length):
        crc ^= objects.byte_at(start + i)
        for _ in range(8):
            crc = (crc >> 1) ^ (_CRC_POLYNOMIAL * (crc & 1))
    return crc ^ _CRC_MASK if start else -1


@kernel
def _stranger(s: Reading, name: int, value: int) -> tuple[int, float]:
    """Return the entry of a feature without a slot. Its value is as for `_plain_value`."""
    if objects.type_of(name) != s.types[_TEXT] or objects.dict_get(s.nominal, name):
        return 0, math.inf
    code, number = _text_code(name), _plain_value(s, _NUMBER, value)
    if s.first_words and objects.type_of(value) == s.types[_TEXT]:
        found = objects.dict_get(s.first_words, value)
        number = objects.as_float(found) if found else math.inf
    if code < 0:
        return 0, math.inf
    if abs(number) < math.inf:
        objects.append(s.strangers, name)
        s.has_strangers = 1
    return -1 - code, number


@kernel
def read_dict(s: Reading, x: int) -> bool:
    """Take the plain entries of `x`, and say whether those are all."""
    rows, position, n, slot = s.rows, 0, 0, 0
    rows.starts[1] = -1
    if s.has_left_over:
        objects.clear(s.left_over)
    if s.has_strangers:
        objects.clear(s.strangers)
    s.has_left_over = s.has_strangers = 0
    if objects.type_of(x) != s.types[_DICT] or objects.dict_size(x) > s.widest:
        return False
    has_room = 2 * objects.dict_size(x) <= rows.n_entries  # and so for features without a slot
    for _ in range(objects.dict_size(x)):
        position, name, value = objects.dict_next(x, position)
        if objects.type_of(value) == s.types[_NONE]:
            continue
        entry = slot = _slot_of(s, name, slot)
        number = _plain_value(s, s.kinds[slot], value) if slot else math.inf
        if slot == 0 and has_room:
            entry, number = _stranger(s, name, value)
        if abs(number) == math.inf and s.clock_slots[slot]:
            number = _plain_date(s, value)
            rows.slots[n], rows.values[n] = s.clock_slots[slot], number
            n += number < math.inf
        if abs(number) == math.inf:
            objects.append(s.left_over, name)
            s.has_left_over = 1
        elif number == number:
            rows.slots[n], rows.values[n] = entry, number
            n += 1
    rows.starts[1] = n
    return not s.has_left_over


def _viewer(tables: Tables) -> Callable[[str], Any]:
    """Return what gives a flat view of a table. The views share one buffer, to save memory."""
    arena, padding, place_of = tables.scratch_arena
    whole: Any = memoryview(arena)[padding:]

    def view(name: str) -> Any:
        (shape, start), dtype = place_of(name), tables.tables[name].dtype
        return whole[start : start + math.prod(shape) * dtype.itemsize].cast(dtype.char)

    return view


class RowReader:
    """Holds the row that a kernel is to work on. Nothing here is learned."""

    def __init__(self, vocabulary: Vocabulary, n_slots: int, n_answers: int) -> None:
        self.vocabulary, self._nominal = vocabulary, dict.fromkeys(vocabulary.nominal)
        self._left_over, self._strangers = list[Hashable](), list[Hashable]()
        self.reading = Reading(
            slots=n_slots,
            widest=vocabulary.widest,
            slot_of=id(vocabulary.slots),
            word_codes=id(WORD_CODES.recent),
            nominal_codes=id(NOMINAL_CODES.recent),
            first_words=id(FIRST_WORDS) * vocabulary.takes_text,
            nominal=id(self._nominal),
            left_over=id(self._left_over),
            strangers=id(self._strangers),
            none=id(None),
        )
        self.reading.types[:] = list(map(id, _TYPES))
        self.reading.epochs[:] = id(FIRST_DAY), id(EPOCH), id(UTC_EPOCH)
        self.reading.stamp_type = id(pandas.Timestamp) if (pandas := get_pandas()) else 0
        view = _viewer(self.reading)
        self._kinds, self._names, self._clock_slots = map(view, ("kinds", "names", "clock_slots"))
        self._allocate(n_slots, n_answers)
        self.meet(vocabulary.slots)

    def _allocate(self, n_entries: int, n_answers: int) -> None:
        rows = Rows(height=1, n_entries=n_entries, n_answers=n_answers)
        self.reading.rows, self.reading.rows_address = self.rows, self.address = rows, rows.address
        # A memoryview reads and writes one number several times faster than an array.
        view = _viewer(rows)
        self.starts, self.slots, self.values = map(view, ("starts", "slots", "values"))
        self.targets, self.weights = map(view, ("targets", "weights"))
        self.answers, self.issued, self.levels = map(view, ("answers", "issued", "levels"))

    def meet(self, names: Iterable[Hashable]) -> None:
        """Note how some features that have just got slots are to be read, given their own keys."""
        vocabulary, slots = self.vocabulary, self.vocabulary.slots
        for name in names:
            self._names[slots[name]] = id(name)
            if name in vocabulary.categories:
                self._kinds[slots[name]] = _NOMINAL if vocabulary.is_nominal(name) else _WORD
            elif name in vocabulary.sparse:
                self._kinds[slots[name]] = _SPARSE
            elif type(name) is Clock and not name.part and name.feature in slots:
                self._clock_slots[slots[name.feature]] = slots[name]

    def finish(self, x: Any) -> Unknown:
        """Read what `read_dict` has just left over. Return the features that have no slot."""
        n, rest = self.starts[1], {}
        strangers = {k: type(x[k]) is str for k in self._strangers} if self._strangers else {}
        for name in self._left_over:
            value = x[name]
            slot = self.vocabulary.slots.get(name, 0) if isinstance(value, datetime.date) else 0
            if self._clock_slots[slot]:
                self.slots[n], self.slots[n + 1] = slot, self._clock_slots[slot]
                self.values[n], self.values[n + 1] = instant_and_clock(value)
                n += 2
            else:
                rest[name] = value
        self._left_over.clear()  # here, since a name's finaliser must not run in the kernel
        if n >= 0 and not rest:
            self.starts[1] = n
            return strangers
        slots, values, unknown = self.vocabulary.encode(rest if n >= 0 else x)
        n = max(n, 0)
        if (room := 2 * len(x) if unknown else n + len(slots)) > len(self.slots):
            with uninterrupted():
                taken = self.slots[:n], self.values[:n]
                self._allocate(room, len(self.answers))
                self.slots[:n], self.values[:n] = taken
        for slot, value in zip(slots, values):
            self.slots[n], self.values[n] = slot, value
            n += 1
        self.starts[1] = n
        return strangers | unknown

    def present_slots(self) -> Iterable[int]:
        return self.slots[: self.starts[1]]  # type: ignore[no-any-return]
