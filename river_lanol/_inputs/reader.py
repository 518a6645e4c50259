"""One dict into the kernels' buffer.

Python's own loop over a dict would take a third of a row's time. So a kernel takes the entries
that need no thought: a plain number or date, or a recent category. It lists the other names for
`Vocabulary.encode`, which alone decides what is odd or refused.
"""

import datetime
import math
import operator
from collections.abc import Callable, Hashable, Iterable
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from narwhals.dependencies import get_pandas

from river_lanol._inputs.rows import Rows
from river_lanol._inputs.values import (
    EPOCH,
    FIRST_DAY,
    FIRST_WORDS,
    RECENT_CODES,
    UTC_EPOCH,
    Clock,
    name_code,
)
from river_lanol._inputs.vocabulary import Unknown, Vocabulary
from river_lanol._runtime import objects
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import link, scratch, scratch_integer, scratch_real, size
from river_lanol._runtime.signals import uninterrupted
from river_lanol._runtime.tables import Tables

_NUMBER, _SPARSE, _WORD, _NOMINAL = range(4)
_CRC_POLYNOMIAL, _CRC_MASK, _TEXT_MARK = 0xEDB88320, 0xFFFFFFFF, name_code("")
_DICT, _NONE, _TEXT, _DATETIME, _DATE, _OFFSET, _ZONE, _FLOAT, _WHOLE = range(9)  # in `types`
_TIMES = (datetime.datetime, datetime.date, datetime.timezone, ZoneInfo)
_NUMBERS = (float, int, bool, np.float64, np.int64, np.float32, np.int32)
_TYPES = (dict, type(None), str, *_TIMES, *_NUMBERS)
_N_TYPES, _HYPHEN = len(_TYPES), ord("-")
# The objects that all readers use. No lock guards the dicts, so they are read by their `get`.
_SHARED = {
    "none": None,
    "recent_code": RECENT_CODES.get,
    "first_word_code": FIRST_WORDS.get,
    "first_day": FIRST_DAY,
    "epoch": EPOCH,
    "utc_epoch": UTC_EPOCH,
    "parse_date": datetime.datetime.fromisoformat,
    "zone_of": operator.attrgetter("tzinfo"),
    "offset_of": datetime.datetime.utcoffset,
    "total_seconds": datetime.timedelta.total_seconds,
}


class Reading(Tables):
    """What the kernel needs, with each Python object as its `id`."""

    rows = link(Rows)
    slots = size()
    widest = scratch_integer()
    takes_text = scratch_integer()
    slot_of = scratch_integer()
    nominal = scratch_integer()
    left_over = scratch_integer()
    has_left_over = scratch_integer()
    unknown = scratch_integer()  # the names that were taken, but have no slot
    has_unknown = scratch_integer()
    none = scratch_integer()
    recent_code = scratch_integer()
    first_word_code = scratch_integer()
    first_day = scratch_integer()
    epoch = scratch_integer()
    utc_epoch = scratch_integer()
    parse_date = scratch_integer()
    zone_of = scratch_integer()
    offset_of = scratch_integer()
    total_seconds = scratch_integer()
    # What is done with a row that is read in full.
    open_modes = scratch_integer()  # those that need no help from Python
    least_target = scratch_real()
    greatest_target = scratch_real()
    driver = scratch_integer()
    rows_address = scratch_integer()
    types = scratch(np.int64, _N_TYPES)
    stamp_type = scratch_integer()  # pandas' subclass of datetime, or 0
    kinds = scratch(np.uint8, "slots")
    clock_slots = scratch(np.int32, "slots")  # 0 for a feature that is no date
    # Most rows have the very names of the last, in the same order, and then need no lookup.
    names = scratch(np.int64, "slots")  # the vocabulary keeps them alive
    next_slots = scratch(np.int32, "slots")


open_reading = opener(Reading)


@kernel
def _number_from(s: Reading, function: int, item: int) -> float:
    """Return the number that a built-in gives for an item, or else infinity."""
    result = objects.new_result(function, item) if item else 0
    number = objects.as_float(result) if result and result != s.none else math.inf
    objects.release(result)
    return number


@kernel
def _plain_value(s: Reading, kind: int, value: int, its_type: int) -> float:
    """Return a value as a number, NaN if it is missing, or infinity to leave it over."""
    if kind >= _WORD:
        is_plain = its_type == s.types[_TEXT] or (kind == _NOMINAL and its_type == s.types[_WHOLE])
        return _number_from(s, s.recent_code, value) if is_plain else math.inf
    for place in range(_FLOAT, _N_TYPES):
        if its_type == s.types[place]:
            number = objects.as_float(value)
            return math.nan if kind == _SPARSE and number == 0.0 else number
    return math.inf


@kernel
def _in_seconds(s: Reading, new_duration: int) -> float:
    seconds = _number_from(s, s.total_seconds, new_duration)
    objects.release(new_duration)
    return seconds


@kernel
def _plain_datetime(s: Reading, value: int) -> tuple[float, float]:
    zone = objects.new_result(s.zone_of, value)
    zone_type = objects.type_of(zone) if zone else 0
    objects.release(zone)
    if zone_type == s.types[_NONE]:
        instant = _in_seconds(s, objects.new_difference(value, s.epoch))
        return instant, instant
    if zone_type != s.types[_OFFSET] and zone_type != s.types[_ZONE]:  # it may be Python code
        return math.inf, math.inf
    instant = _in_seconds(s, objects.new_difference(value, s.utc_epoch))
    return instant, instant + _in_seconds(s, objects.new_result(s.offset_of, value))


@kernel
def _has_hyphens_of_a_date(text: int) -> bool:
    start, length = objects.utf8(text)
    if length < 10 or objects.byte_at(start + 4) != _HYPHEN:
        return False
    return objects.byte_at(start + 7) == _HYPHEN  # type: ignore[no-any-return]


@kernel
def _plain_date(s: Reading, value: int, its_type: int) -> tuple[float, float]:
    """Return what `instant_and_clock` gives, or an infinite clock to leave the value over."""
    if its_type == s.types[_DATE]:
        instant = _in_seconds(s, objects.new_difference(value, s.first_day))
        return instant, instant
    if its_type == s.types[_DATETIME] or its_type == s.stamp_type:
        return _plain_datetime(s, value)
    parsed = 0
    if its_type == s.types[_TEXT] and _has_hyphens_of_a_date(value):
        parsed = objects.new_result(s.parse_date, value)
    if parsed == 0:
        return math.inf, math.inf
    times = _plain_datetime(s, parsed)
    objects.release(parsed)
    return times


@kernel
def _slot_of(s: Reading, name: int, slot_before: int) -> int:
    """Return a name's slot, or 0."""
    slot = int(s.next_slots[slot_before])
    if s.names[slot] == name:
        return slot
    # Comparing any other name could run a user's code.
    its_type = objects.type_of(name)
    is_plain = its_type == s.types[_TEXT] or its_type == s.types[_WHOLE]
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
def _unknown_entry(s: Reading, name: int, value: int, its_type: int) -> tuple[int, float]:
    """Return the entry of a feature without a slot. Its value is as for `_plain_value`."""
    if objects.type_of(name) != s.types[_TEXT] or objects.dict_get(s.nominal, name):
        return 0, math.inf
    code, number = _text_code(name), _plain_value(s, _NUMBER, value, its_type)
    if s.takes_text and its_type == s.types[_TEXT]:
        number = _number_from(s, s.first_word_code, value)
    if code < 0:
        return 0, math.inf
    if abs(number) < math.inf:
        objects.append(s.unknown, name)
        s.has_unknown = 1
    return -1 - code, number


@kernel
def read_dict(s: Reading, x: int) -> bool:
    """Take the plain entries of `x`, and say whether those are all."""
    rows, position, n, slot = s.rows, 0, 0, 0
    rows.starts[1] = -1
    if s.has_left_over or s.has_unknown:
        objects.set_slice(s.left_over, 0, s.widest, 0)
        objects.set_slice(s.unknown, 0, s.widest, 0)
    s.has_left_over = s.has_unknown = 0
    if objects.type_of(x) != s.types[_DICT] or objects.dict_size(x) > s.widest:
        return False
    has_room = 2 * objects.dict_size(x) <= rows.n_entries  # and so for features without a slot
    for _ in range(objects.dict_size(x)):
        position, name, value = objects.dict_next(x, position)
        if name == 0 or value == s.none:
            continue
        entry = slot = _slot_of(s, name, slot)
        its_type = objects.type_of(value)
        number = _plain_value(s, s.kinds[slot], value, its_type) if slot else math.inf
        if slot == 0 and has_room:
            entry, number = _unknown_entry(s, name, value, its_type)
        if abs(number) == math.inf and s.clock_slots[slot]:
            instant, clock = _plain_date(s, value, its_type)
            if clock < math.inf:
                rows.slots[n], rows.values[n] = s.clock_slots[slot], clock
                n, number = n + 1, instant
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
        self._left_over, self._unknown = list[Hashable](), list[Hashable]()
        self.reading = Reading(
            slots=n_slots,
            widest=vocabulary.widest,
            takes_text=vocabulary.takes_text,
            slot_of=id(vocabulary.slots),
            nominal=id(self._nominal),
            left_over=id(self._left_over),
            unknown=id(self._unknown),
            **{name: id(item) for name, item in _SHARED.items()},
        )
        self.reading.types[:] = list(map(id, _TYPES))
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
        n, rest = self.starts[1], {name: x[name] for name in self._left_over}
        taken_unknown = {name: type(x[name]) is str for name in self._unknown}
        self._left_over.clear()  # here, since a name's finaliser must not run in the kernel
        if n >= 0 and not rest:
            return taken_unknown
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
        return taken_unknown | unknown

    def present_slots(self) -> Iterable[int]:
        return self.slots[: self.starts[1]]  # type: ignore[no-any-return]
