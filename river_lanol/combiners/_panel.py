"""The tables of a combiner that stands alone, and one round of a `Mixer` on them.

Each expert met has a slot. A row comes as `row[:n]`, with NaN for a sleeper, beside `slots[:n]`,
with -1 for a stranger. A round returns the prediction from before its update and leaves the
weights behind it in `played[:n]`. With a weight of 0 it writes only scratch.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import entry, kernel
from river_lanol._runtime.fields import integer, real, scratch, table
from river_lanol.combiners import _mixer
from river_lanol.combiners._losses import LARGEST, LOG, bounded
from river_lanol.combiners._mixer import LEDGER, PRIOR, ROUNDS, SPREAD, STANDING
from river_lanol.combiners._review import Review, review
from river_lanol.combiners._running import HEAVIEST_ROW, RunningMean, forget_scale, track_mean
from river_lanol.combiners._screen import screen

NO_TARGET = math.nan  # given for y when a row holds losses instead of forecasts


class Panel(RunningMean, Review):
    """What the tables of all standalone combiners share."""

    most_experts: ClassVar[int]
    play: ClassVar[Callable[..., float]]
    play_many: ClassVar[Callable[..., None]]

    n_met = integer()  # with those that have been forgotten
    clock = integer()
    last_awake = table(np.int64, "awake", used="n_experts")
    row_priors = scratch(np.float64, "awake")
    played = scratch(np.float64, "awake")

    def keep(self, slots: NDArray[np.intp]) -> None:
        """Forget all experts but these, which move to the first slots."""
        self.last_awake[: len(slots)] = self.last_awake[slots]
        self.records[: len(slots)] = self.records[slots]
        self.n_experts = len(slots)

    def seat(self, n: int) -> None:
        """Give the next `n` slots to new experts."""
        self.records[self.n_experts : self.n_experts + n] = 0.0
        self.n_experts += n
        self.n_met += n

    def played_weights(self, n: int) -> NDArray[np.float64]:
        """Return the weights behind the last prediction, in the row's order."""
        return np.asarray(self.played[:n])

    def verify(self) -> None:
        numbers = [v for v in self.save().values() if np.asarray(v).dtype.kind == "f"]
        if not 0 < self.awake <= self.most_experts:
            raise ValueError(f"it has room for {self.awake} experts")
        if not all(np.isfinite(each).all() for each in numbers):
            raise ValueError("it holds a number that is not finite")
        if (self.records[: self.n_experts] < 0).any():
            raise ValueError("its record of errors holds a negative number")


@kernel
def is_within(s: Panel, n: int, low: float, high: float) -> bool:
    """Say whether no value of the row is below `low` or above `high`."""
    for i in range(n):
        if s.row[i] < low or s.row[i] > high:
            return False
    return True


@kernel
def take_row(s: Panel, rows: Any, t: int) -> None:
    """Make row `t` of a batch the current one."""
    for i in range(rows.shape[1]):
        s.row[i] = rows[t, i]


@kernel
def prior_mix(s: Panel, n: int) -> float:
    """Fill `played` with the priors of those admitted and return their mix, or else the mean."""
    prior = centre = 0.0
    for i in range(n):
        s.played[i] = s.row_priors[i] if s.admitted[i] == s.admitted[i] else 0.0
        prior += s.played[i]
    for i in range(n):
        if s.played[i] > 0.0:
            s.played[i] /= prior
            centre += s.played[i] * s.row[i]
    return bounded(centre, LARGEST) if prior > 0.0 else s.mean


@kernel
def close_round(s: Panel, n: int, y: float, w: float) -> None:
    """Note who was awake, and the target."""
    s.clock += 1
    for i in range(n):
        if s.row[i] == s.row[i]:
            s.last_awake[s.slots[i]] = s.clock
    if y == y:
        track_mean(s, y, w)


class MixerPanel(Panel, _mixer.Mixer):
    """A `Mixer` with a ledger of its own."""

    most_experts = 20_000

    rounds = real()
    loss_rate = real()  # what given losses are multiplied by
    ledger = table(np.float64, "awake", LEDGER, used="n_experts")
    positions = scratch(np.int64, "awake")  # where in the row each awake expert stands

    def keep(self, slots: NDArray[np.intp]) -> None:
        self.ledger[: len(slots)] = self.ledger[slots]
        super().keep(slots)

    def seat(self, n: int) -> None:
        # A prior of 0 marks a slot that `fresh` is to fill in the expert's first round.
        self.ledger[self.n_experts : self.n_experts + n] = 0.0
        super().seat(n)

    def verify(self) -> None:
        super().verify()
        ledger = self.ledger[: self.n_experts]
        if (ledger[:, [SPREAD, ROUNDS, PRIOR]] < 0).any() or self.rounds < 0:
            raise ValueError("its ledger holds a negative count")
        if self.mix_rule == _mixer.FIXED_SHARE and (ledger[:, STANDING] < 0).any():
            raise ValueError("its ledger holds a negative weight")


_open = opener(MixerPanel)


@kernel
def _start_anew(s: MixerPanel) -> None:
    forget_scale(s)
    s.mix_record = s.rounds = 0.0
    for slot in range(s.n_experts):
        s.ledger[slot, PRIOR] = 0.0


@kernel
def _round(s: MixerPanel, n: int, y: float, w: float) -> float:
    awake = strangers = 0
    screen(s, n, y == y)
    for i in range(n):
        s.played[i] = 0.0
        if s.admitted[i] == s.admitted[i]:
            slot = s.slots[i]
            if slot >= 0 and s.ledger[slot, PRIOR] > 0.0:
                s.hand[awake] = s.ledger[slot]
            else:
                _mixer.fresh(s, awake, -1, s.row_priors[i])
                strangers += slot < 0
            if s.mix_rule == _mixer.FTRL or s.mix_rule == _mixer.OMD:
                s.hand[awake, ROUNDS] = s.rounds  # one clock for all, sleepers included
            s.forecasts[awake] = s.row[i]
            s.positions[awake] = i
            awake += 1
    s.mix_crowd[0] = s.n_met + strangers
    _mixer.weigh(s, awake)
    for i in range(awake):
        s.played[s.positions[i]] = s.shares[i]
    prediction: float = _mixer.blend(s, awake) if awake else s.mean
    if w > 0.0:
        if awake:
            if y == y:
                record = s.mix_record
                _mixer.update(s, awake, y, w)
                if s.mix_record > record and awake < s.n_experts:  # the sleepers' too
                    _mixer.shrink_regrets(s, s.ledger, s.n_experts, record / s.mix_record)
            else:
                for i in range(awake):
                    s.mix_losses[i] = s.loss_rate * s.forecasts[i]
                _mixer.charge(s, awake, w)
            for i in range(awake):
                s.ledger[s.slots[s.positions[i]]] = s.hand[i]
            s.rounds += min(w, HEAVIEST_ROW)
        if y == y and s.mix_rate == 0.0 and s.mix_loss != LOG:  # a probability cannot be wild
            if review(s, n, y, prediction, s.mix_loss, s.mix_level):
                _start_anew(s)
        close_round(s, n, y, w)
    return prediction


@entry
def _play(address: int, n: int, y: float, w: float, low: float, high: float) -> float:
    s = _open(address)
    return _round(s, n, y, w) if is_within(s, n, low, high) else math.nan


@entry
def _play_many(address: int, rows: Any, y: Any, w: Any, predictions: Any) -> None:
    s = _open(address)
    for t in range(rows.shape[0]):
        take_row(s, rows, t)
        predictions[t] = _round(s, rows.shape[1], y[t], w[t])
        for i in range(rows.shape[1]):
            rows[t, i] = s.played[i]  # the caller's copy of the row has served its purpose


MixerPanel.play, MixerPanel.play_many = staticmethod(_play), staticmethod(_play_many)
