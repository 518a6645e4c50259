"""The ledger, its health and the judge of order, for an ensemble that runs in Python."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from river_lanol._inputs.values import label_code, name_code
from river_lanol._runtime import checks
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import entry
from river_lanol._runtime.fields import integer, part, scratch_integer
from river_lanol._runtime.tables import Tables
from river_lanol._timing import health, ledger
from river_lanol._timing.matching import find_note
from river_lanol._timing.order import Order, follow_target

CAPACITY = 4096  # notes
_MOST_NUMBERS = 2**18  # in all notes, for models with many members or classes
_LEAST_CAPACITY = 32

_name_code = functools.lru_cache(maxsize=16384)(name_code)


class Books(Tables):
    ledger = part(ledger.Ledger)
    health = part(health.Health)
    order = part(Order)
    is_history = integer(at_most=1)
    delay = scratch_integer()  # labels since the note that was last taken


_open = opener(Books)


@entry
def _note_or_find(address: int, features: Any, id: int, is_label: bool) -> int:
    """Return the serial number of the note that is opened for a row, or closed by it, or 0."""
    s = _open(address)
    notes, now = s.ledger, s.health.n_labels
    ledger.begin_row(notes, id)
    for i in range(0, len(features), 2):
        ledger.add_feature(notes, int(features[i]), features[i + 1])
    ledger.end_row(notes)
    if not is_label:
        return notes.n_opened if ledger.open_note(notes, now) >= 0 else 0
    place = find_note(notes, now)
    health.count_label(s.health, notes, place, now)
    s.is_history = health.matches_are_rare(s.health)
    if place < 0:
        return 0
    s.delay = now - notes.times[place]
    serial: int = notes.serials[place]
    ledger.close_note(notes, place)
    return serial


@entry
def _follow_target(address: int, y: float, class_share: float) -> bool:
    return follow_target(_open(address).order, min(max(y, -1e100), 1e100), class_share)


@entry
def _count_forecast(address: int, w: float, said: float, y: float, mean: float, hit: bool) -> None:
    health.count_forecast(_open(address).health, w, said, y, mean)
    health.count_interval(_open(address).health, hit)


@entry
def _count_class(address: int, w: float, p: float, share: float, watched: float, hit: bool) -> None:
    health.count_probability(_open(address).health, w, p, share, watched, hit)


def read_features(x: Mapping[Any, Any]) -> Any:
    """Return each name's code and then its value. What is 0 or missing leaves no mark."""
    if not isinstance(x, Mapping):
        raise TypeError(f"x must be a dict of features, not {checks.shown(x)}.")
    features: list[float] = []
    for name, value in x.items():
        if type(value) is not float:
            if checks.is_missing(value):
                continue
            is_number = isinstance(value, checks.NUMBER_TYPES)
            value = checks.as_float(value) if is_number else label_code(value) * 2.0**48
        if value:
            features += _name_code(name), value
    return np.array(features, np.float64)


class Notebook:
    """What was said about each row, as any object, until its label comes."""

    def __init__(self, saved: Mapping[str, Any] | None = None) -> None:
        self.books = Books.load(saved["books"]) if saved else Books(notes=CAPACITY, columns=1)
        self.said: dict[int, Any] = dict(saved["said"]) if saved else {}  # by serial number

    def save(self) -> dict[str, Any]:
        return {"books": self.books.save(), "said": dict(self.said)}

    def note(self, features: Any, id: int, said: Any, n_numbers: int) -> None:
        """Keep what was said about a row, which takes about `n_numbers`."""
        notes, room = self.books.ledger, max(_MOST_NUMBERS // n_numbers, _LEAST_CAPACITY)
        if len(self.said) > 1.25 * min(room, CAPACITY):
            if room < notes.notes:
                notes.shrink(room)
                notes.resize({"notes": room})
            self.said = {k: self.said[k] for k in np.sort(notes.serials).tolist() if k}
        if serial := _note_or_find(self.books.address, features, id, False):
            self.said[serial] = said

    def take(self, features: Any, id: int) -> Any:
        """Give up what was said about a row that is being learned, or None."""
        said = self.said.pop(_note_or_find(self.books.address, features, id, True), None)
        self.books.health.warn(self.books.ledger)
        return said

    def is_in_order(self, y: float, class_share: float = math.nan) -> bool:
        """Take in a target of history, and say whether each is much like the one before."""
        return _follow_target(self.books.address, y, class_share)

    def count_forecast(self, w: float, said: float, y: float, mean: float, is_inside: bool) -> None:
        _count_forecast(self.books.address, w, said, y, mean, is_inside)

    def count_class(self, w: float, p: float, share: float, watched: float, hit: bool) -> None:
        _count_class(self.books.address, w, p, share, watched, hit)
