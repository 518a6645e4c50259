"""One dict into the kernel's buffer, by a shortcut when its keys have been seen before."""

import array
import itertools
import operator
import struct
from typing import Any

from river_lanol._inputs.rows import Rows
from river_lanol._inputs.shortcut import Shortcut, make_shortcut
from river_lanol._inputs.vocabulary import Unknown, Vocabulary
from river_lanol._runtime.chunks import uninterrupted

_SIGHTINGS = 3  # before a layout gets a shortcut: a row with a late label comes twice by itself


def _no_shortcut(x: Any, buffer: Any) -> bool:
    return False


class RowReader:
    """Holds the row that a kernel is to work on. Nothing here is learned.

    Shortcuts hold slots, so a reader must be replaced when the vocabulary loses a feature.
    """

    def __init__(self, vocabulary: Vocabulary, width: int, n_answers: int) -> None:
        self.vocabulary = vocabulary
        self.shortcut: Shortcut = _no_shortcut
        # By the hash of a row's keys: a shortcut, which checks the keys itself, or a count so far.
        self._layouts: dict[int, tuple[Shortcut, array.array[int]] | int] = {}
        self._room_left = self._room = 2 * width + 256  # for keys, over all layouts
        self._allocate(width, n_answers)

    def _allocate(self, width: int, n_answers: int) -> None:
        rows = self.rows = Rows(height=1, n_entries=width, n_answers=n_answers)
        self.address = rows.address
        # A memoryview reads and writes one number several times faster than an array.
        self.starts, self.slots, self.values = rows.starts.data, rows.slots.data, rows.values.data
        self.targets, self.weights = rows.targets.data, rows.weights.data
        self.answers, self.issued = rows.answers[0].data, rows.issued.data
        self.levels = rows.levels.data

    def read(self, x: Any) -> Unknown:
        """Read a row that `shortcut` did not take. Return its features that have no slot."""
        self.shortcut = _no_shortcut
        keys = hash(tuple(x)) if type(x) is dict else 0
        layout = self._layouts.get(keys, 0)
        if not isinstance(layout, int) and layout[0](x, self.values):
            shortcut, known_slots = layout
            n = self.starts[1] = len(known_slots)
            self.slots[:n] = known_slots
            self.shortcut = shortcut  # last, in case of Ctrl-C
            return {}
        slots, values, unknown = self.vocabulary.encode(x)
        n = len(slots)
        if n > len(self.slots):
            with uninterrupted():
                self._allocate(n, len(self.answers))
        self.starts[1] = n
        struct.pack_into(f"{n}q", self.slots, 0, *slots)
        struct.pack_into(f"{n}d", self.values, 0, *values)
        if keys and not unknown and isinstance(layout, int):
            self._note_layout(x, keys, layout + 1)
        return unknown

    def resolve(self, unknown: Unknown) -> None:
        """Give the row that was just read the slots that its `unknown` features have since got."""
        slots, known = self.slots, self.vocabulary.slots
        places = [i for i, slot in enumerate(slots[: self.starts[1]].tolist()) if slot < 0]
        for i, name in zip(places, unknown):
            slots[i] = known[name]

    def present_slots(self) -> set[int]:
        values = self.values[: self.starts[1]].tolist()
        return set(itertools.compress(self.slots, map(operator.eq, values, values)))

    def _note_layout(self, x: dict[Any, Any], keys: int, sightings: int) -> None:
        """Build a shortcut once a layout keeps coming: a sparse row's seldom does."""
        vocabulary = self.vocabulary
        if sightings == 1:
            if self._room_left < len(x):
                self._layouts.clear()
                self._room_left = self._room
            self._room_left -= len(x) + 8
        if sightings < _SIGHTINGS:
            self._layouts[keys] = sightings
        elif vocabulary.slots.keys() >= x.keys() and vocabulary.sparse.isdisjoint(x):
            shortcut, slots = make_shortcut(vocabulary, x)
            self._layouts[keys] = shortcut, array.array(self.slots.format, slots)
