"""The tables of a combiner that stands alone, whatever its rule.

Each expert met has a slot. A row comes as `row[:n]`, with NaN for a sleeper, beside `slots[:n]`,
with -1 for a newcomer. A rule is a stage that takes the panel's address, n and one of the steps:

    MIX      fill `rule_weights[:n]`, and the `RULE` lane of `mixes`
    UPDATE   learn `target` with `weight`, by what was `issued`; it follows a MIX of the same row
    RESTART  forget its weights and its scale
"""

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import (
    integer,
    part,
    real,
    scratch,
    scratch_integer,
    scratch_real,
    size,
    table,
)
from river_lanol._timing.health import Health
from river_lanol._timing.ledger import Ledger
from river_lanol.combiners._losses import LARGEST, LOG, bounded
from river_lanol.combiners._review import Review
from river_lanol.combiners._running import RunningMean

MIX, UPDATE, RESTART = range(3)
# The lanes of `mixes`. A rule may keep four of its own from `PARTS` on.
ANSWER, RULE, AVERAGE, PARTS = 0, 1, 2, 4
NO_TARGET = math.nan  # given for y when a row holds losses instead of forecasts


class Panel(RunningMean, Review):
    """A subclass names it last among its bases, so that these fields come first in the header."""

    most_experts: ClassVar[int]
    rule: ClassVar[Callable[[], int]]

    ledger = part(Ledger)
    health = part(Health)
    notes = size()
    loss = integer(at_most=LOG)
    level = real()  # of the pinball loss
    n_met = integer()  # with those that have been forgotten
    clock = integer()
    last_awake = table(np.int64, "awake", used="n_experts")
    noted = table(np.float64, "notes", 8)  # the `mixes` of each note
    # See `_averaging`.
    averages = table(np.float64, "awake", used="n_experts")
    averaged_mass = real()
    average_share = real()

    code = scratch_integer()  # the rule's
    is_exact = scratch_integer()
    id = scratch_integer()
    serial = scratch_integer()  # of the row's note, or 0
    delay = scratch_integer()  # labels since the row was asked about
    target = scratch_real()
    weight = scratch_real()
    mixes = scratch(np.float64, 1, 8)
    issued = scratch(np.float64, 1, 8)
    names = scratch(np.int64, "awake")  # their codes
    row_priors = scratch(np.float64, "awake")
    rule_weights = scratch(np.float64, "awake")
    played = scratch(np.float64, "awake")  # the weights behind the answer

    def keep(self, slots: NDArray[np.intp]) -> None:
        """Forget all experts but these, which move to the first slots."""
        for each in self.last_awake, self.records, self.averages:
            each[: len(slots)] = each[slots]
        self.n_experts = len(slots)

    def add_experts(self, n: int) -> None:
        """Give the next `n` slots to new experts."""
        for each in self.records, self.averages:
            each[self.n_experts : self.n_experts + n] = 0.0
        self.n_experts += n
        self.n_met += n

    def verify(self) -> None:
        numbers = [v for v in self.save().values() if np.asarray(v).dtype.kind == "f"]
        if not 0 < self.awake <= self.most_experts or not 0 < self.notes == self.ledger.notes:
            raise ValueError(f"it has room for {self.awake} experts and {self.notes} notes")
        if not all(np.isfinite(each).all() for each in numbers):
            raise ValueError("it holds a number that is not finite")
        if (self.records[: self.n_experts] < 0).any():
            raise ValueError("its record of errors holds a negative number")


@kernel
def prior_mix(s: Panel, n: int) -> float:
    """Weigh those admitted by their priors and return their mix, or else the running mean."""
    prior = centre = 0.0
    for i in range(n):
        s.rule_weights[i] = s.row_priors[i] if s.admitted[i] == s.admitted[i] else 0.0
        prior += s.rule_weights[i]
    for i in range(n):
        if s.rule_weights[i] > 0.0:
            s.rule_weights[i] /= prior
            centre += s.rule_weights[i] * s.row[i]
    return bounded(centre, LARGEST) if prior > 0.0 else s.mean
