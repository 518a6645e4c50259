"""From experts' names to the slots of a `Panel`: who is known, who joins and who is forgotten."""

import functools
import math
import operator
import struct
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from river_lanol._inputs.frames import Floats
from river_lanol._inputs.values import name_code
from river_lanol._runtime.chunks import learn_in_chunks
from river_lanol._runtime.locks import new_lock
from river_lanol._timing.replay import Lesson
from river_lanol.combiners import _rounds
from river_lanol.combiners._forecasts import Allowed, Table
from river_lanol.combiners._losses import LARGEST
from river_lanol.combiners._panel import Panel
from river_lanol.combiners._rounds import FIND, ISSUED, LEARN, MOST_NOTES, NOTE

_CELLS_PER_CHUNK = 1 << 16
_MOST_GIVEN = 1 << 20  # forecasts that are kept under ids

_name_code = functools.lru_cache(maxsize=4096)(name_code)


class Roster:
    """A panel and the names of its experts. Callers hold `lock`, except around `play_many`."""

    def __init__(
        self, panel: Panel, priors: Mapping[Any, float], names: Sequence[Any] = (), given: Any = ()
    ) -> None:
        self.panel, self.priors = panel, priors
        self.slots = {name: slot for slot, name in enumerate(names)}
        if not len(names) == len(self.slots) == panel.n_experts:
            raise ValueError("the experts' names do not match their table")
        self.given: dict[int, dict[Any, float]] = dict(given)  # under an id, by the note's serial
        self.lock = new_lock()
        # The last row's layout. Most streams never change it. A width of -1 forbids its reuse.
        self._names: list[Any] = []
        self._width, self._code = -1, 0
        self._pick: Callable[[Any], Any] = tuple
        self._pack: Callable[..., Any] = tuple

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        with self.lock:
            return type(self)(self.panel.resized(), self.priors, list(self.slots), self.given)

    def save(self) -> dict[str, Any]:
        names, notes = list(self.slots), max(self.panel.ledger.n_notes, 1)
        # A signal handler may have interrupted the adding of experts that are not yet named.
        snug = self.panel.resized(awake=max(len(names), 1), n_experts=len(names), notes=notes)
        return {"experts": names, "tables": snug.save(), "given": dict(self.given)}

    def play(self, x: Mapping[Any, Any], mode: int, y: float, w: float, allowed: Allowed) -> float:
        """Return the prediction for `x`, and do with it as `mode` says."""
        if type(x) is dict and len(x) == self._width:
            try:
                self._pack(*self._pick(x))
            except (KeyError, OverflowError, struct.error):
                pass
            else:
                result = _rounds.play_one(
                    self._code, self.panel.address, len(x), mode, y, w, allowed.low, allowed.high
                )
                if result == result:
                    return result
        awake = allowed.awake(x)
        self.check_width(len(x))
        if mode & LEARN and w > 0:
            self._admit(list(awake))
        names = self._lay_out([name for name in x if name in awake or name in self.slots])
        self.panel.row[: len(names)] = [awake.get(name, math.nan) for name in names]
        address = self.panel.address
        return _rounds.play_one(self._code, address, len(names), mode, y, w, -LARGEST, LARGEST)

    def _play_by_id(self, id: int, *arguments: Any) -> float:
        self.panel.id, self.panel.serial = id, 0
        try:
            return self.play(*arguments)
        finally:
            self.panel.id = 0

    def ask_by_id(self, x: Mapping[Any, Any], id: int, allowed: Allowed) -> float:
        prediction = self._play_by_id(id, x, NOTE, 0.0, 0.0, allowed)
        if len(self.given) > 2 * MOST_NOTES or len(self.given) * len(x) > _MOST_GIVEN:
            self.given = dict(list(self.given.items())[len(self.given) // 2 :])
        if serial := self.panel.serial:
            self.given[serial] = allowed.awake(x)
        return prediction

    def learn_by_id(
        self, x: Mapping[Any, Any], id: int, y: float, w: float, allowed: Allowed
    ) -> None:
        self._play_by_id(id, x, FIND, y, w, allowed)
        serial = self.panel.serial
        self.play(self.given.pop(serial, x), LEARN | ISSUED * (serial > 0), y, w, allowed)

    def warm_up(self) -> None:
        self.play({}, 0, 0.0, 0.0, Allowed())
        self._play_block([], np.zeros((1, 0)), np.zeros(1, np.int64), np.zeros(1), np.zeros(1))

    def played(self) -> dict[Any, float]:
        """Return the weights behind the prediction that `play` last gave."""
        return dict(zip(self._names, self.panel.played[: len(self._names)].tolist()))

    def check_width(self, width: int) -> None:
        if width > self.panel.most_experts:
            raise ValueError(
                f"This row has {width:,} experts, and the limit is {self.panel.most_experts:,}. "
                "Leave some out, or combine them in groups."
            )

    def play_many(self, table: Table, lesson: Lesson) -> tuple[Floats, Floats]:
        """Return each row's prediction and the weights behind it. Other threads get their turns."""
        rows, modes = lesson.rows, np.where(lesson.is_label, FIND | LEARN, NOTE)
        # A label that follows its own question needs no second look at the row.
        is_prompt = np.append(False, rows[1:] == rows[:-1])[: len(rows)]
        modes[np.flatnonzero(is_prompt) - 1] |= FIND | LEARN
        rows, modes, start = rows[~is_prompt], modes[~is_prompt], 0
        predictions, played = np.empty(len(table.rows)), np.empty(table.rows.shape)
        shown = NOTE if (modes & NOTE).any() else LEARN

        def play_on(n_done: int) -> int:
            nonlocal start
            piece = slice(start, start + 1 + _CELLS_PER_CHUNK // max(len(table.names), 1))
            at, y = rows[piece], lesson.targets[rows[piece]]
            w = lesson.weights[at] * (modes[piece] & LEARN > 0)
            with self.lock:
                weights = self._play_block(table.names, table.rows[at], modes[piece], y, w)
            done = modes[start : start + len(weights)]
            kept = np.flatnonzero(done & shown)
            predictions[at[kept]], played[at[kept]] = y[kept], weights[kept]
            start += len(done)
            return n_done + int(np.count_nonzero(done & LEARN))

        if lesson.is_label.any():
            learn_in_chunks(play_on, len(table.rows), lesson.progress)
        while start < len(rows):
            play_on(0)
        return predictions, played

    def _play_block(
        self, names: list[Any], rows: Floats, modes: NDArray[np.int64], y: Floats, w: Floats
    ) -> Floats:
        """Play some rows up to the next at which a newcomer joins, as `_rounds.play_block` does."""
        joining = ~np.isnan(rows[:, [name not in self.slots for name in names]])
        arrivals = np.flatnonzero(joining.any(axis=1) & (w > 0))
        stop = arrivals[0] if len(arrivals) else len(rows)
        if stop == 0:
            target, x = y[0], dict(zip(names, rows[0].tolist()))
            weights = self._play_block(names, rows[:1], modes[:1] & NOTE, y[:1], np.zeros(1))
            self.play(x, FIND | LEARN, target, w[0], Allowed())
            return weights
        place = {name: column for column, name in enumerate(names)}
        order = [place[name] for name in self._lay_out(names)]
        block = np.ascontiguousarray(rows[:stop, order])
        n_played = _rounds.play_block(self._code, self.panel.address, block, modes, y, w)
        return block[:n_played, np.argsort(order)]

    def _newcomers(self, names: Collection[Any]) -> list[Any]:
        # Sums run in the order of the slots, so that order must not come from the dict's.
        return sorted((name for name in names if name not in self.slots), key=repr)

    def _make_room(self, n: int) -> None:
        self._width, panel = -1, self.panel
        if n > panel.awake:
            panel = panel.resized(awake=min(2 * n, panel.most_experts))
        if panel.ledger.n_notes - panel.ledger.n_vacant == panel.notes < MOST_NOTES:
            panel = panel.resized(notes=min(4 * panel.notes, MOST_NOTES))
        panel.issued[:], self.panel = self.panel.issued, panel

    def _lay_out(self, given: Collection[Any]) -> list[Any]:
        known = sorted((name for name in given if name in self.slots), key=self.slots.__getitem__)
        self._names = names = known + self._newcomers(given)
        self._make_room(n := len(names))
        self.panel.health.warn(self.panel.ledger)
        self._code, self.panel.code = _rounds.take_row(), type(self.panel).rule()
        self.panel.names[:n] = list(map(_name_code, names))
        self.panel.slots[:n] = [self.slots.get(name, -1) for name in names]
        self.panel.row_priors[:n] = [self.priors.get(name, 1.0) for name in names]
        if len(known) == n > 1:
            self._width, self._pick = n, operator.itemgetter(*names)
            self._pack = functools.partial(struct.Struct(f"{n}d").pack_into, self.panel.row.data, 0)
        return names

    def _admit(self, awake: list[Any]) -> None:
        if not (newcomers := self._newcomers(awake)):
            return
        if len(self.slots) + len(newcomers) > self.panel.most_experts:
            self._forget(awake)
        self._make_room(len(self.slots) + len(newcomers))
        self.panel.add_experts(len(newcomers))
        self.slots.update((name, slot) for slot, name in enumerate(newcomers, len(self.slots)))

    def _forget(self, awake: list[Any]) -> None:
        """Drop the longest sleepers: a quarter of the table at once, so that this is rare."""
        names = list(self.slots)
        needed = [self.slots[name] for name in awake if name in self.slots]
        recency = self.panel.last_awake[: len(names)].copy()
        recency[needed] = self.panel.clock + 1
        n_kept = len(needed) + max(self.panel.most_experts * 3 // 4 - len(awake), 0)
        kept = np.sort(np.argsort(-recency, kind="stable")[:n_kept])
        panel = self.panel.resized()  # a copy, so that a signal handler never saves half the move
        panel.keep(kept)
        panel.issued[:] = self.panel.issued
        self.panel, self.slots = panel, {names[old]: slot for slot, old in enumerate(kept)}
