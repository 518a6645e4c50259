"""From experts' names to the slots of a `Panel`: who is known, who joins and who is forgotten."""

import functools
import math
import operator
import struct
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from river_lanol._inputs.frames import Floats, read_each
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress, learn_in_chunks
from river_lanol._runtime.locks import new_lock
from river_lanol.combiners._losses import LARGEST
from river_lanol.combiners._panel import Panel

_CELLS_PER_CHUNK = 1 << 16


@dataclass(frozen=True, slots=True)
class Allowed:
    """The values that a row may hold."""

    what: str = "forecast"
    low: float = -LARGEST
    high: float = LARGEST
    advice: str = "must be finite"

    def read(self, name: Hashable, value: Any) -> float:
        """Return an expert's value as a float, NaN if it sleeps, or refuse it."""
        if type(value) is float and self.low <= value <= self.high:
            return value
        if checks.is_missing(value) or (isinstance(value, dict) and not value):
            return math.nan
        start = f"The {self.what} of expert {checks.shown(name)} is {checks.shown(value)}"
        if not isinstance(value, checks.NUMBER_TYPES):
            raise TypeError(
                f"{start}, which is not a number. Convert it (see `converters` in River), or give "
                "None to let the expert sleep."
            )
        if not self.low <= (number := checks.as_float(value)) <= self.high:
            raise ValueError(f"{start}, but {self.advice}. Give None to let the expert sleep.")
        return number

    def read_column(self, name: Hashable, values: Floats | list[Any]) -> Floats | list[float]:
        """Do as `read` for an expert's values in a batch."""
        if isinstance(values, list) or ((values < self.low) | (values > self.high)).any():
            return read_each(lambda value: self.read(name, value), list(values))
        return values


class Roster:
    """A panel and the names of its experts. Callers hold `lock`, except around `learn_many`."""

    def __init__(self, panel: Panel, priors: Mapping[Any, float], names: Sequence[Any] = ()):
        self.panel, self.priors = panel, priors
        self.slots = {name: slot for slot, name in enumerate(names)}
        if not len(names) == len(self.slots) == panel.n_experts:
            raise ValueError("the experts' names do not match their table")
        self.lock = new_lock()
        # The last row's layout. Most streams never change it. A width of -1 forbids its reuse.
        self._names: list[Any] = []
        self._width = -1
        self._pick: Callable[[Any], Any] = tuple
        self._pack: Callable[..., Any] = tuple

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        with self.lock:
            return type(self)(self.panel.resized(), self.priors, list(self.slots))

    def play(self, x: Mapping[Any, Any], y: float, w: float, allowed: Allowed) -> float:
        """Return the prediction for `x`, and then learn from it with weight `w`."""
        if type(x) is dict and len(x) == self._width:
            try:
                self._pack(*self._pick(x))
            except (KeyError, OverflowError, struct.error):
                pass
            else:
                panel = self.panel
                result = panel.play(panel.address, self._width, y, w, allowed.low, allowed.high)
                if result == result:
                    return result
        return self._play_any(x, y, w, allowed)

    def played(self) -> dict[Any, float]:
        """Return the weights behind the prediction that `play` last gave."""
        return dict(zip(self._names, self.panel.played_weights(len(self._names)).tolist()))

    def _play_any(self, x: Mapping[Any, Any], y: float, w: float, allowed: Allowed) -> float:
        if not isinstance(x, Mapping):
            raise TypeError(
                f"Expected a dict of {{expert: {allowed.what}}}, not {checks.shown(x)}."
            )
        self.check_width(len(x))
        values = {name: allowed.read(name, value) for name, value in x.items()}
        values = {k: value for k, value in values.items() if value == value or k in self.slots}
        if w > 0:
            self._admit([name for name, value in values.items() if value == value])
        names = self._lay_out(values)
        self.panel.row[: len(names)] = [values[name] for name in names]
        return self.panel.play(self.panel.address, len(names), y, w, -LARGEST, LARGEST)

    def check_width(self, width: int) -> None:
        if width > self.panel.most_experts:
            raise ValueError(
                f"This row has {width:,} experts, and the limit is {self.panel.most_experts:,}. "
                "Leave some out, or combine them in groups."
            )

    def play_many(
        self, names: list[Any], rows: Floats, y: Floats, w: Floats
    ) -> tuple[Floats, Floats]:
        """Play checked rows up to the next at which a stranger joins.

        Return their predictions and the weights behind them.
        """
        joining = ~np.isnan(rows[:, [name not in self.slots for name in names]])
        arrivals = np.flatnonzero(joining.any(axis=1) & (w > 0))
        stop = arrivals[0] if len(arrivals) else len(rows)
        if stop == 0 and len(rows):
            before = self.play_many(names, rows[:1], y[:1], np.zeros(1))
            self._play_any(dict(zip(names, rows[0].tolist())), y[0], w[0], Allowed())
            return before
        place = {name: column for column, name in enumerate(names)}
        order = [place[name] for name in self._lay_out(names)]
        block, predictions = np.ascontiguousarray(rows[:stop, order]), np.empty(stop)
        self.panel.play_many(
            self.panel.address, block, y[:stop].copy(), w[:stop].copy(), predictions
        )
        return predictions, block[:, np.argsort(order)]

    def learn_many(
        self, names: list[Any], rows: Floats, y: Floats, w: Floats, progress: Progress
    ) -> tuple[Floats, Floats]:
        """Play all rows, letting other threads in between pieces."""
        predictions, played = np.empty(len(rows)), np.empty(rows.shape)

        def learn_from(start: int) -> int:
            piece = slice(start, start + 1 + _CELLS_PER_CHUNK // max(len(names), 1))
            with self.lock:
                done = self.play_many(names, rows[piece], y[piece], w[piece])
            stop = start + len(done[0])
            predictions[start:stop], played[start:stop] = done
            return stop

        learn_in_chunks(learn_from, len(rows), progress)
        return predictions, played

    def _strangers(self, names: Collection[Any]) -> list[Any]:
        # Sums run in the order of the slots, so that order must not come from the dict's.
        return sorted((name for name in names if name not in self.slots), key=repr)

    def _make_room(self, n: int) -> None:
        self._width = -1
        if n > self.panel.awake:
            self.panel = self.panel.resized(awake=min(2 * n, self.panel.most_experts))

    def _lay_out(self, given: Collection[Any]) -> list[Any]:
        known = sorted((name for name in given if name in self.slots), key=self.slots.__getitem__)
        self._names = names = known + self._strangers(given)
        self._make_room(n := len(names))
        self.panel.slots[:n] = [self.slots.get(name, -1) for name in names]
        self.panel.row_priors[:n] = [self.priors.get(name, 1.0) for name in names]
        if len(known) == n > 1:
            self._width, self._pick = n, operator.itemgetter(*names)
            self._pack = functools.partial(struct.Struct(f"{n}d").pack_into, self.panel.row.data, 0)
        return names

    def _admit(self, awake: list[Any]) -> None:
        if not (strangers := self._strangers(awake)):
            return
        if len(self.slots) + len(strangers) > self.panel.most_experts:
            self._forget(awake)
        self._make_room(len(self.slots) + len(strangers))
        self.panel.seat(len(strangers))
        self.slots.update((name, slot) for slot, name in enumerate(strangers, len(self.slots)))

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
        self.panel, self.slots = panel, {names[old]: slot for slot, old in enumerate(kept)}
