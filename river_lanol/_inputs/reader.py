"""One dict into the kernel's buffer, by a shortcut when its keys have been seen before."""

import array
from collections.abc import Callable, Hashable
from typing import Any

from river_lanol._inputs.rows import Rows
from river_lanol._inputs.vocabulary import Vocabulary
from river_lanol._runtime.chunks import uninterrupted

Shortcut = Callable[[Any, Any], bool]


def _no_shortcut(x: Any, buffer: Any) -> bool:
    return False


class RowReader:
    """Holds the row that a kernel is to work on. Nothing here is learned."""

    def __init__(self, vocabulary: Vocabulary, width: int, n_answers: int) -> None:
        self.vocabulary, self.n_values = vocabulary, 0
        self.shortcut: Shortcut = _no_shortcut
        self._layouts: dict[tuple[Any, ...], tuple[Shortcut, array.array[int]] | None] = {}
        self._room_left = self._room = 2 * width + 256  # for keys, over all layouts
        self._allocate(width, n_answers)

    def _allocate(self, width: int, n_answers: int) -> None:
        rows = self.rows = Rows(height=1, width=width, n_answers=n_answers)
        self.address = rows.address
        # A memoryview reads and writes one number several times faster than an array.
        self.slots, self.values = rows.slots.data, rows.values[0].data
        self.targets, self.weights = rows.targets.data, rows.weights.data
        self.answers, self.issued = rows.answers[0].data, rows.issued.data

    def read(self, x: Any) -> dict[Hashable, bool]:
        """Read a row that `shortcut` did not take. Return its features that have no slot."""
        self.shortcut = _no_shortcut
        keys = tuple(x) if type(x) is dict else ()
        if layout := self._layouts.get(keys):
            shortcut, slots = layout
            if shortcut(x, self.values):
                self.slots[: len(slots)] = slots
                self.n_values, self.shortcut = len(slots), shortcut  # last, in case of Ctrl-C
                return {}
        encoded = self.vocabulary.encode(x)
        n = self.n_values = len(encoded.slots)
        if n > len(self.slots):
            with uninterrupted():
                self._allocate(n, len(self.answers))
        self.slots[:n] = array.array(self.slots.format, encoded.slots)
        self.values[:n] = array.array("d", encoded.values)
        if keys and not layout and not encoded.unknown:
            self._note_layout(x, keys)
        return encoded.unknown

    def present_slots(self) -> set[int]:
        n = self.n_values
        return {slot for slot, value in zip(self.slots[:n], self.values[:n]) if value == value}

    def _note_layout(self, x: dict[Any, Any], keys: tuple[Any, ...]) -> None:
        """Build a shortcut the second time that a layout comes: a sparse row's seldom does."""
        if keys not in self._layouts:
            if self._room_left < len(keys):
                self._layouts.clear()
                self._room_left = self._room
            self._layouts[keys] = None
            self._room_left -= len(keys) + 8
        elif all(name in self.vocabulary.slots for name in keys):
            shortcut, slots = self.vocabulary.shortcut(x)
            self._layouts[keys] = shortcut, array.array(self.slots.format, slots)
