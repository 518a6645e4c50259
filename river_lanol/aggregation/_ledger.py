"""What was said about each row when it was predicted, kept until its label comes."""

import bisect
import cmath
import functools
import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from river_lanol._inputs.values import label_code
from river_lanol._runtime import checks

CAPACITY = 4096  # notes
_MOST_NUMBERS = 2**18  # in all notes, for models with many members or classes
_MOST_REPEATS = 32  # notes on one row; more would be from predictions that get no label
_NEIGHBOURS = 24  # on each side, searched for a row whose numbers have moved
_HABIT = 16  # labels
_GOLDEN = (math.sqrt(5) - 1) / 2


def scattered(count: int) -> float:
    """Return a number in [0, 1). Those of any regular run of counts are spread evenly."""
    return count * _GOLDEN % 1.0


class Print(NamedTuple):
    """A row in a few numbers. Key order, and features that are 0 or missing, leave no mark."""

    words: int  # a hash of all but the numbers
    place: tuple[float, ...]  # a projection of the numbers, which roughly keeps distances
    exact: int  # a hash of the whole


@functools.lru_cache(maxsize=16384)
def _feature(name: Hashable) -> tuple[float, complex, complex]:
    code = label_code(name)
    return code, cmath.rect(1, math.tau * code), cmath.rect(1, math.tau * (code * 2**24 % 1))


def fingerprint(x: Mapping[Any, Any]) -> Print:
    """Return the same for equal rows, in any process."""
    if not isinstance(x, Mapping):
        raise TypeError(f"x must be a dict of features, not {checks.shown(x)}.")
    words = numbers = 0
    first = second = 0j
    for name, value in x.items():
        code, first_turn, second_turn = _feature(name)
        if type(value) is not float and isinstance(value, checks.NUMBER_TYPES):
            value = checks.as_float(value)
        if type(value) is float and abs(value) < 1e150:
            if value:
                numbers += hash((code, value, -value))  # -1.0 and -2.0 hash alike
                first += value * first_turn
                second += value * second_turn
        elif not checks.is_missing(value):
            words += hash((code, label_code(value)))
    return Print(words, (first.real, first.imag, second.real, second.imag), words + numbers)


class Ledger:
    """Notes by row. When full it keeps the newest and a thinning sample of the older."""

    def __init__(self) -> None:
        self.notes: dict[int, tuple[Print, Any]] = {}  # by serial number
        self.n_noted = 0
        self.n_noted_at_label = 0
        self.n_labelled = 0
        self.last_labelled = Print(0, (0.0,) * 4, 0)
        self.n_asked_again = 0  # labels in a row that came straight after a repeated prediction
        self.rescaled = 0.0  # the recent share of unknown rows that were all but a noted one
        self._by_row: dict[int, list[int]] = {}
        self._by_place: list[tuple[Print, int]] = []

    def note(self, row: Print, said: Any, n_numbers: int) -> None:
        """Keep what was said about a row, which takes about `n_numbers`."""
        capacity = min(CAPACITY, max(_MOST_NUMBERS // n_numbers, _MOST_REPEATS))
        if len(self.notes) >= capacity:
            by_worth = sorted(self.notes, key=lambda n: (self.n_noted - n) * scattered(n))
            for serial in by_worth[capacity * 3 // 4 :]:
                self._remove(serial)
        if len(repeats := self._by_row.get(row.exact, [])) >= _MOST_REPEATS:
            self._remove(repeats[0])
        self._add(self.n_noted + 1, row, said)
        self.n_noted += 1

    def take(self, row: Print) -> tuple[Any, int] | None:
        """Give up the first note on a row that is being learned, and its age in predictions."""
        self.n_labelled += 1
        serials = self._by_row.get(row.exact, [])
        self._drop_second_asking(row, serials)
        serial = serials[0] if serials else self._find_rescaled(row)
        self.last_labelled, self.n_noted_at_label = row, self.n_noted
        return None if serial is None else (self._remove(serial), self.n_noted - serial)

    def _drop_second_asking(self, row: Print, serials: list[int]) -> None:
        """Some wrappers predict each row again just before they pass its label on."""
        is_asked_again = len(serials) > 1 and serials[-1] == self.n_noted
        self.n_asked_again = self.n_asked_again + 1 if is_asked_again else 0
        # One row over and over, asked once for each late label, would look the same.
        is_routine = (
            row.exact == self.last_labelled.exact and self.n_noted - self.n_noted_at_label < 2
        )
        # With few distinct rows it also happens by chance, but not time after time.
        is_habit = self.n_asked_again >= min(self.n_labelled, _HABIT)
        if is_asked_again and is_habit and not is_routine:
            self._remove(serials[-1])

    def _find_rescaled(self, row: Print) -> int | None:
        """A scaler in front moves a row's numbers a little between its prediction and its label.

        A row that was never predicted may also lie near a note, but seldom, so that is tracked.
        """
        if not self.notes:
            return None
        middle = bisect.bisect(self._by_place, (row, 0))
        window = self._by_place[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]
        near = [(math.dist(p.place, row.place), n) for p, n in window if p.words == row.words]
        near.append((math.dist(self.last_labelled.place, row.place), 0))
        (nearest, serial), (rival, _) = [*sorted(near), (math.inf, 0)][:2]
        self.rescaled += ((serial > 0 and 3 * nearest < rival) - self.rescaled) / _HABIT
        return serial if serial and self.rescaled > 0.65 and 1.5 * nearest < rival else None

    def _add(self, serial: int, row: Print, said: Any) -> None:
        self.notes[serial] = row, said
        self._by_row.setdefault(row.exact, []).append(serial)
        bisect.insort(self._by_place, (row, serial))

    def _remove(self, serial: int) -> Any:
        row, said = self.notes.pop(serial)
        self._by_row[row.exact].remove(serial)
        if not self._by_row[row.exact]:
            del self._by_row[row.exact]
        del self._by_place[bisect.bisect_left(self._by_place, (row, serial))]
        return said

    def save(self) -> dict[str, Any]:
        """Return plain data."""
        return {
            "notes": [(serial, tuple(row), said) for serial, (row, said) in self.notes.items()],
            "last_labelled": tuple(self.last_labelled),
            "counts": (self.n_noted, self.n_noted_at_label, self.n_labelled, self.n_asked_again),
            "rescaled": self.rescaled,
        }

    def load(self, saved: dict[str, Any]) -> None:
        """Take back what `save` gave, into an empty ledger."""
        for serial, row, said in saved["notes"]:
            self._add(serial, Print(*row), said)
        self.last_labelled, self.rescaled = Print(*saved["last_labelled"]), saved["rescaled"]
        self.n_noted, self.n_noted_at_label, self.n_labelled, self.n_asked_again = saved["counts"]
        self.n_noted = max([self.n_noted, *self.notes])  # if saved in the middle of `note`
