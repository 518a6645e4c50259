"""Predictions that wait for their labels.

A note has a place, at which its owner keeps what was said, and is found again by its id, or
else by a hash of the row's features. When the ledger is full, a note's chance to stay falls as one
over its age, so some are there at any delay. Each bucket lists its notes from the oldest.

    heads[bucket] ─▶ note ─later─▶ note ─▶ -1
"""

from typing import Any

import numpy as np

from river_lanol._inputs.rows import Rows
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch, scratch_integer, size, table
from river_lanol._runtime.lanes import scramble, total
from river_lanol._runtime.tables import Elastic, Tables

N_ANSWERS, LOW_END, HIGH_END, ANSWER = range(4)  # in `answers`; a class's follow the first
_STEPS = 2.0**16  # of a sketch, in 1
_LARGEST_SKETCHED = 1e7  # a category or a date is hashed
_FAR = 1e15  # from any sketch
_CANDIDATES = 12  # notes compared for each one dropped
_MOST_REPEATS = 3  # of one question, as for a class, its probability and an interval


def per_note(dtype: type, *axes: str | int, below: str | None = None) -> np.ndarray:
    return table(dtype, "notes", *axes, used="n_notes", below=below)  # type: ignore[no-any-return]


class Ledger(Tables):
    elastic = Elastic("notes", 0.15, least=1, most=2**16, yields=True, sure_share=0.015)

    notes = size()
    outputs = size()  # 0 if the owner keeps the answers
    n_notes = integer(at_most="notes")  # places ever used
    n_vacant = integer(at_most="n_notes")
    n_opened = integer()
    n_dropped = integer()
    n_repeats = integer()  # of the newest note's question
    newest = integer()  # its place
    vacant = table(np.int32, "notes", used="n_vacant", below="n_notes")
    keys = per_note(np.int64)
    serials = per_note(np.int64)  # 0 where vacant
    successors = per_note(np.int32)  # the place of the next note opened
    sketches = per_note(np.float32, 8)
    times = per_note(np.int64)  # the rows that had been learned
    horizons = per_note(np.float32)  # how far ahead a dated row lay, or 0
    answers = per_note(np.float64, "answer_width")
    # The choice among equal rows; see `repeats`.
    opened_by_last_label = integer()
    longest_pause = integer()  # the most predictions between two labels
    last_in_turn = integer()  # a serial number
    in_turn_share = real()
    again_share = real()
    # The search for a row whose numbers were changed on the way; see `matching`.
    cursor = integer()
    exact_share = real()
    near_share = real()
    near_gap = real()
    search_credit = real()
    sketch_moments = table(np.float32, 2, 8)

    # An index, with each place as 1 more than it is, so that fresh memory is empty.
    heads = scratch(np.int32, "buckets")
    tails = scratch(np.int32, "buckets")
    later = scratch(np.int32, "notes", used="n_notes")
    key = scratch_integer()  # of the current row
    id = scratch_integer()  # its code, or 0
    sums = scratch(np.float64, 1, 8)
    sketch = scratch(np.float32, 1, 8)

    @property
    def buckets(self) -> int:
        return max(int(self.notes) // 4, 1)

    @property
    def answer_width(self) -> int:
        return self.outputs and ANSWER + int(self.outputs)

    def shrink(self, room: int) -> None:
        """Keep the newest notes. Those past the end move to the places of the others."""
        if self.n_notes <= room:
            return
        ranked = np.argsort(-self.serials[: self.n_notes], kind="stable")
        kept, dropped = ranked[:room], ranked[room:]
        self.n_dropped += int(np.count_nonzero(self.serials[dropped]))
        movers, homes = kept[kept >= room], dropped[dropped < room]
        place_of = np.arange(self.n_notes)
        place_of[movers] = homes
        for name, field in self.tables.items():
            if field.used == "n_notes":
                getattr(self, name)[homes] = getattr(self, name)[movers]
        moved = [self.newest, self.cursor, *self.successors[:room]]
        self.newest, self.cursor, *successors = place_of.take(moved, mode="clip").tolist()
        self.successors[:room] = successors
        vacant = np.flatnonzero(self.serials[:room] == 0)
        self.n_notes, self.n_vacant = room, len(vacant)
        self.vacant[: len(vacant)] = vacant

    def restore(self) -> None:
        places = np.flatnonzero(self.serials[: self.n_notes])
        if len(places):
            buckets = self.keys[places] % self.buckets
            order = np.lexsort((self.serials[places], buckets))
            places, buckets = places[order], buckets[order]
            is_last = np.append(buckets[1:] != buckets[:-1], True)
            is_first = np.roll(is_last, 1)
            self.later[places] = np.where(is_last, 0, np.roll(places, -1) + 1)
            self.heads[buckets[is_first]] = places[is_first] + 1
            self.tails[buckets[is_last]] = places[is_last] + 1

    def verify(self) -> None:
        vacant = np.flatnonzero(self.serials[: self.n_notes] == 0)
        if not np.array_equal(vacant, np.sort(self.vacant[: self.n_vacant])):
            raise ValueError("the ledger's vacant places are not those listed")


@kernel
def begin_row(s: Ledger, id: int) -> None:
    """Begin the `key` and `sketch` of a new current row."""
    s.id, s.key, s.sums[0] = id, 0, 0.0


@kernel
def add_feature(s: Ledger, name: int, value: float) -> None:
    if value == value:
        s.key += scramble(name, value + 0.0)
        # Whole steps add up exactly, in any order.
        steps = value * _STEPS if abs(value) < _LARGEST_SKETCHED else scramble(0, value) >> 22
        s.sums[0, name & 7] += np.rint(steps)


@kernel
def end_row(s: Ledger) -> None:
    s.sketch[0] = s.sums[0] * (1.0 / _STEPS)


@kernel
def identify_row(s: Ledger, name_codes: Any, rows: Rows, row: int, id: int) -> None:
    """Make a row the current one. Its key is the same before and after its features have slots."""
    begin_row(s, id)
    for i in range(rows.starts[row], rows.starts[row + 1]):
        slot = rows.slots[i]
        add_feature(s, int(name_codes[slot]) if slot >= 0 else -1 - slot, rows.values[i])
    end_row(s)


@kernel
def close_note(s: Ledger, place: int) -> None:
    bucket, before = s.keys[place] % len(s.heads), 0
    at = s.heads[bucket]
    while at and at != place + 1:
        before, at = at, s.later[at - 1]
    if at == 0:  # it is closed already
        return
    if before:
        s.later[before - 1] = s.later[place]
    else:
        s.heads[bucket] = s.later[place]
    if s.tails[bucket] == at:
        s.tails[bucket] = before
    s.serials[place], s.vacant[s.n_vacant] = 0, place
    s.n_vacant += 1


@kernel
def _first_with(s: Ledger, key: int, at: int) -> int:
    while at and s.keys[at - 1] != key:
        at = s.later[at - 1]
    return at - 1


@kernel
def oldest_equal(s: Ledger, key: int) -> int:
    """Return the place of the oldest note under `key`, or -1."""
    return _first_with(s, key, s.heads[key % len(s.heads)])


@kernel
def next_equal(s: Ledger, place: int) -> int:
    """Return the place of the next note under the same key, or -1."""
    return _first_with(s, s.keys[place], s.later[place])


@kernel
def _drop_one(s: Ledger) -> None:
    victim, worst, place = 0, -1.0, scramble(s.n_opened, 0.0) % s.notes
    for _ in range(_CANDIDATES):
        staleness = (s.n_opened - s.serials[place]) * float(scramble(s.serials[place], -1.0))
        if staleness > worst:
            victim, worst = place, staleness
        place = place + 1 if place + 1 < s.notes else 0
    close_note(s, oldest_equal(s, s.keys[victim]))
    s.n_dropped += 1


@kernel
def open_note(s: Ledger, now: int) -> int:
    """Return the place of a new note on the current row, or -1 if it has just had one."""
    newest, key = min(s.newest, s.notes - 1), s.id or s.key
    is_repeat = s.serials[newest] > 0 and s.keys[newest] == key and s.times[newest] == now
    is_repeat = is_repeat and oldest_equal(s, key) == newest  # or else rows repeat by nature
    is_repeat = is_repeat and total(abs(s.sketches[newest] - s.sketch[0])) == 0.0
    s.n_repeats = s.n_repeats + 1 if is_repeat else 0
    if 0 < s.n_repeats <= _MOST_REPEATS:
        return -1
    if s.n_vacant == 0 and s.n_notes == s.notes:
        _drop_one(s)
    if s.n_vacant:
        s.n_vacant -= 1
        place = int(s.vacant[s.n_vacant])
    else:
        place, s.n_notes = s.n_notes, s.n_notes + 1
    s.n_opened += 1
    s.successors[newest], s.successors[place], s.newest = place, place, place
    s.keys[place], s.serials[place], s.sketches[place] = key, s.n_opened, s.sketch[0]
    s.times[place], s.horizons[place], s.later[place] = now, 0.0, 0
    bucket = key % len(s.heads)
    if s.tails[bucket]:
        s.later[s.tails[bucket] - 1] = place + 1
    else:
        s.heads[bucket] = place + 1
    s.tails[bucket] = place + 1
    return place


@kernel
def claim_note(s: Ledger, place: int) -> None:
    """Keep a note from being found by another row. It stays in its bucket."""
    s.keys[place], s.sketches[place] = s.keys[place] + (len(s.heads) << 40), _FAR
